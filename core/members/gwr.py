"""Classic GWR: the solve with a linear kernel, and weights that depend on distance alone. For
counts it is a Poisson regression at each place, and for yes or no a logistic one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from ..codec import stored
from ..data.points import Points, Samples, array
from ..numerics.chunks import evenly
from ..numerics.distances import distances
from ..numerics.neighbours import compact_groups
from ..numerics.ridge import with_intercept
from ..numerics.solve import normal_matrices
from ..progress import Progress
from ..targets.scales import Scale
from .abilities import FitStatistics
from .bandwidths import KERNELS, best_bandwidth, widths
from .base import Learner, Plan, Trained, links
from .families import Family
from .local_fit import LocalFit, newton

MOST_NEIGHBOURS = 2000  # for an automatic bandwidth; wider is as good as global
MOST_SCORED = 2000  # rows, enough to find the AICc's minimum
MOST_REPORTED = 50_000  # rows; with more, the reported AICc is scaled up from these


@stored("gwr", "scale kernel adaptive bandwidth family")
@dataclass(frozen=True)
class Gwr:
    scale: Scale
    kernel: str
    adaptive: bool
    bandwidth: float  # neighbours, or a distance between places
    family: Family = Family()

    name = "GWR"

    def bind(self, samples: Samples) -> GwrPredictor:
        return GwrPredictor(self, samples, KDTree(array(samples.points.place)))


def family_of(plan: Plan) -> Family:
    return Family(plan.target.link, plan.exposure)


def given_bandwidth(plan: Plan) -> float:
    """0 if it is to be chosen."""
    settings = plan.settings
    return settings.bandwidth if settings.adaptive else settings.bandwidth / plan.unit


def fit_gwr(samples: Samples, plan: Plan) -> Gwr:
    settings, family, count = plan.settings, family_of(plan), len(samples)
    given = given_bandwidth(plan)
    member = Gwr(plan.scales[0], settings.gwr_kernel, settings.adaptive, given, family)
    if given:
        return member
    tree = KDTree(array(samples.points.place))

    def aicc(bandwidth: float) -> float:
        tried = GwrPredictor(replace(member, bandwidth=bandwidth), samples, tree)
        return family.aicc(*tried.sums(MOST_SCORED)[:2], count)

    terms, most = plan.layout.covariates + 1, min(count, MOST_NEIGHBOURS)
    best = best_bandwidth(aicc, tree, settings.adaptive, terms, most, not family.link)
    return replace(member, bandwidth=best)


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    runs, fits = (*map(plan.without, plan.held), plan.samples), []
    for number, run in enumerate(runs, 1):
        fits.append(fit_gwr(run, plan))
        progress.done(number / len(runs))
    return [Trained(fits[:-1], fits[-1])]


@dataclass
class _Solved:
    """Combinations of the coefficients at a group of places."""

    rows: Tensor  # of the queries
    index: Tensor  # the samples within reach of any of them
    values: Tensor  # (places, steps)
    weights: Tensor  # (places, steps, samples): how the values follow the samples' responses
    loads: Tensor  # the same, for noise of variance 1
    variances: Tensor  # (places, samples): the family's
    undetermined: Tensor  # the squared length of what the local rows leave open


class GwrPredictor(LocalFit):
    """Each place's regression corrects the global one, which stands where there is no evidence."""

    def __init__(self, member: Gwr, samples: Samples, tree: KDTree) -> None:
        super().__init__(member.family, member.scale, member.kernel, samples)
        self.member, self.tree = member, tree

    def _widths(self, place: np.ndarray) -> np.ndarray:
        width = widths(self.tree, place, self.member.bandwidth, self.member.adaptive)
        return np.broadcast_to(width[:, None], (len(place), len(self.start)))

    def _kernel(self, query: Points) -> tuple[Tensor, Tensor]:
        """The samples within reach of any of the queries, and their kernel's values for each."""
        place, reach = array(query.place), KERNELS[self.member.kernel][1]
        width = self._widths(place)[:, 0].copy()
        radius = (np.linalg.norm(place - place.mean(0), axis=1) + reach * width).max()
        index = query.tensor(np.array(self.tree.query_ball_point(place.mean(0), radius) or [0]))
        apart = distances(query.place, self.samples.points.place[index])
        return index, self.kernel_of(apart / query.tensor(width)[:, None])

    def _solved(self, query: Points, steps: Tensor) -> Iterator[_Solved]:
        family = self.family
        size = max(8, min(256, 2**24 // (self.tree.n * steps.shape[1])))
        for rows in map(query.tensor, compact_groups(array(query.place), size)):
            (index, weight), asked = self._kernel(query[rows]), steps[rows]
            design, weight = self.design[index], weight * self.precision[index]
            if family.link:
                fits, normal, variance = newton(
                    family, design, self.z[index], weight, self.global_fit
                )
            else:
                penalty = torch.full_like(self.start, family.penalty)
                normal, variance = normal_matrices(design, weight, penalty), weight.new_ones(())
            solved = torch.linalg.solve_ex(normal, asked.mT)[0].mT
            weights = loads = weight[:, None] * (solved @ design.T)
            if family.link:
                values = (asked @ fits[..., None])[..., 0]
                loads = weights * (variance / self.precision[index]).sqrt()[:, None]
            else:
                values = asked @ self.global_fit + weights @ self.residual[index]
            left_open = (family.penalty * solved).square().sum(-1)
            yield _Solved(rows, index, values, weights, loads, variance, left_open)

    def _combine(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        value, variance = steps.new_zeros(2, *steps.shape[:2])
        for part in self._solved(query, steps):
            value[part.rows] = part.values
            variance[part.rows] = part.loads.square().sum(-1) + self._unknown * part.undetermined
        return value, variance

    def coefficients(self, query: Points) -> Tensor:
        """(queries, 1 + columns of x), on the member's scale."""
        return self._combine(query, torch.diag_embed(torch.ones_like(with_intercept(query.x))))[0]

    def _gathered(self, parts: list[_Solved], name: str) -> sparse.csr_array:
        blocks = [links(e.index, getattr(e, name)[:, 0], len(self.samples)) for e in parts]
        order = array(torch.cat([each.rows for each in parts])).argsort()
        return sparse.csr_array(sparse.vstack(blocks, format="csr")[order])

    def _weights(self, query: Points) -> sparse.csr_array:
        parts = list(self._solved(query, with_intercept(query.x)[:, None]))
        return self._gathered(parts, "weights")

    def jointly(self, query: Points, step: Tensor) -> tuple[np.ndarray, np.ndarray]:
        parts = list(self._solved(query, step.expand(len(query), 1, -1)))
        loads = self._gathered(parts, "loads")
        loads = loads[:, np.unique(loads.indices)].toarray()
        values, left_open = np.zeros((2, len(query)))
        for part in parts:
            values[array(part.rows)] = array(part.values)[:, 0]
            left_open[array(part.rows)] = array(part.undetermined)[:, 0] * self._unknown
        return values, self.noise * (loads @ loads.T + np.diag(left_open))

    def attention(self, query: Points) -> sparse.csr_array:
        index, kernel = self._kernel(query)
        return links(index, kernel / self.samples.points.noise[index], len(self.samples))

    def sums(self, most: int) -> tuple[float, float, float]:
        """The deviance, the hat matrix's trace and that of its square, from `most` rows."""
        points, totals = self.samples.points, np.zeros(3)
        scored = points.tensor(evenly(len(points), most))
        for part in self._solved(points[scored], self.design[scored, None]):
            rows, mean = scored[part.rows], self.family.mean(part.values[:, 0])
            hat = part.weights[:, 0] * part.variances
            deviance = self.family.deviance(self.z[rows], mean, self.precision[rows])
            own = hat[part.index == rows[:, None]]
            totals += deviance, float(own.sum()), float(hat.square().sum())
        deviance, trace, squared_trace = (totals * len(points) / len(scored)).tolist()
        return deviance, trace, squared_trace

    @cached_property
    def _scored(self) -> tuple[float, float, float]:
        return self.sums(MOST_SCORED)

    def _estimated_noise(self) -> float:
        """On n - 2 tr(S) + tr(S'S) degrees of freedom, as in GWR4."""
        deviance, trace, squared_trace = self._scored
        return deviance / max(len(self.z) - 2 * trace + squared_trace, 1e-6) + 1e-20

    def statistics(self) -> FitStatistics:
        return self._statistics(*self.sums(MOST_REPORTED)[:2])

    def bandwidths(self) -> np.ndarray:
        return np.full(len(self.start), self.member.bandwidth)

    def parameters(self) -> np.ndarray:
        """One bandwidth spends them evenly."""
        return np.full(len(self.start), self._scored[1] / self.global_model()[2].parameters)


LEARNER = Learner("Choosing the bandwidth", _fit)
