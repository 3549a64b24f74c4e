"""Distances between all pairs, and a weight that fades with distance."""

from __future__ import annotations

import math

import torch
from torch import Tensor

FARTHEST = 30.0  # in ranges. A kernel is nil beyond, and an exponential that underflows is slow
FADED = 2.2  # in reaches: a fade that ends sooner draws visible rings around the samples


def distances(
    a: Tensor, b: Tensor, dtype: torch.dtype = torch.float64, most: float = math.inf
) -> Tensor:
    """All pairs, by one matrix product. Double precision keeps short distances exact enough."""
    one_a, one_b = torch.ones_like(a[..., :1]), torch.ones_like(b[..., :1])
    left = torch.cat([a, a.square().sum(-1, keepdim=True) + 1e-14, one_a], -1)
    right = torch.cat([-2 * b, one_b, b.square().sum(-1, keepdim=True)], -1)
    return (left @ right.mT).to(dtype).clamp_(1e-14, most**2).sqrt_()


def support_at(distance: Tensor, reach: float) -> Tensor:
    """1 within `reach`, then falling smoothly to 0."""
    return (1 - ((distance / reach - 1) / (FADED - 1)).clamp(0, 1).square()).square()
