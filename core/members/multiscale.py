"""Multiscale GWR: a bandwidth for each term. `backfitting.py` has the equations.

At a new place, each coefficient is its term's GWR of the samples' partial residuals. Standard
errors come from fitting noise in the same way: a unit at each sample in turn or, in a large table,
random signs, which only correct the errors that each term would have alone.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..codec import stored
from ..data.points import Points, Samples, array
from ..numerics import TINY
from ..numerics.chunks import chunks, evenly
from ..numerics.ridge import with_intercept
from ..progress import Progress
from ..sizes import REGRESSED
from ..targets.scales import Scale
from .abilities import FitStatistics
from .backfitting import Problem
from .base import Learner, Plan, Trained
from .families import Family
from .gwr import family_of, fit_gwr, given_bandwidth
from .local_fit import LocalFit
from .smoothers import Matrix, Smoothers

PROBES = 96  # draws of noise: standard errors to a few percent
PLACES = 1024  # at a time


@stored("multiscale gwr", "scale kernel adaptive columns bandwidths family")
@dataclass(frozen=True)
class Multiscale:
    scale: Scale
    kernel: str
    adaptive: bool
    columns: list[int]  # of the design that vary over space; 0 is the intercept
    bandwidths: list[float]  # neighbours, or distances between places
    family: Family

    name = "multiscale GWR"

    def bind(self, samples: Samples) -> MultiscalePredictor:
        return MultiscalePredictor(self, samples)


def _independent(samples: Samples) -> list[int]:
    """The design's columns, less any that the others add up to: of classes, the commonest."""
    design = array(with_intercept(samples.points.x))[evenly(len(samples), REGRESSED)]
    kept, basis = [], np.zeros((len(design), 0))
    # Of equally common classes the first comes last, and is left out.
    for column in (0, *(1 + np.argsort(-design[:, 1:].mean(0), kind="stable")[::-1])):
        rest = design[:, column] - basis @ (basis.T @ design[:, column])
        if np.linalg.norm(rest) > 1e-5 * np.linalg.norm(design[:, column]):
            kept.append(int(column))
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return sorted(kept)


def _from_gwr(plan: Plan, columns: list[int]) -> np.ndarray:
    """In a small table the AICc is jagged, and the start decides which minimum the search finds.
    This is mgwr's."""
    gwr = fit_gwr(plan.samples, plan).bind(plan.samples)
    return array(gwr.coefficients(plan.samples.points) - gwr.global_fit).T[columns]


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    settings, columns = plan.settings, _independent(plan.samples)
    given = [given_bandwidth(plan)] * len(columns)
    member = Multiscale(
        plan.scales[0], settings.gwr_kernel, settings.adaptive, columns, given, family_of(plan)
    )
    if given[0]:
        return [Trained([member], member)]
    # The folds share their kernels: a held-out row keeps its place, and has no weight.
    whole, fits = member.bind(plan.samples).problem, []
    *parts, last = progress.split(len(plan.paired) + 1)
    for mask, part in zip(plan.paired, parts, strict=True):
        start = member.bind(plan.without(mask)).global_fit
        offset = array(with_intercept(plan.samples.points.x) @ start)
        found = replace(whole, precision=whole.precision * ~mask, offset=offset).bandwidths(
            part.done
        )
        kept = 1 - plan.held[0].mean() if settings.adaptive else 1
        fits.append(replace(member, bandwidths=[float(each * kept) for each in found]))
    first = _from_gwr(plan, columns) if whole.smoothers.exact else 0.0
    return [Trained(fits, replace(member, bandwidths=whole.bandwidths(last.done, first)))]


@dataclass
class _Term:
    """One term at some places."""

    kernel: Matrix  # (places, cells)
    divisor: np.ndarray
    alone: np.ndarray  # its variance, over the noise's, if there were no other terms

    def of(self, sums: np.ndarray) -> np.ndarray:
        """Its coefficients (places, columns), from sums over the cells."""
        return self.kernel @ sums / self.divisor[:, None]


class MultiscalePredictor(LocalFit):
    multiscale = True

    def __init__(self, member: Multiscale, samples: Samples) -> None:
        super().__init__(member.family, member.scale, member.kernel, samples)
        self.member = member
        self.smoothers = Smoothers(array(samples.points.place), member.kernel, member.adaptive)
        self.x = array(self.design).T[member.columns]
        rows = map(array, (self.z, self.precision, self.design @ self.global_fit))
        self.problem = Problem(member.family, self.smoothers, self.x, *rows)

    @cached_property
    def _fitted(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.problem.fitted(self.member.bandwidths)

    @cached_property
    def _summing(self) -> list[sparse.csr_array]:
        """For each term, (cells, samples): sums of w x times something."""
        pairs = zip(self.member.bandwidths, self.x * self._fitted[2], strict=True)
        return [(self.smoothers.cells(width).summing * wx).tocsr() for width, wx in pairs]

    def _partial_sums(self, coefficients: np.ndarray, z: np.ndarray) -> list[np.ndarray]:
        parts = coefficients * self.x[..., None]
        error = z - parts.sum(0)
        return [each @ (error + part) for each, part in zip(self._summing, parts, strict=True)]

    @cached_property
    def _sums(self) -> list[np.ndarray]:
        coefficients, z, _ = self._fitted
        return self._partial_sums(coefficients[..., None], z[:, None])

    @cached_property
    def _draws(self) -> np.ndarray:
        """(samples, draws), whose outer product is the identity, or is on average."""
        if self.smoothers.exact:
            return np.eye(len(self.z))
        return np.random.default_rng(0).choice([-1, 1], (len(self.z), PROBES)) / PROBES**0.5

    @cached_property
    def _noise_sums(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each term: its sums for the draws, with the other terms and without them."""
        weight = self._fitted[2]
        z = self._draws / np.sqrt(weight)[:, None]
        together = self._partial_sums(self.problem.solve(self.member.bandwidths, z, weight), z)
        return [(sums, each @ z) for sums, each in zip(together, self._summing, strict=True)]

    def _terms(self, place: np.ndarray) -> list[_Term]:
        terms = []
        for width, summing, x in zip(self.member.bandwidths, self._summing, self.x, strict=True):
            kernel, squares = self.smoothers.matrix(width, place), summing @ x
            divisor = kernel @ squares + self.family.penalty
            terms.append(_Term(kernel, divisor, (kernel * kernel) @ squares / divisor**2))
        return terms

    def _values(self, terms: list[_Term], steps: np.ndarray) -> np.ndarray:
        local = np.hstack([term.of(sums) for term, sums in zip(terms, self._sums, strict=True)])
        return steps @ array(self.global_fit) + (
            steps[..., self.member.columns] * local[:, None]
        ).sum(-1)

    def _loads(self, terms: list[_Term], steps: np.ndarray) -> np.ndarray:
        """(places, steps, draws): the combinations' values for the draws of noise."""
        pairs = zip(terms, self._noise_sums, strict=True)
        each = np.stack([term.of(sums) for term, (sums, _) in pairs], 1)
        return steps[..., self.member.columns] @ each

    def _undetermined(self, terms: list[_Term], steps: np.ndarray) -> np.ndarray:
        left_open = np.column_stack([self.family.penalty / term.divisor for term in terms])
        return np.square(steps[..., self.member.columns] * left_open[:, None]).sum(-1)

    def _combine(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        values, variances = np.zeros((2, *steps.shape[:2]))
        for rows in chunks(len(query), PLACES // 4):
            terms, asked = self._terms(array(query.place)[rows]), array(steps)[rows]
            squares, pairs = (
                asked[..., self.member.columns] ** 2,
                zip(terms, self._noise_sums, strict=True),
            )
            drawn = np.column_stack([np.square(term.of(z)).sum(1) for term, (_, z) in pairs])
            alone = np.column_stack([term.alone for term in terms])
            exact, estimated = ((squares * each[:, None]).sum(-1) for each in (alone, drawn))
            together = np.square(self._loads(terms, asked)).sum(-1) * exact / (estimated + TINY)
            values[rows] = self._values(terms, asked)
            variances[rows] = together + self._unknown * self._undetermined(terms, asked)
        return query.tensor(values), query.tensor(variances)

    def _centre(self, query: Points) -> tuple[Tensor, Tensor, Tensor]:
        """A prediction's spread is calibrated anyway, so here each term counts as if alone."""
        centre, leverage = np.zeros((2, len(query)))
        for rows in chunks(len(query), PLACES):
            terms = self._terms(array(query.place)[rows])
            here = array(with_intercept(query.x[rows]))
            alone = np.column_stack([term.alone for term in terms])
            centre[rows] = self._values(terms, here[:, None])[:, 0]
            leverage[rows] = (here[:, self.member.columns] ** 2 * alone).sum(1)
            leverage[rows] += self._undetermined(terms, here[:, None])[:, 0]
        noise = np.full(len(query), self._noise_with(self._traces_alone.sum()) ** 0.5)
        return query.tensor(centre), query.tensor(noise), query.tensor(leverage)

    def _weights(self, query: Points) -> sparse.csr_array:
        """In a large table, without what a sample does by way of the other terms' residuals."""
        terms, here = self._terms(array(query.place)), array(with_intercept(query.x))
        weight = self._fitted[2]
        per_response = self.problem.precision / weight
        if self.smoothers.exact:
            loads = self._loads(terms, here[:, None])[:, 0]
            return sparse.csr_array(loads * np.sqrt(weight) * per_response)
        each = zip(terms, self._summing, here.T[self.member.columns], strict=True)
        total = sum(
            sparse.diags_array(x / t.divisor) @ t.kernel @ summing for t, summing, x in each
        )
        return sparse.csr_array(total * per_response)

    def jointly(self, query: Points, step: Tensor) -> tuple[np.ndarray, np.ndarray]:
        terms, steps = self._terms(array(query.place)), np.tile(array(step), (len(query), 1, 1))
        loads, left_open = self._loads(terms, steps)[:, 0], self._undetermined(terms, steps)[:, 0]
        covariance = loads @ loads.T + np.diag(self._unknown * left_open)
        return self._values(terms, steps)[:, 0], self.noise * covariance

    def attention(self, query: Points) -> sparse.csr_array:
        """The narrowest kernel."""
        width = min(self.member.bandwidths)
        kernel = sparse.csr_array(self.smoothers.matrix(width, array(query.place)))
        return sparse.csr_array(kernel @ self.smoothers.cells(width).summing)

    def _by_column(self, values: np.ndarray) -> np.ndarray:
        """From a value for each term, last. A column that does not vary takes the greatest."""
        full = values.max(-1, keepdims=True).repeat(len(self.start), -1)
        full[..., self.member.columns] = values
        return full

    def _widths(self, place: np.ndarray) -> np.ndarray:
        each = [self.smoothers.widths(width, place) for width in self.member.bandwidths]
        return self._by_column(np.column_stack(each))

    def bandwidths(self) -> np.ndarray:
        return self._by_column(np.array(self.member.bandwidths))

    def _divisors(self, term: int) -> tuple[Matrix, np.ndarray]:
        kernel = self.smoothers.among(self.member.bandwidths[term])
        return kernel, kernel @ (self._summing[term] @ self.x[term]) + self.family.penalty

    @cached_property
    def _traces_alone(self) -> np.ndarray:
        own = self._fitted[2] * self.x**2
        return np.array([(each / self._divisors(term)[1]).sum() for term, each in enumerate(own)])

    @cached_property
    def _traces(self) -> np.ndarray:
        """Of each term's part of the hat matrix."""
        traces = self._traces_alone.copy()
        for term, (together, alone) in enumerate(self._noise_sums):
            kernel, divisor = self._divisors(term)
            factor = np.sqrt(self._fitted[2]) * self.x[term] / divisor
            traces[term] += factor @ (kernel @ (together - alone) * self._draws).sum(1)
        return traces

    def parameters(self) -> np.ndarray:
        return self._by_column(self._traces)

    @cached_property
    def _deviance(self) -> float:
        centre = torch.from_numpy(self.problem.offset + (self._fitted[0] * self.x).sum(0))
        return self.family.deviance(self.z.cpu(), self.family.mean(centre), self.precision.cpu())

    def _noise_with(self, parameters: float) -> float:
        return self._deviance / max(len(self.z) - parameters, 1) + 1e-20

    def _estimated_noise(self) -> float:
        return self._noise_with(self._traces.sum())

    def statistics(self) -> FitStatistics:
        return self._statistics(self._deviance, float(self._traces.sum()))


LEARNER = Learner("Choosing the bandwidths", _fit)
