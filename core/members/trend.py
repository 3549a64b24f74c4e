"""The global trend that a solve corrects: a ridge regression, and optionally boosted trees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Points, Samples, array
from ..numerics.ridge import linear, ridge
from ..targets.scales import Scale
from .trees import Trees


def linear_inputs(points: Points, scale: Scale) -> Tensor:
    """What effects are linear in. On a curved scale a far-out covariate would be amplified, so
    there its normal score, which is close to its log, stands in for it."""
    return points.x if scale.power == 1 else torch.lerp(points.x, points.ranks, 1 - scale.power)


@stored("trend", "scale coefficients trees")
@dataclass(frozen=True)
class Trend:
    scale: Scale
    coefficients: np.ndarray
    trees: Trees | None = None

    @classmethod
    def linear(cls, samples: Samples, scale: Scale) -> Trend:
        x = linear_inputs(samples.points, scale)
        return cls(scale, array(ridge(x, scale.forward(samples.y), 1 / samples.points.noise)))

    def __call__(self, points: Points) -> Tensor:
        value = linear(points.tensor(self.coefficients), linear_inputs(points, self.scale))
        return value + self.trees(points) if self.trees else value
