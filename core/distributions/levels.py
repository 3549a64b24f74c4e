"""The family for a target with only a few values, such as grades or presence and absence."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.scales import Scale
from ..members.priors import Prior
from ..storage.codec import storable
from .base import Distribution
from .family import Forecast

MOST_LEVELS = 12


@dataclass
class Discrete(Distribution):
    levels: np.ndarray
    probability: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return (self.probability * (self.levels - self.mean[:, None]) ** 2).sum(1)

    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        passed = self.probability.cumsum(1)[:, None, :-1] < levels[..., None]
        return self.levels[passed.sum(-1)]

    def _cdf(self, values: np.ndarray) -> np.ndarray:
        return ((self.levels <= values[..., None]) * self.probability[:, None]).sum(-1).clip(0, 1)


@storable
@dataclass
class Levels:
    """A bell curve's weights on the observed values, tilted until the mean is the blend's."""

    scale: Scale
    levels: np.ndarray

    name = "levels"

    def priors(self) -> dict[str, Prior]:
        return {"popularity": Prior(0, 2.0, len(self.levels)), "tail": Prior(0, 0.3)}

    def _log_probability(self, values: dict[str, Tensor], forecast: Forecast) -> Tensor:
        gap = (
            self.scale.forward(torch.tensor(self.levels))
            - self.scale.forward(forecast.mean)[:, None]
        )
        base = (
            values["popularity"]
            - (((gap / forecast.sd[:, None]).square() + 1e-9) ** values["tail"].exp()).clamp(max=60)
            / 2
        )
        with torch.no_grad():
            tilt = torch.zeros_like(gap[:, :1])
            for step in 32 * 0.5 ** np.arange(20):
                tilt -= step * ((base + tilt * gap).softmax(1) * gap).sum(1, keepdim=True).sign()
        # One Newton step carries the gradient of the solution.
        weight = (base + tilt * gap).softmax(1)
        tilt = tilt - (weight * gap).sum(1, keepdim=True) / (
            (weight * gap**2).sum(1, keepdim=True).detach() + 1e-9
        )
        return (base + tilt * gap).log_softmax(1)

    def loss(self, values: dict[str, Tensor], forecast: Forecast, y: Tensor) -> Tensor:
        level = torch.searchsorted(torch.tensor(self.levels), y)
        return -self._log_probability(values, forecast).gather(1, level[:, None])[:, 0]

    def distribution(self, values: dict[str, Tensor], forecast: Forecast) -> Discrete:
        probability = self._log_probability(values, forecast).exp().numpy()
        return Discrete(forecast.mean.numpy(), forecast.keys, self.levels, probability)
