"""Work in pieces that fit the processor's cache, which is often several times faster."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor


def chunks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, max(size, 1))]


def by_rows(function: Callable[..., Tensor], *tensors: Tensor, size: int = 2048) -> Tensor:
    return torch.cat(
        [function(*parts) for parts in zip(*(each.split(size) for each in tensors), strict=True)]
    )
