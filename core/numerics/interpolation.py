"""Piecewise linear functions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..codec import stored


def interpolate(at: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Row by row, with x rising; constant beyond the ends."""
    right = torch.searchsorted(x.contiguous(), at.contiguous()).clamp_(1, x.shape[-1] - 1)
    x0, x1 = x.gather(-1, right - 1), x.gather(-1, right)
    share = ((at - x0) / (x1 - x0 + 1e-12)).clamp_(0, 1)
    return torch.lerp(y.gather(-1, right - 1), y.gather(-1, right), share)


@stored("profile", "distances values")
@dataclass(frozen=True)
class Profile:
    """A number, or a row of numbers, by the distance from the samples, or by time."""

    knots: Tensor
    values: Tensor  # (knots,) or (knots, columns)

    @classmethod
    def restored(cls, knots: np.ndarray, values: np.ndarray) -> Profile:
        return cls(torch.tensor(knots), torch.tensor(values))

    @classmethod
    def constant(cls, value: Tensor | float) -> Profile:
        value = torch.as_tensor(value, dtype=torch.float64)
        return cls(torch.tensor([0.0, 1.0]).double(), torch.stack([value, value]))

    def times(self, factor: Tensor | float) -> Profile:
        return Profile(self.knots, self.values * factor)

    def between(self, at_one: Tensor | float, at_zero: Tensor | float) -> Profile:
        return Profile(self.knots, self.values * at_one + (1 - self.values) * at_zero)

    def __call__(self, distance: Tensor) -> Tensor:
        right = torch.searchsorted(self.knots, distance).clamp_(1, len(self.knots) - 1)
        low, high = self.knots[right - 1], self.knots[right]
        share = ((distance - low) / (high - low)).clamp_(0, 1)
        share = share.view(-1, *[1] * (self.values.ndim - 1))
        return torch.lerp(self.values[right - 1], self.values[right], share)
