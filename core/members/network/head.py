"""Step 6: a mixture of Gaussians around the aggregation, conditioned on a summary of it.

context(q) = MLP(hidden(q), Σ weight(q, i) features(q, i), centre, variance, ...)
p(value | q) = Σ share(k) Normal(centre + shift(k), sd × stretch(k)), each from the context
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ...targets.mixture import Mixture
from .encoder import HIDDEN
from .layers import zeroed
from .pairs import Pairs
from .weights import PAIR

CONTEXT = 32
SUMMARIES = 5  # the centre and its variance, the residuals' mean and variance, and the sparsity


class Head(nn.Module):
    def __init__(self, components: int, keep_mean: bool) -> None:
        super().__init__()
        self.keep_mean = keep_mean
        self.summary = nn.Sequential(nn.Linear(HIDDEN + PAIR + SUMMARIES, CONTEXT), nn.SiLU())
        self.mixture = zeroed(nn.Linear(CONTEXT, 3 * components))

    def forward(
        self,
        pairs: Pairs,
        features: list[Tensor],
        aggregate: tuple[Tensor, Tensor],
        scatter: tuple[Tensor, Tensor],
    ) -> tuple[Mixture, Tensor]:
        """The mixture, and the context that a diffusion model is conditioned on."""
        (centre, variance), (level, spread) = aggregate, scatter
        summaries = [centre, level, spread.log() / 2, variance.log() / 2, pairs.sparsity]
        context = self.summary(torch.cat([*features, *summaries], -1))
        parameters = (self.mixture(context) * pairs.support).unflatten(-1, (3, -1))
        mixture = Mixture.around(centre, variance.sqrt(), parameters, self.keep_mean)
        return mixture, context * pairs.support
