"""The kernel of the network's solve, over a query and its few samples."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from ..members.kernel import FARTHEST
from .encoder import Layout

CONSTANT = 0.16  # the variance of a level that the whole neighbourhood shares
PACE = 6.0  # these few parameters must travel further than a layer's weights do


class LocalKernel(nn.Module):
    """constant + exponential in space + Gaussian in (covariates, key) + their product + linear."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.spacing = layout.spacing
        self.sizes = nn.Parameter(torch.zeros(5))
        self.rates = nn.Parameter(torch.zeros(2, layout.covariates))
        self.shared = nn.Parameter(torch.zeros(2))
        self.timed = layout.timed
        self.time_rate = nn.Parameter(torch.zeros(()))

    def noise(self) -> Tensor:
        return torch.exp(PACE * self.sizes[-1] - 2) + 1e-3

    def forward(
        self, offset: Tensor, ranks: Tensor, x: Tensor, key: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From the samples' differences to the query: the kernel between the samples, between them
        and the query, and of the query with itself."""
        space, alike, both, rate, _ = (PACE * self.sizes - 2).exp()
        start = -0.5 * math.log(max(x.shape[-1], 1)) - 1.2
        scales = (PACE * (self.rates / 2 + self.shared[:, None]) + start).exp()
        if self.timed:
            offset = torch.cat(
                [offset[..., :-1], offset[..., -1:] * (PACE * self.time_rate).exp()], -1
            )
        traits = torch.cat([ranks * scales[0], key], -1)
        own = -(traits * traits).sum(-1)
        similar = (
            (own[..., None] + own[:, None])
            .baddbmm_(traits, traits.mT, alpha=2)
            .clamp_(-FARTHEST, 0)
            .exp_()
        )
        position = offset * (rate / self.spacing)
        squared = (position * position).sum(-1) + 1e-8
        between = (squared[..., None] + squared[:, None]).baddbmm_(position, position.mT, alpha=-2)
        between.diagonal(dim1=-2, dim2=-1).zero_()
        near = between.clamp_(1e-8, FARTHEST**2).sqrt_().neg().exp_()

        def terms(near: Tensor, similar: Tensor) -> Tensor:
            return torch.addcmul(alike * similar, near, torch.addcmul(space, both, similar))

        slopes = nn.functional.pad(x * (scales[1] / 2), (1, 0), value=CONSTANT**0.5)
        kernel = terms(near, similar).baddbmm_(slopes, slopes.mT)
        cross = (
            terms(torch.exp(-squared.sqrt().clamp(max=FARTHEST)), own.clamp(min=-FARTHEST).exp())
            + CONSTANT
        )
        return kernel, cross, space + alike + both + CONSTANT
