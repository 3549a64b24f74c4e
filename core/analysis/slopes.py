"""The effects of a model that has no coefficients of its own.

An effect is the slope of the whole model's mean, by a central difference. Slopes wander even where
the true effect is constant. So where a constant, a plane or one hill fits them to within their
noise, that surface is reported in their place, as multiscale GWR widens a bandwidth.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..data.points import Points, Query, array
from ..ensemble.model import Model
from ..numerics import TINY
from ..numerics.chunks import evenly
from .contrasts import Contrast, Errors
from .reference import at_samples
from .terms import Term, contrasts_of
from .variation import DEGREES, TESTED_AT, Surfaces, Variation, independent_tests

OWN_DEGREE = 5  # of the curve that a slope may follow in its own covariate
ROWS_PER_CURVE = 4  # of the tested samples, for each column that the covariates may explain with


@dataclass(frozen=True)
class _Surface:
    degree: int
    coefficients: np.ndarray
    covariance: np.ndarray


class Slopes:
    """Each result has a column for the intercept, if that is asked for, and one for each term."""

    link = ""  # the effects are in the target's units

    def __init__(self, model: Model, terms: list[Term], intercept: bool, pooled: bool) -> None:
        self.model, self.terms, self.intercept = model, terms, intercept
        self.errors, self.surfaces = Errors(model), Surfaces(model)
        self.tested = at_samples(model, evenly(len(model.y), TESTED_AT))
        bases = [self.surfaces(self.tested.points, degree) for degree in DEGREES]
        self.variations, self.tests = dict[int, Variation](), dict[int, float]()
        self.pooled: dict[int, _Surface] = {}
        shares = array(model.blend.shares(self.tested.distance))
        values, variances = np.zeros((2, len(self.tested), intercept + len(terms)))
        for column, term, contrast in self._contrasts(self.tested):
            effects, covariance = contrast.value[:, 0], self.errors.covariance(contrast)
            # What one member alone adds to the blend is no evidence either.
            covariance += np.diag((shares * contrast.dissent**2).sum(1))
            plain = self.variations[column] = Variation.of(effects, covariance, bases)
            if plain.degree != 0:
                # A slope that follows the covariates is curved, which is not to vary over space.
                curves = self._curves(self.tested.points, term)
                curved = Variation.of(effects, covariance, [np.hstack([b, curves]) for b in bases])
                degrees = [each.degree for each in (plain, curved) if each.degree is not None]
                self.variations[column] = Variation(
                    max(plain.p, curved.p), min(degrees, default=None)
                )
            if pooled and plain.degree is not None and (term is None or term.linear):
                basis = bases[plain.degree]
                fit = contrast.combined(np.linalg.pinv(basis, 1e-8))
                surface = _Surface(plain.degree, fit.value[:, 0], self.errors.covariance(fit, True))
                self.pooled[column], covariance = surface, basis @ surface.covariance @ basis.T
            self.tests[column] = independent_tests(covariance)
            values[:, column], variances[:, column] = self._shown(column, contrast, self.tested)
        self.at_tested = values, np.sqrt(variances)

    def _curves(self, points: Points, term: Term | None) -> np.ndarray:
        ranks = array(points.ranks).astype(float)
        own = ranks[:, [term.column] if term and term.linear else []]
        columns = [own**power for power in range(2, OWN_DEGREE + 1)]
        if term and not term.linear:
            codes = array(points.codes)[:, term.column, None]
            columns.append(codes == np.unique(codes))
        columns += [array(points.place)[:, -1:]] * self.model.encoding.timed
        columns += [ranks, ranks**2, ranks**3]
        return np.hstack(columns)[:, : len(points) // ROWS_PER_CURVE]

    def _contrasts(
        self, query: Query, settled: frozenset[int] = frozenset()
    ) -> Iterator[tuple[int, Term | None, Contrast]]:
        """For each column but the `settled` ones. The intercept needs all, and comes last."""
        rest = Contrast.of_mean(self.model, query) if self.intercept and 0 not in settled else None
        numbered = enumerate(self.terms, self.intercept)
        terms = {column: term for column, term in numbered if rest or column not in settled}
        contrasts = contrasts_of(list(terms.values()), self.model, query)
        for (column, term), contrast in zip(terms.items(), contrasts, strict=True):
            rest = rest and rest - contrast.times(term.value(query.points))
            yield column, term, contrast
        if rest:
            yield 0, None, rest

    def _on_surface(self, column: int, query: Query) -> tuple[np.ndarray, np.ndarray]:
        surface = self.pooled[column]
        basis = self.surfaces(query.points, surface.degree)
        return basis @ surface.coefficients, (basis @ surface.covariance * basis).sum(1).clip(0)

    def _shown(
        self, column: int, contrast: Contrast, query: Query
    ) -> tuple[np.ndarray, np.ndarray]:
        if column in self.pooled:
            return self._on_surface(column, query)
        return contrast.value[:, 0], self.errors.variance(contrast)

    def effects(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The effects, and their standard errors."""
        values, variances = np.zeros((2, len(query), len(self.tests)))
        for column in self.pooled:
            values[:, column], variances[:, column] = self._on_surface(column, query)
        for column, _, contrast in self._contrasts(query, frozenset(self.pooled)):
            values[:, column], variances[:, column] = self._shown(column, contrast, query)
        return values, np.sqrt(variances)

    def diagnostics(self, query: Query) -> dict[str, np.ndarray]:
        model, near = self.model, self.errors.nearby(array(query.points.place))
        return {"local_r2": local_r2(near, model.y[model.held], model.errors)}


def local_r2(weight: sparse.csr_array, y: np.ndarray, error: np.ndarray) -> np.ndarray:
    centred, total = y - y.mean(), weight.sum(1) + TINY
    spread = weight @ centred**2 - (weight @ centred) ** 2 / total
    return 1 - weight @ error**2 / np.where(spread > 0, spread, np.nan)
