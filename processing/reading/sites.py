"""Places that stand for a map, or that could be sampled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import QgsFeature, QgsGeometry, QgsPoint

from ...core import limits
from ...core.data.columns import are_gaps
from ...core.data.table import Table
from ...core.errors import InputError
from ...core.progress import Progress
from ..run import Run
from .area import Area, polygons_in
from .coordinates import Crs
from .features import iterate, points_of
from .model import ModelInputs, Places

READ = 60_000  # cells: enough are left where the rasters fill only a tenth of their box
TILE = 1024


@dataclass
class Sites:
    table: Table
    points: np.ndarray
    crs: Crs


def sites_at(
    model: ModelInputs, points: np.ndarray, crs: Crs, with_gaps: bool, progress: Progress
) -> Sites:
    """Unless `with_gaps`, only the points where every raster has data."""
    sampled = model.sample(points, crs, progress)
    kept = np.all([np.ones(len(points)), *(with_gaps | ~are_gaps(v) for v in sampled.values())], 0)
    given = {name: values[kept] for name, values in sampled.items()}
    return Sites(model.table(points[kept], crs, given), points[kept], crs)


def some_cells(run: Run, model: ModelInputs, area: Area, progress: Progress) -> Sites:
    """The centres of the area's cells, or of a random part of a large one."""
    parts = [part for _, _, part in area.grid.tiles(TILE)]
    rng, points, lots = np.random.default_rng(0), np.zeros((0, 2)), np.zeros(0)
    for part in parts:
        run.check_cancelled()
        cells = area.cells_of(part)
        points, lots = (
            np.vstack([points, part.centres()[cells]]),
            np.r_[lots, rng.random(len(cells))],
        )
        if len(lots) > READ:
            drawn = np.argpartition(lots, READ)[:READ]
            points, lots = points[drawn], lots[drawn]
    sites = sites_at(model, points, area.grid.crs, area.fills_gaps, progress)
    if not len(sites.points):
        raise InputError(
            "The area has no cell to predict: the rasters have no data there, or the mask covers "
            "no cell's centre. Check that they overlap, or use smaller cells."
        )
    return sites


def candidates_in_mask(run: Run, places: Places) -> list[QgsFeature]:
    source, mask = places.source, run.source("MASK")
    limits.check(source.featureCount(), limits.CANDIDATES, "candidates", "Select fewer.")
    features = [each for each in iterate(source) if not each.geometry().isEmpty()]
    if mask is not None and features:
        polygons = [each.makeValid() for each in polygons_in(mask, places.crs, run)]
        outline = QgsGeometry.unaryUnion(polygons)
        engine = QgsGeometry.createGeometryEngine(outline.constGet())
        engine.prepareGeometry()
        inside = [engine.intersects(QgsPoint(x, y)) for x, y in points_of(features).tolist()]
        if outside := inside.count(False):
            run.progress.note(f"{outside:,} of {len(inside):,} candidates lie outside the mask.")
        features = [each for each, kept in zip(features, inside, strict=True) if kept]
    if not features:
        raise InputError(
            f"'{source.sourceName()}' has no candidate with a location"
            f"{'' if mask is None else ' inside the mask'}."
        )
    return features
