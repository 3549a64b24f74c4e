"""A continuous distribution, held as its quantiles on the modelling scale.

Gaussian, mixture and diffusion shapes all end here, so they meet one contract. Mass beyond a bound
moves onto it, which is how caps and zeros get a probability of their own.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from ..numerics import TINY
from ..numerics.chunks import by_rows
from ..numerics.interpolation import interpolate
from .distribution import Distribution
from .scales import Bounds, Scale

SCORES = torch.linspace(-4, 4, 41, dtype=torch.float64)  # the knots, as normal scores
MASS = (-SCORES.square() / 2).softmax(0)


def standardised(knots: Tensor) -> Tensor:
    mass = MASS.to(knots)
    centred = knots - (knots @ mass)[..., None]
    return centred / (centred.square() @ mass + 1e-12).sqrt()[..., None]


def located(deviations: Tensor, mean: Tensor, scale: Scale, bounds: Bounds) -> Tensor:
    """Shifts each row of knots until its mean, in the target's units, is `mean`."""

    def correction(knots: Tensor, wanted: Tensor) -> Tensor:
        values = scale.inverse(knots)
        clipped = values.clamp(bounds.low, bounds.high)
        with torch.no_grad():
            rate = ((clipped == values) / scale.slope(clipped)) @ MASS
            reach = (knots[:, -1] - knots[:, 0]) / 5
        return ((wanted - clipped @ MASS) / (rate + TINY)).clamp(-reach, reach)

    with torch.no_grad():
        centre = scale.forward(mean)
        limits = scale.of_bounds(bounds)
        clipped = (centre + deviations[:, 0] < limits.low) | (
            centre + deviations[:, -1] > limits.high
        )
        rows = (clipped | (scale.name != "plain")).nonzero()[:, 0]  # the others are right already
        for _ in range(12 if len(rows) else 0):
            step = correction(centre[rows, None] + deviations[rows], mean[rows])
            centre[rows] += step
            rows = rows[step.abs() > 1e-3]
            if not len(rows):
                break
    knots = centre[:, None] + deviations
    # One more Newton step carries the gradient of the solution.
    return knots + correction(knots, mean)[:, None] if knots.requires_grad else knots


@dataclass
class Curve(Distribution):
    knots: Tensor
    scale: Scale
    bounds: Bounds

    def values(self, knots: Tensor) -> Tensor:
        return self.scale.inverse(knots).clamp(self.bounds.low, self.bounds.high)

    @cached_property
    def variance(self) -> np.ndarray:
        def of(knots: Tensor) -> Tensor:
            values = self.values(knots)
            return (values - (values @ MASS)[:, None]).square() @ MASS

        return by_rows(of, self.knots).numpy()

    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        scores = ndtri(torch.as_tensor(levels))
        return self.values(interpolate(scores, SCORES.expand_as(self.knots), self.knots)).numpy()

    def _cdf(self, values: np.ndarray) -> np.ndarray:
        z = self.scale.forward(torch.as_tensor(values))
        level = ndtr(interpolate(z, self.knots, SCORES.expand_as(self.knots))).numpy()
        below = (values < self.bounds.low) | (z < self.knots[:, :1]).numpy()
        above = (values >= self.bounds.high) | (z >= self.knots[:, -1:]).numpy()
        return np.where(above & (values >= self.bounds.low), 1, np.where(below, 0, level))
