"""Rows as the user has them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..codec import sent


@sent("Table")
@dataclass
class Table:
    """Covariates by name, with a place for each row.

    A column is floats with NaN for a gap, or an object array of text with "" for a gap.
    `extras` may hold the columns "time", "exposure" and "order".
    """

    coords: np.ndarray
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    ids: np.ndarray | None = None  # what the user knows the rows by; by default, their positions
    lon_lat: np.ndarray | None = None  # where `coords` are planar only for one preset's sake

    def __len__(self) -> int:
        return len(self.coords)

    def take(self, rows: np.ndarray | slice) -> Table:
        return Table(
            self.coords[rows],
            {name: values[rows] for name, values in self.columns.items()},
            {name: values[rows] for name, values in self.extras.items()},
            *(None if each is None else each[rows] for each in (self.ids, self.lon_lat)),
        )


@sent("Context")
@dataclass
class Context:
    """What the columns and coordinates of a training table mean."""

    target: str = "y"
    categorical: list[str] = field(default_factory=list)
    geographic: bool = False  # coordinates are longitude and latitude in degrees
    extra_names: dict[str, str] = field(default_factory=dict)  # the field behind each extra
    lines: list[np.ndarray] = field(default_factory=list)  # distance is measured along these
    labels: list[str] = field(default_factory=list)  # the target's classes, if a fold may lack some
