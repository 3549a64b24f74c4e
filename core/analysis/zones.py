"""Sums realisations over zones, a tile at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..labels import class_codes, is_zero_one


class ZoneTotals:
    """With `labels`, the realisations hold classes, and each class's area is summed too."""

    def __init__(
        self, zones: int, realisations: int, threshold: float | None, labels: Sequence[str] = ()
    ) -> None:
        self.codes = dict(zip(labels, class_codes(list(labels)), strict=True))
        self.class_areas = {label: np.zeros((zones, realisations)) for label in labels}
        self.has_mean = not labels or is_zero_one(list(labels))
        self.threshold, self.area = threshold, np.zeros(zones)
        self.total, self.over = np.zeros((2, zones, realisations))

    def add(self, zone: int, values: np.ndarray, areas: np.ndarray) -> None:
        """`values` is (cells, realisations), with NaN in cells that were not predicted."""
        known = ~np.isnan(values[:, 0])
        self.area[zone] += areas[known].sum()
        self.total[zone] += areas[known] @ values[known]
        if self.threshold is not None:
            self.over[zone] += areas[known] @ (values[known] > self.threshold)
        for label, code in self.codes.items():
            self.class_areas[label][zone] += areas[known] @ (values[known] == code)

    def columns(self) -> dict[str, np.ndarray]:
        """Each statistic's expectation and 90% interval; NaN for a zone without cells."""
        area = np.where(self.area > 0, self.area, np.nan)[:, None]
        draws = {"mean": self.total / area, "total": self.total + 0 * area} if self.has_mean else {}
        draws |= {f"area_{label}": each + 0 * area for label, each in self.class_areas.items()}
        if self.threshold is not None:
            draws["over"] = self.over + 0 * area
        columns = {"sim_area": self.area}
        for name, values in draws.items():
            # These positions give an interval that holds a further draw nine times in ten.
            low, high = np.quantile(values, [0.05, 0.95], axis=1, method="weibull")
            columns |= {name: values.mean(1), f"{name}_lo": low, f"{name}_hi": high}
        return columns
