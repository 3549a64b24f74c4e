"""What QGIS sends for the report's maps, all in the CRS of the samples' layer."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..codec import sent


@sent("Sheet")
@dataclass
class Sheet:
    crs: str  # its name; empty if there is none
    geographic: bool
    metres_per_unit: float  # along the map's x axis, at its middle; 0 if unknown
    samples: np.ndarray  # all of the model's, in its order
    colours: list[str]  # of the classes
    caption: str = ""
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # a value for each place
    # The places are cells, polygons or points.
    corners: np.ndarray | None = None  # (rows + 1, columns + 1, 2)
    vertices: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # ring by ring
    rings: list[list[int]] = field(default_factory=list)  # each polygon's rings' lengths
    points: np.ndarray | None = None

    @property
    def cells_rmse(self) -> float | None:
        """The error to expect over a map of cells."""
        spread = self.columns.get("pred_sd", np.zeros(0))
        spread = spread[np.isfinite(spread)]
        return (
            float(np.mean(spread**2) ** 0.5) if len(spread) and self.corners is not None else None
        )
