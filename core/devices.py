"""Where to compute."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch

from .errors import InputError

GPU_WORTHWHILE_ROWS = 20_000
ROWS_PER_THREAD, MOST_THREADS = 10_000, 8


def choose_device(setting: str, rows: int) -> torch.device:
    # Freeing one large block makes glibc reuse memory for mid-sized arrays instead of mapping fresh
    # pages for each, which otherwise takes a tenth of the time.
    np.empty(31 * 2**20, dtype=np.uint8)
    if setting == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "The device is set to CUDA, but torch finds no CUDA GPU. Choose Automatic or CPU, "
            "or install a CUDA build of torch."
        )
    worthwhile = (
        setting == "automatic" and rows >= GPU_WORTHWHILE_ROWS and torch.cuda.is_available()
    )
    return torch.device("cuda" if setting == "cuda" or worthwhile else "cpu")


@contextmanager
def threads(most: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, most))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def threads_for(rows: int) -> AbstractContextManager[None]:
    """On a small table more threads gain little, and all wait whenever one loses its core."""
    return threads(min(1 + rows // ROWS_PER_THREAD, MOST_THREADS))
