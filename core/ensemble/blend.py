"""The members' estimates as one: a mean (`mean.py`), a spread (`spread.py`), and the target's
distribution around them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Estimate, Query
from ..numerics import TINY
from ..numerics.interpolation import Profile
from ..targets.base import Target
from ..targets.scales import Bounds, Scale
from .mean import Mean
from .spread import Spread


def kept_within(means: Tensor, bounds: Bounds) -> Tensor:
    """One member beyond a limit must not drag the others there. A sole one has nobody to drag."""
    return means.clamp(bounds.low, bounds.high) if means.shape[1] > 1 else means


def in_units(sds: Tensor, scales: list[Scale], mean: Tensor) -> Tensor:
    """The members' spreads in the target's units, at the level of one mean."""
    return sds / torch.stack([scale.slope(mean) for scale in scales], 1)


@stored("blend", "target scales shares factors mean spread")
@dataclass(frozen=True)
class Blend:
    target: Target
    scales: list[Scale]  # of the members
    shares: Profile
    factors: np.ndarray  # put each member's spread right on its own
    mean: Mean
    spread: Spread

    def asked(self, query: Query) -> Tensor:
        """(rows, members): a member that counts for nothing in a row need not be asked about it."""
        return self.shares(query.distance) + self.spread.trust(query.distance) > 0

    def __call__(
        self,
        members: Estimate,
        query: Query,
        shares: Tensor | None = None,
        roughness: Tensor | None = None,
    ) -> Estimate:
        """`shares` and `roughness` for each row take the place of the blend's own."""
        shares = self.shares(query.distance) if shares is None else shares
        means = kept_within(members.mean, self.target.bounds)
        weighted = (shares * means).sum(1)
        sds = in_units(members.sd, self.scales, weighted.detach()) * torch.tensor(self.factors)
        mean = self.mean(weighted, (shares * sds).sum(1), query, self.target)
        slope = self.target.scale.slope(mean)
        scatter = (shares * (means - mean[:, None]).square()).sum(1) * slope**2
        relative = mean / (abs(self.mean.typical) + TINY)
        sd = self.spread(sds * slope[:, None], scatter, relative, query, roughness)
        if query.error is not None:
            slope = self.target.scale.slope(torch.maximum(mean, query.error.sqrt()))
            sd = (sd**2 + query.error * slope**2).sqrt()
        return Estimate(mean, sd, members.shape)
