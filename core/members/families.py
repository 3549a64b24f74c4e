"""What the GWR family needs of a kind of target: least squares, logistic or Poisson regression.

With these links the slope of the mean is also its variance, so one step of Newton's method is
    coefficients += (X' W V X)⁻¹ X' W (y - mean)
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Samples
from ..targets.scales import Scale

# Leaves the classic estimate alone; without local evidence, the global one stands. With a link it
# must also stop a coefficient that separates yes from no from running away.
PENALTIES = {"": 1e-7, "logit": 1e-4, "log": 1e-4}
FURTHEST = 25.0  # on a link's scale: odds and rates beyond this lose their digits
NEWTON_STEPS, SETTLED = 25, 1e-6
LONGEST_STEP = 2.0  # on a link's scale, beyond which Newton's method overshoots


@stored("family", "link mean_exposure")
@dataclass(frozen=True)
class Family:
    link: str = ""  # "logit", "log", or empty for least squares
    exposure: float = 1.0  # of a sample whose relative noise is 1

    @property
    def penalty(self) -> float:
        return PENALTIES[self.link]

    def response(self, samples: Samples, scale: Scale) -> Tensor:
        return samples.y if self.link else scale.forward(samples.y)

    def precision(self, samples: Samples) -> Tensor:
        return self.exposure / samples.points.noise

    def centre(self, mean: float) -> float:
        """The link itself."""
        if not self.link:
            return mean
        mean = max(mean, math.exp(-FURTHEST))
        return math.log(mean / max(1 - mean, math.exp(-FURTHEST)) if self.link == "logit" else mean)

    def mean(self, centre: Tensor) -> Tensor:
        if not self.link:
            return centre
        centre = centre.clamp(-FURTHEST, FURTHEST)
        return centre.sigmoid() if self.link == "logit" else centre.exp()

    def variance(self, mean: Tensor) -> Tensor:
        if not self.link:
            return torch.ones_like(mean)
        return mean * (1 - mean) if self.link == "logit" else mean

    def deviance(self, y: Tensor, mean: Tensor, precision: Tensor) -> float:
        if not self.link:
            return float((y - mean).square().sum())
        rest = torch.xlogy(1 - y, (1 - y) / (1 - mean)) if self.link == "logit" else mean - y
        return float(2 * precision @ (torch.xlogy(y, y / mean) + rest))

    def aicc(self, deviance: float, parameters: float, rows: float) -> float:
        """Least squares also estimates the noise, which is one parameter more."""
        count, fit = parameters + (not self.link), deviance
        if not self.link:
            fit = rows * (math.log(2 * math.pi * (deviance / rows + 1e-20)) + 1)
        return fit + 2 * count * rows / max(rows - count - 1, 1e-6)
