"""A ratio study, by which assessors judge valuations against prices."""

from __future__ import annotations

import numpy as np

# By result: its name, its form, and what it means.
MEASURES = {
    "MEDIAN_RATIO": ("Median ratio", ".3f", "Predicted over observed; 1 is the right level"),
    "COD": ("COD", ".1f", "The ratios' mean distance from their median, in percent of it"),
    "PRD": ("PRD", ".3f", "Above 1, cheap ones are valued too high beside dear ones"),
    "PRB": ("PRB", ".3f", "The ratio's change, as a share, when the value doubles"),
}


def ratio_study(valued: np.ndarray, price: np.ndarray) -> dict[str, float]:
    """Empty unless every price is positive."""
    ratio = valued / np.where(price > 0, price, np.nan)
    if not (median := float(np.median(ratio))) > 0:
        return {}
    # Half of each, so that an error in either does not pass for a bias.
    worth = np.log2((valued.clip(0) / median + price) / 2)
    values = (
        median,
        100 * np.abs(ratio / median - 1).mean(),
        ratio.mean() / (valued.sum() / price.sum()),
        np.polyfit(worth - worth.mean(), ratio / median - 1, 1)[0],
    )
    return dict(zip(MEASURES, map(float, values), strict=True))
