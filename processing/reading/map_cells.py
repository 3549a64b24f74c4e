"""A few cells that stand for a map, before there is a model to draw it."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsGeometry, QgsProcessingFeatureSource

from ...core.data.columns import are_gaps, as_numbers, with_dates
from ...core.data.map_area import PLACES, around_samples, spread_over
from ...core.data.table import Table
from ...core.errors import InputError
from ...core.progress import SILENT
from ...core.storage.description import Origin
from ..run import Run
from .area import polygons_in
from .bands import named_classes
from .coordinates import Crs, Frame
from .grid import Grid, Outline
from .rasters import sample_all
from .training import TrainingInputs

TRIED = 10 * PLACES  # a mask or a raster's data may fill little of its box
MASK_CELLS = 300  # along each side


def _in_model(run: Run, points: np.ndarray, crs: Crs, origin: Origin) -> np.ndarray:
    if crs.isGeographic():  # a global raster's outer cells may reach past a pole, or 360°
        points = np.column_stack([np.fmod(points[:, 0], 360), points[:, 1].clip(-90, 90)])
    working = Crs.fromWkt(origin.model_crs)
    return Frame(working, origin.metres_per_unit, run.context.transformContext()).into(points, crs)


def _some(table: Table, usable: np.ndarray) -> Table:
    rows = np.flatnonzero(usable & np.isfinite(table.coords).all(1))
    return table.take(np.sort(np.random.default_rng(0).permutation(rows)[:PLACES]))


def default_cells(run: Run, inputs: TrainingInputs, samples: Table, origin: Origin) -> Table:
    """Where the rasters overlap or, with none, the samples and a margin; at the latest time."""
    crs, context, latest = Crs.fromWkt(origin.crs), run.context.transformContext(), 0.0
    if rasters := inputs.rasters:
        grids = (each.grid for each in rasters)
        grid = min(grids, key=lambda each: each.cell_area(context) * each.width * each.height)
        crs, points = grid.crs, spread_over(grid.bounds, TRIED)
    else:
        points = spread_over(around_samples(origin.extent or [0] * 4, crs.isGeographic()))
    if any(raster.follows_time for raster in rasters):
        latest = np.nanmax(with_dates(as_numbers(inputs.extras["time"], samples.extras["time"])))
    sampled = sample_all(rasters, points, crs, np.full(len(points), latest), SILENT)
    sampled |= inputs.vectors.sample(points, crs, SILENT)
    usable = np.ones(len(points), dtype=bool)
    for cells in sampled.values():
        usable &= ~are_gaps(cells)
    for name, classes in origin.class_names.items():
        sampled[name] = named_classes(sampled[name], classes)
    return _some(Table(_in_model(run, points, crs, origin), sampled), usable)


def cells_inside(run: Run, area: QgsProcessingFeatureSource, origin: Origin) -> Table:
    crs = Crs.fromWkt(origin.crs)
    shapes = [each for each in polygons_in(area, crs, run) if not each.isEmpty()]
    if not shapes:
        raise InputError(f"The map area '{area.sourceName()}' has no polygons.")
    outline = Outline(QgsGeometry.collectGeometry(shapes))
    box = outline.box
    sides = box.width() / MASK_CELLS, box.height() / MASK_CELLS
    grid = Grid(crs, box.xMinimum(), box.yMaximum(), *sides, MASK_CELLS, MASK_CELLS)
    return _some(Table(_in_model(run, grid.centres(), crs, origin)), outline.contains(grid))
