"""Work in pieces that fit the processor's cache, which is often several times faster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from .devices import MOST_THREADS, threads

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def chunks(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def by_rows(function: Callable[..., Tensor], *tensors: Tensor, size: int = 2048) -> Tensor:
    return torch.cat(
        [function(*parts) for parts in zip(*(each.split(size) for each in tensors), strict=True)]
    )


def pieces_needed(count: int | np.ndarray, size: int) -> Any:
    return -(-count // size)


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` rows, evenly spaced."""
    return np.arange(0, count, max(pieces_needed(count, most), 1))


def side_by_side(function: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
    """Results in order. The operations are too small for torch to share among its threads, so each
    thread takes whole pieces."""
    count = min(torch.get_num_threads(), MOST_THREADS, len(pieces))
    if count < 2:
        yield from map(function, pieces)
        return

    with threads(1), ThreadPoolExecutor(count) as pool:
        yield from pool.map(function, pieces)
