"""The blend's mean.

    mean = Σ share(member) mean(member)

Four corrections follow, each nil in the ordinary case:

    + stretch (mean - typical) + shift   smoothers never quite reach a floor that many rows sit on
    + the lift that a curved scale gives to the doubt about an empty covariate
    held within the observed range, so far from the survey that a slope cannot be trusted to run on
    held within the target's limits
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from ..codec import stored
from ..data.points import Query
from ..numerics import TINY
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior
from ..targets.base import Target
from ..targets.scales import Bounds

RANGE_CORNER = 0.05  # in spreads: too tight to bias the mean, yet it draws no crease on the map
BEYOND_LIMIT = 0.02  # in corners: what is left of a mean beyond a limit, so that it has a spread


def _bend(gap: Tensor, corner: Tensor) -> Tensor:
    """max(gap, 0), with the corner rounded."""
    return corner * softplus(gap / corner)


def _within(mean: Tensor, bounds: Bounds, corner: Tensor) -> Tensor:
    corner = corner.clamp(TINY, (bounds.high - bounds.low) / 10)

    def positive(gap: Tensor) -> Tensor:
        return _bend(gap, corner) + BEYOND_LIMIT * corner * (-gap / corner).sigmoid()

    if bounds.low > -np.inf:
        mean = bounds.low + positive(mean - bounds.low)
    if bounds.high < np.inf:
        mean = bounds.high - positive(bounds.high - mean)
    return mean.clamp(bounds.low, bounds.high)


@stored("mean", "typical observed freedom limit_corner stretch shift")
@dataclass(frozen=True)
class Mean:
    typical: float  # the target's mean
    observed: Bounds  # its least and greatest values
    freedom: Profile  # how far the mean may leave them, from 0 to 1
    corner: Tensor | float  # at a limit, in spreads
    stretch: Profile
    shift: Profile

    @staticmethod
    def censored_priors() -> dict[str, Prior]:
        return {"stretch": Prior(0, 0.2), "shift": Prior(0, 0.1), "corner": Prior(0, 1.0)}

    def tuned(self, values: dict[str, Tensor], near: Profile) -> Mean:
        if "stretch" not in values:
            return self
        room = min(self.typical - self.observed.low, self.observed.high - self.typical)
        return replace(
            self,
            corner=self.corner * values["corner"].exp(),
            stretch=near.times(values["stretch"]),
            shift=near.times(values["shift"] * room),
        )

    def __call__(self, mean: Tensor, sd: Tensor, query: Query, target: Target) -> Tensor:
        """From the weighted means of the members' means and spreads, in the target's units."""
        scale, distance, sd = target.scale, query.distance, sd + TINY
        mean = mean + self.stretch(distance) * (mean - self.typical) + self.shift(distance)
        if scale.power != 1:
            centre = scale.forward(mean)
            mean = mean + scale.expectation(centre, query.gap.sqrt()) - scale.inverse(centre)
        low, high, corner = self.observed.low, self.observed.high, RANGE_CORNER * sd
        settled = high - _bend(high - low - _bend(mean - low, corner), corner)
        mean = torch.lerp(settled, mean, self.freedom(distance))
        return _within(mean, target.bounds, sd * torch.as_tensor(self.corner))
