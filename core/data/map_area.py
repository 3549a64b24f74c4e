"""The area that a map covers by default, and a few places that stand for it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

Bounds = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax
MARGIN = 0.04  # of the longer side
PLACES = 1000  # enough for a map's mean error to a percent or two
_GOLDEN = (5**0.5 - 1) / 2


def around_samples(extent: Sequence[float], geographic: bool) -> Bounds:
    left, bottom, right, top = extent
    margin = MARGIN * max(right - left, top - bottom)
    if not geographic:
        return left - margin, bottom - margin, right + margin, top + margin
    sideways = max(0, min(margin, (360 - right + left) / 2))  # at most once round the world
    west, east = max(left - sideways, -360), min(right + sideways, 360)
    return west, max(bottom - margin, -90), east, min(top + margin, 90)


def spread_over(bounds: Bounds, count: int = PLACES) -> np.ndarray:
    """Even, but unlike a grid's rows never in step with transects."""
    steps = np.arange(count) + 0.5
    shares = np.column_stack([steps * _GOLDEN % 1, steps / count])
    return bounds[:2] + shares * np.subtract(bounds[2:], bounds[:2])
