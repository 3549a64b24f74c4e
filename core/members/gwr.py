"""Classic GWR: the solve with a linear kernel, and weights that depend on distance alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree
from torch import Tensor

from ..data.neighbours import compact_groups
from ..data.points import Points, array
from ..data.scales import Scale
from ..settings import Settings
from ..storage.codec import storable
from .base import Estimate, Links, Samples
from .kernel import distances
from .solve import linear_weights
from .trend import with_intercept

# Each kernel of distance / bandwidth, and how many bandwidths out it becomes negligible.
KERNELS: dict[str, tuple[Callable[[Tensor], Tensor], float]] = {
    "bisquare": (lambda u: (1 - u.square()).clamp(min=0).square(), 1),
    "gaussian": (lambda u: torch.exp(-u.square() / 2), 7),
    "exponential": (lambda u: torch.exp(-u), 25),
}
PENALTY = (
    1e-7  # leaves the classic estimate alone, but settles an effect that has no local evidence
)
MOST_NEIGHBOURS = 2000  # for an automatic bandwidth
MOST_SCORED = 2000


@storable
@dataclass
class Gwr:
    scale: Scale
    kernel: str
    adaptive: bool
    bandwidth: float  # neighbours, or a distance between places

    name, stops_early = "GWR", False

    def bind(self, samples: Samples) -> GwrPredictor:
        return GwrPredictor(self, samples)


def fit_gwr(samples: Samples, scale: Scale, settings: Settings, unit: float) -> Gwr:
    """`unit` is the length of one unit of place, in the bandwidth's units."""
    given = settings.bandwidth if settings.adaptive else settings.bandwidth / unit
    member = Gwr(scale, settings.gwr_kernel, settings.adaptive, given)
    if given:
        return member
    predictor, count = member.bind(samples), len(samples)

    def aicc(log_bandwidth: float) -> float:
        member.bandwidth = float(np.exp(log_bandwidth))
        squared_error, trace, _ = predictor.fit_statistics()
        return np.log(squared_error) + (1 + trace) / max(1 - trace - 2 / count, 1e-6)

    most = min(count, MOST_NEIGHBOURS)
    ends = np.array([min(2 * predictor.design.shape[1] + 10, most - 1), most])
    if not settings.adaptive:
        ends = (
            np.median(predictor.tree.query(predictor.tree.data[:500], ends)[0], 0) * (0.3, 2) + 1e-6
        )
    aicc(minimize_scalar(aicc, bounds=np.log(ends), method="bounded", options={"xatol": 0.01}).x)
    return member


class GwrPredictor:
    def __init__(self, member: Gwr, samples: Samples) -> None:
        self.member, self.samples = member, samples
        self.tree = KDTree(array(samples.points.place))
        self.design, self.z = with_intercept(samples.points.x), member.scale.forward(samples.y)
        self.penalty = torch.full_like(self.design[0], PENALTY)
        normal = self.design.T @ self.design + self.penalty.diag()
        self.global_fit = torch.linalg.solve(normal, self.design.T @ self.z)
        self.residual = self.z - self.design @ self.global_fit

    def kernel_weights(self, query: Points) -> Links:
        """Over the samples within reach of any of the queries, which should lie close together."""
        member, place = self.member, array(query.place)
        kernel, reach = KERNELS[member.kernel]
        width = np.full(len(place), member.bandwidth)
        if member.adaptive:
            count = int(np.clip(round(member.bandwidth), 2, self.tree.n))
            width = self.tree.query(place, [count])[0][:, 0] * 1.0000001 + 1e-9
        radius = (np.linalg.norm(place - place.mean(0), axis=1) + reach * width).max()
        index = query.tensor(np.array(self.tree.query_ball_point(place.mean(0), radius) or [0]))
        points = self.samples.points[index]
        weight = (
            kernel(distances(query.place, points.place) / query.tensor(width)[:, None])
            / points.noise
        )
        return Links(index.expand_as(weight), weight)

    def influence(self, query: Points) -> Links:
        links = self.kernel_weights(query)
        design, asked = self.design[links.index[0]], with_intercept(query.x)
        return Links(links.index, linear_weights(design, links.value, self.penalty, asked))

    def _groups(self, query: Points) -> list[Tensor]:
        return [
            query.tensor(rows)
            for rows in compact_groups(array(query.place), max(8, min(256, 2**24 // self.tree.n)))
        ]

    def estimate(self, query: Points) -> Estimate:
        centre = with_intercept(query.x) @ self.global_fit
        leverage = torch.zeros_like(centre)
        for rows in self._groups(query):
            links = self.influence(query[rows])
            centre[rows] += links.value @ self.residual[links.index[0]]
            leverage[rows] = links.value.square().sum(1)
        return Estimate(self.member.scale.inverse(centre), (1 + leverage).sqrt())

    def fit_statistics(self) -> tuple[float, float, float]:
        """Per row: the squared in-sample error, the hat matrix's trace, and that of its square."""
        points = self.samples.points
        scored = points.tensor(np.arange(0, len(points), -(-len(points) // MOST_SCORED)))
        totals = self.z.new_zeros(3)
        for group in self._groups(points[scored]):
            rows = scored[group]
            links = self.influence(points[rows])
            error = self.residual[rows] - links.value @ self.residual[links.index[0]]
            own = links.value[links.index == rows[:, None]]
            totals += torch.stack([error.square().sum(), own.sum(), links.value.square().sum()])
        squared_error, trace, squared_trace = (totals / len(scored)).tolist()
        return squared_error + 1e-20, trace, squared_trace
