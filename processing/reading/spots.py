"""A few places that stand for a whole layer, or for a whole map."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ...core.data.table import Table
from ...core.progress import Progress
from .area import Area
from .features import batches
from .model import ModelInputs, Places
from .sites import sites_at

PROBED = 40_000  # cells, enough to find a narrow mask within its box


@dataclass
class Spots:
    ids: np.ndarray
    points: np.ndarray  # in the CRS of the layer or the map
    table: Table

    def take(self, rows: np.ndarray) -> Spots:
        return Spots(self.ids[rows], self.points[rows], self.table.take(rows))


def _some(count: int, most: int) -> np.ndarray:
    """At random, since every nth cell of a grid may form stripes."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def of_layer(places: Places, most: int, progress: Progress) -> Spots:
    step = math.ceil(max(places.source.featureCount(), 1) / most)
    features = [f for batch, _ in batches(places.source, progress) for f in batch[::step]]
    table, points = places.table(features, progress.part(1, 1))
    return Spots(np.array([each.id() for each in features], dtype=np.int64), points, table)


def of_map(model: ModelInputs, area: Area, most: int, progress: Progress) -> Spots:
    """Centres of cells that the map predicts, numbered from 1."""
    fine = area.grid
    step = math.ceil(math.sqrt(fine.width * fine.height / PROBED)) | 1  # odd, to keep the centres
    across, down = (min(step, cells - 1 + cells % 2) for cells in (fine.width, fine.height))
    grid = replace(fine, dx=fine.dx * across, dy=fine.dy * down)
    grid = grid.window(0, 0, fine.width // across, fine.height // down)
    points = grid.centres()[area.cells_of(grid)]
    sites = sites_at(model, points, grid.crs, area.fills_gaps, progress)
    if not len(rows := _some(len(sites.points), most)):
        progress.note("The map has no cells: the rasters have no data there, or the mask is empty.")
    return Spots(np.arange(len(rows)) + 1, sites.points[rows], sites.table.take(rows))


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """The rows nearest the centres of clusters, which start as far apart as they can be."""
    located = np.flatnonzero(np.isfinite(points).all(1))
    if len(located) <= count:
        return located
    points = points[located]

    def middle(rows: np.ndarray) -> int:
        return int(rows[np.linalg.norm(points[rows] - points[rows].mean(0), axis=1).argmin()])

    chosen, nearest = [middle(np.arange(len(points)))], np.full(len(points), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(nearest.argmax()))
    for _ in range(8):
        cluster = np.argmin([np.linalg.norm(points - points[each], axis=1) for each in chosen], 0)
        chosen = [middle(np.flatnonzero(cluster == each)) for each in np.unique(cluster)]
    return located[np.unique(chosen)]
