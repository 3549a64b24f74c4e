"""Where to compute."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ..errors import InputError
from ..sizes import GPU_WORTHWHILE, ROWS_PER_THREAD

MOST_THREADS = 8  # Python's lock lets no more work at once


def choose_device(setting: str, rows: int) -> torch.device:
    # Freeing one large block makes glibc reuse memory for mid-sized arrays instead of mapping fresh
    # pages for each, which otherwise takes a tenth of the time.
    np.empty(31 * 2**20, dtype=np.uint8)
    if setting == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "The device is set to CUDA, but torch finds no CUDA GPU. Choose Automatic or CPU, "
            "or install a CUDA build of torch."
        )
    worthwhile = setting == "automatic" and rows >= GPU_WORTHWHILE and torch.cuda.is_available()
    return torch.device("cuda" if setting == "cuda" or worthwhile else "cpu")


@contextmanager
def threads(most: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, most))
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def threads_for(rows: int) -> Iterator[int]:
    """Yields how many jobs can run at once. On a small table each gets one thread: more would gain
    little, and all would wait whenever one lost its core."""
    available = min(torch.get_num_threads(), MOST_THREADS)
    each = min(1 + rows // ROWS_PER_THREAD, available)
    with threads(each):
        yield available // each
