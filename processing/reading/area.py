"""The cells to predict: their grid, and the mask over it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingFeatureSource,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsRectangle,
)

from ...core.errors import InputError
from ..algorithm import Algorithm
from ..options import DOUBLE
from ..run import Run
from .coordinates import Crs
from .features import iterate
from .grid import Bounds, Grid, Outline
from .model import ModelInputs

DEFAULT_CELLS = 30_000
MARGIN = 0.04


def _bounds(box: QgsRectangle) -> Bounds:
    return box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()


def _round_size(bounds: Bounds) -> float:
    width, height = bounds[2] - bounds[0], bounds[3] - bounds[1]
    size = max(math.sqrt(abs(width * height) / DEFAULT_CELLS), width / 2000, height / 2000, 1e-12)
    power = 10 ** math.floor(math.log10(size))
    return min(
        (step * power for step in (1, 2, 2.5, 4, 5, 10)),
        key=lambda step: abs(math.log(step / size)),
    )


def features_in(source: QgsProcessingFeatureSource, crs: Crs, run: Run) -> list[QgsFeature]:
    return list(
        iterate(source, QgsFeatureRequest().setDestinationCrs(crs, run.context.transformContext()))
    )


class Area:
    @staticmethod
    def declare(algorithm: Algorithm) -> None:
        add = algorithm.add
        add(
            QgsProcessingParameterExtent("EXTENT", "Extent", optional=True),
            "By default, where the rasters and the mask overlap or, with neither, the samples "
            "and a small margin.",
        )
        add(
            QgsProcessingParameterNumber(
                "CELL_SIZE", "Cell size", DOUBLE, optional=True, minValue=0
            ),
            "In the units of the output's CRS, which is the finest raster's or else the "
            "samples'. By default it is that raster's cell size, or a round one that gives about "
            "30,000 cells.",
        )
        add(
            QgsProcessingParameterFeatureSource(
                "MASK", "Mask", [Qgis.ProcessingSourceType.VectorPolygon], optional=True
            ),
            "Only cells whose centre lies in these polygons are predicted.",
        )
        add(
            QgsProcessingParameterString("SCHEDULER", "Dask scheduler", optional=True),
            "The address of a Dask cluster to send the tiles to. Its workers receive the "
            "training data.",
            advanced=True,
        )

    def __init__(self, run: Run, model: ModelInputs) -> None:
        self.context, self.scheduler = (
            run.context.transformContext(),
            run.get("String", "SCHEDULER").strip(),
        )
        size, grids = run.number("CELL_SIZE") or 0, [raster.grid for raster in model.all_rasters]
        grids = [grid if grid.crs.isValid() else replace(grid, crs=model.crs) for grid in grids]
        finest = min(
            grids,
            key=lambda grid: grid.window(grid.width // 2, grid.height // 2, 1, 1).areas(
                self.context
            )[0],
            default=None,
        )
        if finest and size and finest.crs.isGeographic() and not model.crs.isGeographic():
            finest = None  # a cell size is then meant in the samples' units, not in degrees
        crs = finest.crs if finest else model.crs
        boxes, self.mask = (
            [self._moved(QgsRectangle(*grid.bounds), grid.crs, crs) for grid in grids],
            None,
        )
        if (mask := run.source("MASK")) is not None:
            polygons = [
                feature.geometry()
                for feature in features_in(mask, crs, run)
                if feature.hasGeometry()
            ]
            if not polygons:
                raise InputError(f"The mask '{mask.sourceName()}' has no polygons.")
            self.mask = Outline(QgsGeometry.collectGeometry(polygons))
            boxes.append(_bounds(self.mask.box))
        if run.given("EXTENT"):
            boxes = [_bounds(run.get("Extent", "EXTENT", crs))]
        corners = np.array(boxes or [self._around_samples(model)])
        bounds = (*corners[:, :2].max(0).tolist(), *corners[:, 2:].min(0).tolist())
        if finest and not size:
            self.grid = finest.covering(bounds)
        else:
            size = size or _round_size(bounds)
            left, top = (bounds[0], bounds[3]) if boxes else (0, 0)
            self.grid = Grid(crs, left, top, size, size, 0, 0).covering(bounds)

    def _moved(self, box: QgsRectangle, source: Crs, target: Crs) -> Bounds:
        try:
            return _bounds(
                QgsCoordinateTransform(source, target, self.context).transformBoundingBox(box)
            )
        except QgsCsException:
            return -math.inf, -math.inf, math.inf, math.inf  # a world-wide raster limits nothing

    @staticmethod
    def _around_samples(model: ModelInputs) -> Bounds:
        left, bottom, right, top = model.description.origin.extent or model.description.bounds
        margin = MARGIN * max(right - left, top - bottom)
        pole = 90 if model.crs.isGeographic() else math.inf
        return left - margin, max(bottom - margin, -pole), right + margin, min(top + margin, pole)


def check_covariates(model: ModelInputs, run: Run) -> None:
    """A grid has no fields, so whatever no raster or constant supplies is unknown."""
    description = model.description
    if absent := [name for name in model.unsupplied if name in description.origin.rasters]:
        raise InputError(
            f"The model was trained with the raster {', '.join(map(repr, absent))}. Add a raster "
            f"of that name, or give a constant ('{absent[0]}=' means unknown)."
        )
    if "time" in description.extra_names and not model.when:
        raise InputError("The model was trained with time. Give a date or time to predict for.")
    if model.unsupplied:
        run.progress.note(
            f"No raster or constant gives {', '.join(model.unsupplied)}. Treated as unknown: "
            "estimated from nearby samples, with the variance widened to match."
        )
    if "exposure" in description.extra_names:
        run.progress.note("A grid has no exposure, so the results are rates.")
