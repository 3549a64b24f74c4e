"""The blend's spread, on the target's scale.

    variance = (factor Π sd(member) ** trust(member))² (mean / typical) ** (2 level)
               + disagreement Σ share(member) (mean(member) - mean)²
               + gap + familiar_gap × its own factor

The first term is a weighted geometric mean of the members' spreads; a positive quantity may be
noisier where it is large. The last two are what empty covariates add.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Query
from ..numerics.interpolation import Profile

LEVELS = 0.05, 5  # of the typical value: the spread neither vanishes nor runs away with the mean
MOST_DISAGREEMENT = 1  # the target's own variance: one wild member must not swamp the others


@stored("spread", "factor trust level disagreement familiar_gap")
@dataclass(frozen=True)
class Spread:
    factor: Profile
    trust: Profile  # a column for each member; with none at all, the spread is the same everywhere
    level: Tensor | float
    disagreement: Tensor | float
    familiar_gap: Tensor | float

    def __call__(self, sds: Tensor, scatter: Tensor, relative: Tensor, query: Query) -> Tensor:
        """From the members' spreads, the variance of their means, and the mean over the typical."""
        log_sd = (self.trust(query.distance) * (sds + 1e-12).log()).sum(1)
        growth = (relative + LEVELS[0]).clamp(*LEVELS) ** torch.as_tensor(self.level)
        variance = (self.factor(query.distance) * log_sd.exp() * growth).square()
        variance = variance + torch.as_tensor(self.disagreement) * scatter.clamp(
            max=MOST_DISAGREEMENT
        )
        gaps = query.gap + torch.as_tensor(self.familiar_gap) * query.familiar_gap
        return (variance + gaps + 1e-16).sqrt()
