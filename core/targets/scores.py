"""Scores of predictions against observations."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from ..numerics import TINY

LEVELS = np.arange(1, 100) / 100
INTERVALS = (50, 90, 95)
SCORED_LEVELS = np.r_[LEVELS, 0.025, 0.975]


def score(y: np.ndarray, mean: np.ndarray, quantiles: np.ndarray) -> dict[str, float]:
    """`quantiles` is (rows, levels) at `SCORED_LEVELS`, or at `LEVELS` to go without 95% coverage.

    CRPS is twice the mean pinball loss over the quantiles 1% to 99%.
    """
    error, below = mean - y, y[:, None] - quantiles[:, : len(LEVELS)]
    scores = {
        "rmse": np.sqrt(np.mean(error**2)),
        "mae": np.mean(np.abs(error)),
        "bias": np.mean(error),
        "r2": 1 - np.mean(error**2) / max(np.var(y), TINY),
        "crps": 2 * np.mean(np.maximum(LEVELS * below, (LEVELS - 1) * below)),
    }
    for width, (low, high) in zip(INTERVALS, ((24, 74), (4, 94), (99, 100)), strict=True):
        if high < quantiles.shape[1]:
            scores[f"coverage{width}"] = np.mean(
                (quantiles[:, low] <= y) & (y <= quantiles[:, high])
            )
    return {name: float(value) for name, value in scores.items()}


def gaussian_quantiles(mean: np.ndarray, sd: float) -> np.ndarray:
    return mean[:, None] + sd * ndtri(SCORED_LEVELS)
