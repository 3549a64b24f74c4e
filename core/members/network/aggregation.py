"""Step 5: from the weights to a centre and a variance, in either of two ways."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ...numerics.solve import System
from ..base import Layout
from .local_kernel import LocalKernel
from .pairs import Pairs

LEAST_SCATTER = 0.01  # of the target's variance: a few samples can agree by chance


def scatter(pairs: Pairs, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The weighted mean and variance of the residuals."""
    level = (weights * pairs.residual).sum(-1, keepdim=True)
    variance = (weights * (pairs.residual - level).square()).sum(-1, keepdim=True)
    return level, variance + LEAST_SCATTER


class WeightedMean(nn.Module):
    """The paper's: centre(q) = Σ weight(q, i) value(i)."""

    detrends = False  # nor may the head move its centre

    def __init__(self, layout: Layout) -> None:
        super().__init__()

    def prior(self, pairs: Pairs) -> Tensor:
        """With no kernel behind them, the weights must start as a steep one."""
        return -3 * pairs.distance - pairs.key.square().sum(-1)

    def forward(self, pairs: Pairs, weights: Tensor) -> tuple[Tensor, Tensor]:
        variance = scatter(pairs, weights)[1]
        centre = (weights * pairs.around.z).sum(-1, keepdim=True)
        return centre, torch.lerp(torch.ones_like(variance), variance, pairs.support)


class LocalSolve(nn.Module):
    """A weight is a precision: centre(q) = trend(q) + k' (K + diag(noise / weight))⁻¹ residual."""

    detrends = True

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.kernel = LocalKernel(layout)

    def prior(self, pairs: Pairs) -> Tensor:
        """The kernel already favours near samples, so the weights start almost even."""
        return -0.6 * pairs.distance

    def forward(self, pairs: Pairs, weights: Tensor) -> tuple[Tensor, Tensor]:
        ranks = pairs.around.points.ranks - pairs.query.ranks[:, None]
        kernel, cross, prior = self.kernel(pairs.step, ranks, pairs.slope_step, pairs.key)
        noise = self.kernel.noise()
        root = ((weights + 1e-12) * (pairs.taper.sum(-1, keepdim=True) / noise)).sqrt()
        shift, explained = System(kernel, root).predict(cross, pairs.residual)
        own_noise = noise * (pairs.query.noise / pairs.query.readings).float()
        variance = (prior - explained).clamp(min=0) + own_noise
        return pairs.trend + shift[:, None], variance[:, None]


AGGREGATIONS: dict[str, type[WeightedMean | LocalSolve]] = {
    "mean": WeightedMean,
    "solve": LocalSolve,
}
