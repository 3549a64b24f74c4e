"""Moran's I and LOSH, with each row's 8 nearest others as equally weighted neighbours."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from ..numerics import TINY
from ..numerics.neighbours import Search

NEIGHBOURS = 8


def neighbour_weights(place: np.ndarray) -> sparse.csr_array:
    own = np.arange(len(place))
    index = Search(place, own).nearest(place, NEIGHBOURS, own)[1]
    entries = (np.repeat(own, index.shape[1]), index.ravel())
    return sparse.csr_array((np.full(index.size, 1 / index.shape[1]), entries), (len(own),) * 2)


def morans_i(values: np.ndarray, weights: sparse.csr_array) -> tuple[float, float]:
    """The statistic, and its two-sided p-value under normality."""
    n, centred = len(values), values - values.mean()
    statistic = centred @ (weights @ centred) / (centred @ centred + TINY)
    s1 = (weights + weights.T).power(2).sum() / 2
    s2 = np.square(weights.sum(0) + weights.sum(1)).sum()
    expected = -1 / (n - 1)
    variance = (n * n * s1 - n * s2 + 3 * n * n) / ((n * n - 1) * n * n) - expected**2
    return float(statistic), float(
        2 * ndtr(-abs(statistic - expected) / np.sqrt(max(variance, TINY)))
    )


def losh(values: np.ndarray, weights: sparse.csr_array) -> np.ndarray:
    """Local spatial heteroscedasticity: the variance around each row, where 1 is average."""
    squared = np.square(values - weights @ values)
    return weights @ squared / (squared.mean() + TINY)
