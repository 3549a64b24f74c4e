"""A large map as it is being made: coarse at first, and then sharper tile by tile."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..mapping import Tile
from ..reading.grid import Grid
from .loading import Style

LARGE = 150_000  # cells; fewer are mapped within a few seconds
FIRST, SHOWN = 10_000, 1_500_000  # cells of the first version, and about those of a screen
PAUSE = 2.0  # seconds between versions


@dataclass(frozen=True)
class Picture:
    title: str
    style: Style
    grid: Grid
    values: np.ndarray  # NaN for no data


class Preview:
    def __init__(
        self, grid: Grid, column: str, title: str, style: Style, show: Callable[[Picture], None]
    ) -> None:
        self.first, shown = grid.coarsened(FIRST), grid.coarsened(SHOWN)
        empty = np.full((shown.height, shown.width), np.nan, np.float32)
        self.picture, self.column, self.show = Picture(title, style, shown, empty), column, show
        self.due = 0.0

    def write(self, tile: Tile) -> None:
        shown, part = self.picture.grid, tile.grid
        values = np.full(part.width * part.height, np.nan)
        values[tile.cells] = tile.columns[self.column]
        column = (shown.left - part.left + (np.arange(shown.width) + 0.5) * shown.dx) // part.dx
        row = (part.top - shown.top + (np.arange(shown.height) + 0.5) * shown.dy) // part.dy
        across, down = (column >= 0) & (column < part.width), (row >= 0) & (row < part.height)
        cells = row[down, None] * part.width + column[across]
        self.picture.values[np.ix_(down, across)] = values[cells.astype(int)]
        if time.monotonic() > self.due:
            self.show(replace(self.picture, values=self.picture.values.copy()))
            self.due = time.monotonic() + PAUSE
