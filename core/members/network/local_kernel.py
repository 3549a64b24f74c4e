"""The kernel of the network's solve, over a query and its few samples."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from ...numerics.distances import decay, squared_distances
from ..base import Layout
from .layers import Paced

CONSTANT = 0.16  # the variance of a level that the whole neighbourhood shares
PACE = 6.0  # these few parameters must travel further than a layer's weights do


class LocalKernel(nn.Module):
    """constant + exponential in space + Gaussian in (covariates, key) + their product + linear."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.spacing = layout.spacing
        self.timed = layout.timed
        # All are logs. The covariates share one rate, however many they are, and differ slowly.
        self.sizes = Paced(torch.zeros(5), PACE, rest=-2)
        self.rates = Paced(torch.zeros(2, layout.covariates), PACE / 2)
        shared = -0.5 * math.log(max(layout.covariates, 1)) - 1.2
        self.shared = Paced(torch.zeros(2), PACE, rest=shared)
        self.time_rate = Paced(torch.zeros(()), PACE)

    def noise(self) -> Tensor:
        return self.sizes()[-1].exp() + 1e-3

    def forward(
        self, offset: Tensor, ranks: Tensor, x: Tensor, key: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From the samples' differences to the query: the kernel between the samples, between them
        and the query, and of the query with itself."""
        space, alike, both, rate, _ = self.sizes().exp()
        scales = (self.rates() + self.shared()[:, None]).exp()
        if self.timed:
            offset = torch.cat([offset[..., :-1], offset[..., -1:] * self.time_rate().exp()], -1)
        traits = torch.cat([ranks * scales[0], key], -1)
        position, one = offset * (rate / self.spacing), torch.ones_like(rate)

        def terms(apart: Tensor, unlike: Tensor) -> Tensor:
            """From squared distances."""
            near, similar = decay(apart.sqrt_(), one), decay(unlike, one)
            return (similar * both).add_(space).mul(near).add_(similar * alike)

        slopes = nn.functional.pad(x * (scales[1] / 2), (1, 0), value=CONSTANT**0.5)
        exact = position.double()  # or with many axes, rounding would swamp the root's gradient
        kernel = terms(*(squared_distances(each, each, traits.dtype) for each in (exact, traits)))
        kernel = kernel.baddbmm_(slopes, slopes.mT)
        cross = terms(*((each * each).sum(-1) + 1e-8 for each in (position, traits))) + CONSTANT
        return kernel, cross, space + alike + both + CONSTANT
