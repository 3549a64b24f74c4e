"""A few points far from all the others: an island's samples, or a failed geocode at (0, 0).

They are trained on like any other, but set neither the unit of distance nor the default map.
"""

from __future__ import annotations

import numpy as np

FAR = 20  # times the radius that holds nine rows in ten
MOST = 3  # or a thousandth of the rows; more than that is a region of its own


def strays(coords: np.ndarray, geographic: bool) -> np.ndarray:
    located = np.isfinite(coords).all(1)
    if not located.any():
        return located
    offset = coords - np.quantile(coords[located], 0.5, axis=0, method="nearest")
    if geographic:
        offset[:, 0] = (offset[:, 0] + 180) % 360 - 180
    distance = np.hypot(*offset.T)
    radius = np.quantile(distance[located], 0.9)
    far = (distance > FAR * radius) & (radius > 0)
    return far & (len(np.unique(coords[far], axis=0)) <= max(MOST, len(coords) / 1000))
