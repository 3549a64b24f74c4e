"""The coefficients of the GWR family in the data's units, and their diagnostics."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtr

from ..data.points import Points, Query, array
from ..ensemble.model import Model
from ..members.abilities import FitStatistics, Regressing
from ..numerics import TINY
from ..numerics.chunks import chunks, evenly
from ..numerics.ridge import with_intercept
from ..storage.findings import Effect, Fitness, GlobalTerm, Regression
from .reference import at_samples
from .slopes import local_r2
from .terms import Term
from .variation import DEGREES, TESTED_AT, Surfaces, Variation

SUMMARISED = 2000  # samples, enough for quartiles
# A condition number takes the nearest samples, and some to stand for the others.
NEAREST, OTHERS = 300, 600
WORST_CONDITION = 1e8  # the Gram matrix has no more digits


class Coefficients:
    """Each result has a column for the intercept, and one for each term."""

    intercept = True

    def __init__(self, model: Model, own: Regressing, terms: list[Term]) -> None:
        self.model, self.own, self.terms, self.link = model, own, terms, own.family.link
        self.columns = [0, *(1 + term.column for term in terms)]
        self.tests = dict(enumerate(own.parameters()[self.columns]))

    def _values(self, points: Points) -> np.ndarray:
        return np.column_stack([np.ones(len(points)), *(t.value(points) for t in self.terms)])

    def _steps(self, points: Points) -> np.ndarray:
        """(places, results, 1 + columns of x): each result, from the member's coefficients."""
        here = array(with_intercept(points.x))
        units = np.array([[0, *term.step(here.shape[1] - 1)] for term in self.terms])
        units = units.reshape(len(self.terms), here.shape[1])
        origin = here - self._values(points)[:, 1:] @ units
        return np.concatenate([origin[:, None], np.tile(units, (len(here), 1, 1))], 1)

    def effects(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The effects, and their standard errors."""
        points = query.points
        effects, errors = map(array, self.own.effects(points, points.tensor(self._steps(points))))
        if not self.link:  # the intercept is what the terms leave of the mean
            explained = (effects * self._values(points))[:, 1:].sum(1)
            effects[:, 0] = self.model.mean(query).numpy() - explained
        return effects, errors

    @cached_property
    def _summarised(self) -> Query:
        return at_samples(self.model, evenly(len(self.model.y), SUMMARISED))

    @cached_property
    def at_tested(self) -> tuple[np.ndarray, np.ndarray]:
        return self.effects(self._summarised)

    @cached_property
    def variations(self) -> dict[int, Variation]:
        points = at_samples(self.model, evenly(len(self.model.y), TESTED_AT)).points
        bases, steps = [Surfaces(self.model)(points, d) for d in DEGREES], self._steps(points)
        # Where gaps are flagged, each place has an intercept of its own kind; one must serve.
        joint = (self.own.jointly(points, points.tensor(step)) for step in np.median(steps, 0))
        return {column: Variation.of(*each, bases) for column, each in enumerate(joint)}

    def diagnostics(self, query: Query) -> dict[str, np.ndarray]:
        weight, errors = self.own.local_fit(query.points)
        return {
            "local_r2": local_r2(weight, self.model.y, errors),
            "local_cn": self.condition(query.points),
        }

    @cached_property
    def _design(self) -> np.ndarray:
        points = self.model.panel.samples.points
        if self.own.multiscale:  # it is a model of the standardised covariates
            return array(with_intercept(points.x))[:, self.columns]
        return self._values(points)

    def condition(self, points: Points) -> np.ndarray:
        """Of the design, with each column times its kernel and then scaled to length 1."""
        tree, parts = self.model.panel.tree, []
        others, count = evenly(tree.n, OTHERS), min(NEAREST, tree.n)
        for some in chunks(len(points), 4096 // len(self.columns)):
            place = array(points.place)[some]
            distance, rows = tree.query(place, np.arange(1, count + 1))
            far = np.linalg.norm(place[:, None] - tree.data[others], axis=-1)
            stands_for = (far > distance[:, -1:] * (1 + 1e-9)) * tree.n / len(others)
            rows = np.hstack([rows, np.broadcast_to(others, far.shape)])
            kernels = self.own.kernels(place, np.hstack([distance, far]))[..., self.columns]
            design = kernels * self._design[rows]
            design[:, count:] *= np.sqrt(stands_for)[..., None]
            design /= np.linalg.norm(design, axis=1, keepdims=True) + TINY
            values = np.linalg.eigvalsh(design.transpose(0, 2, 1) @ design)
            parts.append((values[:, 0] / (values[:, -1] + TINY)).clip(WORST_CONDITION**-2) ** -0.5)
        return np.concatenate(parts)

    def _global_terms(self, names: list[str]) -> tuple[list[GlobalTerm], Fitness]:
        (fit, covariance, statistics), scale = self.own.global_model(), self.own.scale
        steps = np.median(self._steps(self._summarised.points), 0)
        centre, spread = (0.0, 1.0) if self.link else (scale.centre, scale.spread)
        estimates = steps @ fit * spread + centre * (np.arange(len(steps)) == 0)
        errors = np.sqrt((steps @ covariance * steps).sum(1).clip(0)) * spread + TINY
        t, freedom = -np.abs(estimates / errors), max(len(self.model.y) - statistics.parameters, 1)
        chances = 2 * (ndtr(t) if self.link else stdtr(freedom, t))
        rows = zip(names, estimates.tolist(), errors.tolist(), chances.tolist(), strict=True)
        return [GlobalTerm(*row) for row in rows], self._fitness(statistics, freedom)

    def _fitness(self, statistics: FitStatistics, freedom: float) -> Fitness:
        unexplained = (1 - statistics.explained) * (len(self.model.y) - 1) / max(freedom, 1)
        return Fitness(*statistics, adjusted_r2=1 - unexplained)

    def described(self, effects: list[Effect]) -> Regression:
        names, settings = [each.name for each in effects], self.model.settings
        widths = self.own.bandwidths()[self.columns]
        widths = widths.round() if settings.adaptive else widths * self.model.encoding.space.unit
        some = self._summarised.points[evenly(len(self._summarised), TESTED_AT)]
        terms, global_fitness = self._global_terms(names)
        statistics = self.own.statistics()
        return Regression(
            self.link,
            self.own.scale.name,
            settings.adaptive,
            dict(zip(names, widths.tolist(), strict=True)),
            dict(zip(names, map(float, self.tests.values()), strict=True)),
            self._fitness(statistics, len(self.model.y) - statistics.parameters - 1),
            global_fitness,
            terms,
            effects,
            np.percentile(self.condition(some), [50, 100]).tolist(),
        )
