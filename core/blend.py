"""Blends the members' means by their held-out errors."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

REPLICATES = 40
SHRINKAGE = 6  # pulls towards equal shares, as this many rows would
OPTIMISM = 14  # in rows' worth of squared error
SMALLEST_SHARE = 0.05


def row_weights(errors: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """An error counts less where a large one was expected, and no single row decides (Huber)."""
    expected = np.exp(np.log(sds).mean(1))
    weight = (expected + 0.2 * expected.mean()) ** -2
    size = np.sqrt(weight * np.square(errors).mean(1)) + 1e-300
    return weight * np.minimum(1, np.median(size) / size)


def with_optimism(errors: np.ndarray, stopped_early: np.ndarray) -> np.ndarray:
    """A member that these same rows told when to stop looks a little better on them than it is."""
    return errors * np.sqrt(1 + OPTIMISM * stopped_early / len(errors))


def fit_shares(errors: np.ndarray, weight: np.ndarray, always: np.ndarray) -> np.ndarray:
    """Non-negative shares that sum to 1, from (rows, members) errors.

    The best shares on a few rows are noisy, so they are averaged over Bayesian bootstrap weights.
    A member that adds next to nothing is dropped, which saves its time, unless it is `always` kept.
    """
    rng, count = np.random.default_rng(0), errors.shape[1]
    total = np.zeros(count)
    for _ in range(REPLICATES):
        products = errors.T @ (errors * (weight * rng.gamma(0.5, size=len(errors)))[:, None])
        products /= products.diagonal().mean() + 1e-300
        root = np.linalg.cholesky(products + np.eye(count) * (SHRINKAGE / len(errors) + 1e-9)).T
        shares = nnls(np.vstack([root, np.ones(count)]), np.r_[np.zeros(count), 1])[0]
        total += shares / shares.sum() / REPLICATES
    total = np.where(always, np.maximum(total, SMALLEST_SHARE), total * (total >= SMALLEST_SHARE))
    return total / total.sum()
