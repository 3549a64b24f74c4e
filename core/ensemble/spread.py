"""The blend's spread, on the target's scale.

    sd = factor × Π sd(member) ** trust(member) × (mean / typical) ** level × roughness ** texture
    variance = (sd × lead factor)² + drift
               + disagreement × Σ share(member) (mean(member) - mean)²
               + gap + familiar_gap × its own factor

The product is a weighted geometric mean of the members' spreads; a positive quantity may be noisier
where it is large. All its parameters vary with the distance from the samples, and the next two with
the lead beyond their last time. The last line is what empty covariates add.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Query, array
from ..numerics.interpolation import Profile
from .roughness import Roughness

LEVELS = 0.05, 5  # of the typical value: the spread neither vanishes nor runs away with the mean
MOST_DISAGREEMENT = 1  # the target's own variance: one wild member must not swamp the others


@stored("spread", "factor trust level disagreement familiar_gap texture roughness by_time")
@dataclass(frozen=True)
class Spread:
    factor: Profile
    trust: Profile  # a column for each member; with none at all, the spread is the same everywhere
    level: Profile
    disagreement: Tensor | float
    familiar_gap: Tensor | float
    texture: Profile = field(default_factory=lambda: Profile.constant(0))
    roughness: Roughness | None = None
    ahead: Profile | None = None  # the lead factor and the drift, by time

    def __call__(
        self, sds: Tensor, scatter: Tensor, relative: Tensor, query: Query, roughness: Tensor | None
    ) -> Tensor:
        """From the members' spreads, the variance of their means, and the mean over the typical.
        A `roughness` for each row takes the place of the stored one."""
        distance, place = query.distance, query.points.place
        log_sd = (self.trust(distance) * (sds + 1e-12).log()).sum(1)
        log_sd = log_sd + self.level(distance) * (relative + LEVELS[0]).clamp(*LEVELS).log()
        if roughness is None and self.roughness:
            roughness = self.roughness(array(place))
        if roughness is not None:
            log_sd = log_sd + self.texture(distance) * roughness
        variance = (self.factor(distance) * log_sd.exp()).square()
        if self.ahead:
            factor, drift = self.ahead(place[:, -1].cpu().contiguous()).T
            variance = variance * factor**2 + drift
        scatter = torch.as_tensor(self.disagreement) * scatter.clamp(max=MOST_DISAGREEMENT)
        gaps = query.gap + torch.as_tensor(self.familiar_gap) * query.familiar_gap
        return (variance + scatter + gaps + 1e-16).sqrt()
