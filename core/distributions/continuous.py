"""The family for measured quantities."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.special import ndtr

from ..chunks import by_rows
from ..data.scales import Bounds, Scale
from ..members.priors import Prior
from ..storage.codec import storable
from .curve import SCORES, Curve, located, standardised
from .family import Forecast

_SCORED = SCORES.abs() < 2.1


@storable
@dataclass
class Continuous:
    """Gaussian, the network's own shape, or ("automatic") a fitted blend of the network's shape
    with a skewed, heavy-tailed one that all places share."""

    name: str
    scale: Scale
    bounds: Bounds

    def priors(self) -> dict[str, Prior]:
        if self.name in ("none", "gaussian"):
            return {}
        if self.name != "automatic":
            return {
                "own_shape": Prior(2.5, 1.0)
            }  # a little Gaussian softens peaks that are too sharp
        return {"skew": Prior(0, 0.2), "tail": Prior(0.1, 0.25), "own_shape": Prior(0, 2.0)}

    def _knots(self, values: dict[str, Tensor], forecast: Forecast) -> Tensor:
        shared = SCORES
        if self.name == "automatic":
            shared = standardised(((SCORES.asinh() + values["skew"]) * values["tail"].exp()).sinh())

        def place(mean: Tensor, sd: Tensor, support: Tensor, own: Tensor | None = None) -> Tensor:
            shape = shared
            if own is not None:
                shape = torch.lerp(
                    shared, own.double(), support[:, None] * values["own_shape"].sigmoid()
                )
            return located(sd[:, None] * shape, mean, self.scale, self.bounds)

        rows = (forecast.mean, forecast.sd, forecast.support, forecast.shape)
        return by_rows(place, *(each for each in rows if each is not None))

    def loss(self, values: dict[str, Tensor], forecast: Forecast, y: Tensor) -> Tensor:
        """Pinball losses, weighted so that the tails count as much as the centre, and a place
        with a narrow interval as much as one with a wide interval."""
        knots, scores = self._knots(values, forecast)[:, _SCORED], SCORES[_SCORED]
        limits = self.scale.of_bounds(self.bounds)
        error = self.scale.forward(y)[:, None] - knots.clamp(limits.low, limits.high)
        pinball = torch.maximum(ndtr(scores) * error, (ndtr(scores) - 1) * error)
        return (pinball * (2.5 * (scores.square() / 2).exp())).mean(1)

    def distribution(self, values: dict[str, Tensor], forecast: Forecast) -> Curve:
        knots = self._knots(values, forecast)
        return Curve(forecast.mean.numpy(), forecast.keys, knots, self.scale, self.bounds)
