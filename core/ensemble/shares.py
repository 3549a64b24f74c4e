"""The members' shares, from their held-out errors.

minimise Σ weight(row) (Σ share(member) error(row, member))², with shares ≥ 0 that sum to 1
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

from ..numerics import TINY
from ..sizes import TINY_TABLE

REPLICATES = 40  # more no longer move the shares
# Pulls towards equal shares, as this many rows would. A tiny table's folds differ so much from each
# other that their errors mislead more than their number says.
SHRINKAGE, TINY_SHRINKAGE = 6, 30
# The best of ten checks looks better than it is by about this many rows' squared error: twice the
# free choices that stopping makes, as in AIC, for some seven of them.
OPTIMISM = 14
SMALLEST_SHARE = 0.05  # less is within the shares' own noise
SUREST = 0.2  # of the mean spread: a row that is surer than this counts for no more


def row_weights(errors: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """An error counts less where a large one was expected, and no single row decides (Huber)."""
    expected = np.exp(np.log(sds).mean(1))
    weight = (expected + SUREST * expected.mean()) ** -2
    size = np.sqrt(weight * np.square(errors).mean(1)) + TINY
    return weight * np.minimum(1, np.median(size) / size)


def with_optimism(errors: np.ndarray, stopped_early: np.ndarray) -> np.ndarray:
    """A member that these same rows told when to stop looks a little better on them than it is."""
    return errors * np.sqrt(1 + OPTIMISM * stopped_early / len(errors))


def fit_shares(errors: np.ndarray, weight: np.ndarray, always: np.ndarray, rows: int) -> np.ndarray:
    """Non-negative shares that sum to 1, from the members' errors on some of a table's `rows`.

    The best shares on a few rows are noisy, so they are averaged over Bayesian bootstrap weights.
    A member that adds next to nothing is dropped, which saves its time, unless it is `always` kept.
    """
    rng, count = np.random.default_rng(0), errors.shape[1]
    total = np.zeros(count)
    pull = (TINY_SHRINKAGE if rows <= TINY_TABLE else SHRINKAGE) / len(errors)
    for _ in range(REPLICATES):
        products = errors.T @ (errors * (weight * rng.gamma(0.5, size=len(errors)))[:, None])
        products /= products.diagonal().mean() + TINY
        root = np.linalg.cholesky(products + np.eye(count) * (pull + 1e-9)).T
        shares = nnls(np.vstack([root, np.ones(count)]), np.r_[np.zeros(count), 1])[0]
        total += shares / shares.sum() / REPLICATES
    total = np.where(always, np.maximum(total, SMALLEST_SHARE), total * (total >= SMALLEST_SHARE))
    return total / total.sum()
