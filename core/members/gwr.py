"""Classic GWR: the solve with a linear kernel, and weights that depend on distance alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree
from torch import Tensor

from ..codec import stored
from ..data.points import Estimate, Points, Samples, array
from ..numerics.chunks import evenly
from ..numerics.distances import distances
from ..numerics.neighbours import compact_groups
from ..numerics.ridge import with_intercept
from ..numerics.solve import normal_matrices
from ..progress import Progress
from ..targets.scales import Scale
from .base import Learner, Plan, Trained, in_units, links

# Each kernel of distance / bandwidth, and how many bandwidths out it becomes negligible.
KERNELS: dict[str, tuple[Callable[[Tensor], Tensor], float]] = {
    "bisquare": (lambda u: (1 - u.square()).clamp(min=0).square(), 1),
    "gaussian": (lambda u: torch.exp(-u.square() / 2), 7),
    "exponential": (lambda u: torch.exp(-u), 25),
}
PENALTY = 1e-7  # leaves the classic estimate alone; without local evidence, the global one stands
MOST_NEIGHBOURS = 2000  # for an automatic bandwidth; wider is as good as global
MOST_SCORED = 2000  # rows, enough to find the AICc's minimum


@stored("gwr", "scale kernel adaptive bandwidth")
@dataclass(frozen=True)
class Gwr:
    scale: Scale
    kernel: str
    adaptive: bool
    bandwidth: float  # neighbours, or a distance between places

    name = "GWR"

    def bind(self, samples: Samples) -> GwrPredictor:
        return GwrPredictor(self, samples, KDTree(array(samples.points.place)))


def _fit_one(samples: Samples, plan: Plan) -> Gwr:
    settings = plan.settings
    given = settings.bandwidth if settings.adaptive else settings.bandwidth / plan.unit
    member = Gwr(plan.scales[0], settings.gwr_kernel, settings.adaptive, given)
    if given:
        return member
    tree, count = member.bind(samples).tree, len(samples)

    def aicc(log_bandwidth: float) -> float:
        tried = replace(member, bandwidth=float(np.exp(log_bandwidth)))
        squared_error, trace, _ = GwrPredictor(tried, samples, tree).fit_statistics
        return np.log(squared_error) + (1 + trace) / max(1 - trace - 2 / count, 1e-6)

    most = min(count, MOST_NEIGHBOURS)
    ends = np.array([min(2 * plan.layout.covariates + 12, most - 1), most])
    if not settings.adaptive:
        ends = np.median(tree.query(tree.data[evenly(count, 500)], ends)[0], 0) * (0.3, 2) + 1e-6
    best = minimize_scalar(aicc, bounds=np.log(ends), method="bounded", options={"xatol": 0.01})
    return replace(member, bandwidth=float(np.exp(best.x)))


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    *fits, final = (_fit_one(run, plan) for run in (*map(plan.without, plan.held), plan.samples))
    return [Trained(fits, final)]


class GwrPredictor:
    """Each place's regression corrects the global one, which stands where there is no evidence."""

    def __init__(self, member: Gwr, samples: Samples, tree: KDTree) -> None:
        self.member, self.samples, self.tree = member, samples, tree
        self.design, z = with_intercept(samples.points.x), member.scale.forward(samples.y)
        self.penalty = torch.full_like(self.design[0], PENALTY)
        normal = self.design.T @ self.design + self.penalty.diag()
        self.global_fit = torch.linalg.solve(normal, self.design.T @ z)
        self.residual = z - self.design @ self.global_fit

    def _kernel(self, query: Points) -> tuple[Tensor, Tensor]:
        """The samples within reach of any of the queries, and their weights for each."""
        member, place = self.member, array(query.place)
        kernel, reach = KERNELS[member.kernel]
        width = np.full(len(place), member.bandwidth)
        if member.adaptive:
            count = int(np.clip(round(member.bandwidth), 2, self.tree.n))
            width = self.tree.query(place, [count])[0][:, 0] * 1.0000001 + 1e-9
        radius = (np.linalg.norm(place - place.mean(0), axis=1) + reach * width).max()
        index = query.tensor(np.array(self.tree.query_ball_point(place.mean(0), radius) or [0]))
        points = self.samples.points[index]
        relative = distances(query.place, points.place) / query.tensor(width)[:, None]
        return index, kernel(relative) / points.noise

    def _solve(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For combinations (queries, steps, terms) of the local coefficients: the samples, their
        weights in each, and the squared length of what the local rows leave undetermined."""
        index, weight = self._kernel(query)
        normal = normal_matrices(self.design[index], weight, self.penalty)
        solved = torch.linalg.solve_ex(normal, steps.mT)[0].mT
        weights = weight[:, None] * (solved @ self.design[index].T)
        return index, weights, (PENALTY * solved).square().sum(-1)

    def _groups(self, query: Points, steps: int = 1) -> list[Tensor]:
        size = max(8, min(256, 2**24 // (self.tree.n * steps)))
        return [query.tensor(rows) for rows in compact_groups(array(query.place), size)]

    def _combine(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Each combination's value, and its variance over that of the noise. Where the local rows
        say nothing, a coefficient may differ from the global one by as much as the residuals do."""
        value = steps @ self.global_fit
        variance, prior = torch.zeros_like(value), self.residual.var() / self.noise
        for rows in self._groups(query, steps.shape[1]):
            index, weights, undetermined = self._solve(query[rows], steps[rows])
            value[rows] += weights @ self.residual[index]
            variance[rows] = weights.square().sum(-1) + prior * undetermined
        return value, variance

    def _centre(self, query: Points) -> tuple[Tensor, Tensor, Tensor]:
        """The local fit on the member's scale, the noise's spread, and the leverage."""
        centre, leverage = self._combine(query, with_intercept(query.x)[:, None])
        return centre[:, 0], torch.full_like(centre[:, 0], self.noise**0.5), leverage[:, 0]

    def estimate(self, query: Points) -> Estimate:
        centre, noise, leverage = self._centre(query)
        return Estimate(self.member.scale.expectation(centre, noise), (1 + leverage).sqrt())

    def influence(self, query: Points) -> sparse.csr_array:
        index, weights, _ = self._solve(query, with_intercept(query.x)[:, None])
        matrix = links(index, weights[:, 0], len(self.samples))
        return in_units(matrix, self.member.scale, *self._centre(query)[:2], self.samples.y)

    def attention(self, query: Points) -> sparse.csr_array:
        return links(*self._kernel(query), len(self.samples))

    def effects(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        slope = self.member.scale.expectation_slope(*self._centre(query)[:2])[:, None]
        value, variance = self._combine(query, steps)
        return slope * value, slope * (self.noise * variance).sqrt()

    def local_fit(self, query: Points) -> tuple[sparse.csr_array, np.ndarray]:
        return self.attention(query), self._errors

    @cached_property
    def _errors(self) -> np.ndarray:
        return array(self.samples.y - self.estimate(self.samples.points).mean)

    @cached_property
    def noise(self) -> float:
        """Its variance on the member's scale, on n - 2 tr(S) + tr(S'S) degrees of freedom."""
        squared_error, trace, squared_trace = self.fit_statistics
        return squared_error / max(1 - 2 * trace + squared_trace, 1e-9)

    @cached_property
    def fit_statistics(self) -> tuple[float, float, float]:
        """Per row: the squared in-sample error, the hat matrix's trace, and that of its square."""
        points = self.samples.points
        scored, totals = points.tensor(evenly(len(points), MOST_SCORED)), self.residual.new_zeros(3)
        for group in self._groups(points[scored]):
            rows = scored[group]
            index, weights, _ = self._solve(points[rows], self.design[rows, None])
            error = self.residual[rows] - weights[:, 0] @ self.residual[index]
            own = weights[:, 0][index == rows[:, None]]
            totals += torch.stack([error.square().sum(), own.sum(), weights.square().sum()])
        squared_error, trace, squared_trace = (totals / len(scored)).tolist()
        return squared_error + 1e-20, trace, squared_trace


LEARNER = Learner("Choosing the bandwidth", _fit)
