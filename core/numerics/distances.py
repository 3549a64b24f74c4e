"""Distances between all pairs, and a weight that fades with distance."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

FARTHEST = 25.0  # in ranges. A kernel is nil beyond, and an exponential that underflows is slow
LOG2_E = math.log2(math.e)
FADED = 2.2  # in reaches: a fade that ends sooner draws visible rings around the samples


def squared_distances(a: Tensor, b: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
    """All pairs. With many axes, only inputs in double precision keep short distances exact."""
    if a.shape[-1] <= 3:
        squares = a.new_tensor(1e-14, dtype=dtype)
        for mine, theirs in zip(a.to(dtype).unbind(-1), b.to(dtype).unbind(-1), strict=True):
            step = mine[..., None] - theirs.contiguous()[..., None, :]
            squares = torch.addcmul(squares, step, step)
        return squares
    one_a, one_b = torch.ones_like(a[..., :1]), torch.ones_like(b[..., :1])
    left = torch.cat([a, a.square().sum(-1, keepdim=True) + 1e-14, one_a], -1)
    right = torch.cat([-2 * b, one_b, b.square().sum(-1, keepdim=True)], -1)
    return _Positive.apply((left @ right.mT).to(dtype))


def distances(a: Tensor, b: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
    return squared_distances(a, b, dtype).sqrt_()


class _Positive(torch.autograd.Function):
    """Mends what rounding has made negative. Its gradient needs no mask, which would be slow."""

    @staticmethod
    def forward(context: Any, squares: Tensor) -> Tensor:
        context.mark_dirty(squares)
        return squares.clamp_(min=1e-14)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> Tensor:
        return slope


class _Decay(torch.autograd.Function):
    """With its derivative written out, training makes a third of the passes over the pairs."""

    @staticmethod
    def forward(context: Any, length: Tensor, rate: Tensor, smooth: bool) -> Tensor:
        # Powers of 2: on some processors torch's own exponential is three times slower.
        exponent = (length * (-LOG2_E * rate)).clamp_(min=-LOG2_E * FARTHEST)
        if not smooth:
            value = exponent.exp2_()
            context.save_for_backward(length, rate, value)
            return value
        value = exponent.exp2()
        fall = exponent.mul_(value).mul_(-1 / LOG2_E)
        context.save_for_backward(length, rate, fall)
        return value.add_(fall)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor | None, None]:
        length, rate, fall = context.saved_tensors
        slope = slope * fall
        by_rate = -(slope * length).sum_to_size(rate.shape) if rate.requires_grad else None
        return slope.mul_(-rate), by_rate, None


def decay(length: Tensor, rate: Tensor, smoothness: float = 0.5) -> Tensor:
    """Matérn's correlation at d = rate × length: exp(-d), or if smooth, (1 + d) exp(-d)."""
    return _Decay.apply(length, rate, smoothness > 1)


def support_at(distance: Tensor, reach: float) -> Tensor:
    """1 within `reach`, then falling smoothly to 0."""
    return (1 - ((distance / reach - 1) / (FADED - 1)).clamp(0, 1).square()).square()
