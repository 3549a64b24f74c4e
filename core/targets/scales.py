"""The scale on which the target is modelled, and the range of values that it can take."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..codec import stored

POWERS = {"plain": 1.0, "root": 0.5, "log": 0.0}
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_SHIFTS = {"root": 0.001, "log": 0.1}  # of the median: keeps values near zero from lying far out
_WIDEST = 0.9  # a little under the samples' own spread, which is 1 on the scale


@stored("scale", "name shift top centre spread")
@dataclass(frozen=True)
class Scale:
    """A standardised Box-Cox transform.

    It runs straight on beyond the highest sample, so an extrapolation cannot explode.
    """

    name: str
    shift: float
    top: float
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def learn(cls, name: str, y: np.ndarray) -> Scale:
        shift = 0.0
        if name != "plain":
            floor = np.median(y[y > 0]) * _SHIFTS[name]
            shift = float(max(floor - y.min(), floor / 100))
        scale = cls(name, shift, float(y.max()))
        z = scale.forward(torch.as_tensor(y))
        return replace(scale, centre=float(z.mean()), spread=float(z.std()))

    @property
    def power(self) -> float:
        return POWERS[self.name]

    def forward(self, y: Tensor) -> Tensor:
        if self.name == "plain":
            return (y - self.centre) / self.spread
        inside = y.clamp(0, self.top) + self.shift
        curved = inside.log() if self.name == "log" else 2 * inside.sqrt()
        beyond = (y - self.top).clamp(min=0) * (self.top + self.shift) ** (self.power - 1)
        return (curved + beyond - self.centre) / self.spread

    def inverse(self, z: Tensor) -> Tensor:
        curved = z * self.spread + self.centre
        if self.name == "plain":
            return curved
        top = self.top + self.shift
        limit = math.log(top) if self.name == "log" else 2 * math.sqrt(top)
        inside = curved.clamp(max=limit)
        y = inside.exp() if self.name == "log" else (inside.clamp(min=0) / 2).square()
        return y - self.shift + (curved - inside) * top ** (1 - self.power)

    def slope(self, y: Tensor) -> Tensor:
        """dz/dy."""
        if self.name == "plain":
            return torch.full_like(y, 1 / self.spread)
        return (y.clamp(0, self.top) + self.shift) ** (self.power - 1) / self.spread

    def of_bounds(self, bounds: Bounds) -> Bounds:
        low, high = self.forward(torch.tensor([bounds.low, bounds.high], dtype=torch.float64))
        return Bounds(float(low) if bounds.low > -math.inf else -math.inf, float(high))

    def expectation(self, z: Tensor, sd: Tensor, bounds: Bounds | None = None) -> Tensor:
        """The mean, in the target's units, of a Gaussian on this scale.

        On a curved scale uncertainty raises the mean. That must not carry it past the samples, so
        the spread counts up to the samples' own, and the tail up to the highest sample.
        """
        if self.name == "plain" and not bounds:
            return self.inverse(z)
        values = self.inverse(
            z[..., None] + sd.clamp(max=_WIDEST)[..., None] * z.new_tensor(_NODES)
        )
        beyond = (self.inverse(z) - self.top).clamp(min=0)
        values = torch.minimum(values, (self.top + 2 * beyond)[..., None])
        if bounds:
            values = values.clamp(bounds.low, bounds.high)
        return values @ z.new_tensor(_WEIGHTS / _WEIGHTS.sum())

    @torch.enable_grad()
    def expectation_slope(self, z: Tensor, sd: Tensor) -> Tensor:
        z = z.detach().requires_grad_()
        return torch.autograd.grad(self.expectation(z, sd).sum(), z)[0]


@stored("bounds", "low high")
@dataclass(frozen=True)
class Bounds:
    """Limits that predictions keep to."""

    low: float = -math.inf
    high: float = math.inf

    def reached_by(self, y: np.ndarray) -> Bounds:
        """Only the limits that some row sits on."""
        return Bounds(
            self.low if y.min() <= self.low else -math.inf,
            self.high if y.max() >= self.high else math.inf,
        )
