"""The cells to predict: their grid, and the mask over it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np
from qgis.core import (
    Qgis,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingFeatureSource,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsRectangle,
    QgsUnitTypes,
)

from ...core.data.map_area import Bounds, around_samples
from ...core.errors import InputError
from ..algorithm import Algorithm
from ..options import DOUBLE
from ..run import Run
from .coordinates import Crs, turns_towards, unwrapped
from .datums import transformed
from .features import iterate
from .grid import Grid, Outline
from .model import ModelInputs

DEFAULT_CELLS = 30_000

EVERYWHERE = (-math.inf, -math.inf, math.inf, math.inf)
_SIDE_POINTS = 21  # a box's sides bend in another CRS
_ROUND_THE_WORLD = 359  # degrees; a global raster may lack its last column
_LEAST_COSINE = 0.01  # so that a cell at a pole is not endlessly wide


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


def polygons_in(
    source: QgsProcessingFeatureSource, crs: Crs, run: Run, middle: float | None = None
) -> list[QgsGeometry]:
    """One for each feature. Each part moves by whole turns towards the longitude `middle`."""
    shapes = []
    for geometry in (feature.geometry() for feature in iterate(source)):
        geometry.convertToStraightSegment()
        geometry.convertToMultiType()
        parts = [] if geometry.isEmpty() else geometry.asMultiPolygon()
        shapes.append([part for part in parts if part])
    rings = [ring for shape in shapes for part in shape for ring in part]
    points = np.array([(p.x(), p.y()) for ring in rings for p in ring]).reshape(-1, 2)
    points = transformed(points, source.sourceCrs(), crs, run.context.transformContext())
    moved = iter(np.split(points, np.cumsum([len(ring) for ring in rings])))

    def next_part(count: int) -> list[list[QgsPointXY]]:
        part = [ring[np.isfinite(ring).all(1)] for ring in islice(moved, count)]
        if middle is not None and len(part[0]):
            centre = (part[0][:, 0].min() + part[0][:, 0].max()) / 2
            part = [ring + (turns_towards(centre, middle), 0) for ring in part]
        return [[QgsPointXY(x, y) for x, y in ring.tolist()] for ring in part if len(ring)]

    return [
        QgsGeometry.fromMultiPolygonXY([next_part(len(part)) for part in shape]) for shape in shapes
    ]


def _is_global(grid: Grid) -> bool:
    return grid.crs.isGeographic() and grid.width * grid.dx > _ROUND_THE_WORLD


def _middle(bounds: Bounds) -> float:
    return (bounds[0] + bounds[2]) / 2


def _turned(bounds: Bounds, middle: float) -> Bounds:
    turn = float(turns_towards(_middle(bounds), middle)) if np.isfinite(bounds).all() else 0
    return bounds[0] + turn, bounds[1], bounds[2] + turn, bounds[3]


def _cell_of(metres: float, crs: Crs, bounds: Bounds) -> tuple[float, float]:
    """Its width and height in the CRS's units."""
    if not crs.isValid():
        return metres, metres
    height = metres * QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, crs.mapUnits())
    latitude = math.radians((bounds[1] + bounds[3]) / 2) if crs.isGeographic() else 0
    return height / max(math.cos(latitude), _LEAST_COSINE), height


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
            QgsProcessingParameterBoolean("FILL_GAPS", "Fill gaps in the rasters", False),
            "Also predicts the cells where a raster has no data. Its value there is treated as "
            "unknown, and the variance widens to match.",
        )
        add(
            QgsProcessingParameterNumber(
                "CELL_METRES", "Cell size in metres", DOUBLE, optional=True, minValue=0
            ),
            "In place of the cell size, whatever the units of the CRS. In longitude and latitude "
            "it holds at the middle of the map.",
            advanced=True,
        )
        add(
            QgsProcessingParameterString("SCHEDULER", "Dask scheduler", optional=True),
            "The address of a Dask cluster to send the tiles to. Its workers receive the "
            "training data.",
            advanced=True,
        )

    def __init__(self, run: Run, model: ModelInputs | None, maps: Sequence[Grid] = ()) -> None:
        """The grids of `maps` take the place of the covariates'. Give them, or a model."""
        self.context, self.scheduler = (
            run.context.transformContext(),
            run.get("String", "SCHEDULER").strip(),
        )
        self.fills_gaps = run.get("Boolean", "FILL_GAPS")
        size, metres = run.number("CELL_SIZE") or 0, run.number("CELL_METRES") or 0
        if size and metres:
            raise InputError("Give the cell size in the CRS's units or in metres, but not both.")
        grids = list(maps) or [raster.grid for raster in (model.all_rasters if model else ())]
        usual = model.crs if model else grids[0].crs
        finest = min(grids, key=lambda grid: grid.cell_area(self.context), default=None)
        if finest and (size or metres) and finest.crs.isGeographic() and not usual.isGeographic():
            finest = None  # a cell size is then meant in the samples' units, not in degrees
        crs = finest.crs if finest else usual
        boxes = self._limits(run, grids, crs)
        corners = np.array(boxes)
        if model and not boxes:
            samples = model.description.origin.extent or model.description.bounds
            corners = np.array([around_samples(samples, usual.isGeographic())])
        bounds = (*corners[:, :2].max(0).tolist(), *corners[:, 2:].min(0).tolist())
        if finest and not (size or metres):
            self.grid = finest.covering(bounds)
        else:
            cell = _cell_of(metres, crs, bounds) if metres else (size or _round_size(bounds),) * 2
            left, top = (bounds[0], bounds[3]) if boxes else (0, 0)
            self.grid = Grid(crs, left, top, cell[0], cell[1], 0, 0).covering(bounds)

    def strict(self, model: ModelInputs) -> list[str]:
        """The covariates whose undeclared no-data values leave a cell empty."""
        numeric = [name for name in model.bands if name not in model.class_names]
        return [] if self.fills_gaps else numeric

    def cells_of(self, part: Grid) -> np.ndarray:
        """The numbers of those of its cells that lie in the mask, and on Earth."""
        inside = self.mask.contains(part) if self.mask else np.ones(part.width * part.height, bool)
        pole = 90 if part.crs.isGeographic() else np.inf
        return np.flatnonzero(inside & (np.abs(part.centres()[:, 1]) <= pole))

    def _limits(self, run: Run, grids: list[Grid], crs: Crs) -> list[Bounds]:
        """The boxes whose overlap is mapped. Also reads the mask."""
        wraps, worlds = crs.isGeographic(), [grid for grid in grids if _is_global(grid)]
        boxes = [self._moved(grid.bounds, grid.crs, crs) for grid in grids if not _is_global(grid)]
        middle = next((_middle(box) for box in boxes if wraps and box != EVERYWHERE), None)
        if middle is not None:
            boxes = [_turned(box, middle) for box in boxes]
        self.mask = self.outline = None
        if (mask := run.source("MASK")) is not None:
            polygons = [each for each in polygons_in(mask, crs, run, middle) if not each.isEmpty()]
            if not polygons:
                raise InputError(f"The mask '{mask.sourceName()}' has no polygons.")
            self.outline = QgsGeometry.collectGeometry(polygons)
            self.mask = Outline(self.outline)
            boxes.append(_bounds(self.mask.box))
        if run.given("EXTENT"):
            extent = _bounds(run.get("Extent", "EXTENT"))
            return [self._moved(extent, run.get("ExtentCrs", "EXTENT"), crs)]
        if wraps and worlds:  # a raster that goes round the world limits only the latitude
            boxes = boxes or [worlds[0].bounds]
            boxes += [(-math.inf, each.bounds[1], math.inf, each.top) for each in worlds]
        return boxes

    def _moved(self, box: Bounds, source: Crs, target: Crs) -> Bounds:
        """A box too large for the target CRS limits nothing."""
        if source == target or not (source.isValid() and target.isValid()):
            return box
        x, y = np.linspace(box[:2], box[2:], _SIDE_POINTS).T
        lattice = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
        points = transformed(lattice, source, target, self.context)
        if np.isnan(points).any():
            return EVERYWHERE
        if target.isGeographic():
            points[:, 0] = unwrapped(points[:, 0])
        return (*points.min(0).tolist(), *points.max(0).tolist())


def check_covariates(model: ModelInputs, run: Run) -> None:
    """A grid has no fields, so whatever no raster or constant supplies is unknown."""
    description = model.description
    if absent := [name for name in model.unsupplied if name in description.origin.rasters]:
        raise InputError(
            f"The model was trained with the raster {', '.join(map(repr, absent))}. Add a raster "
            f"of that name, or give a constant ('{absent[0]}=' means unknown)."
        )
    model.require_vectors(model.unsupplied)
    if "time" in description.extra_names and not model.when:
        raise InputError("The model was trained with time. Give a date or time to predict for.")
    if model.unsupplied:
        run.progress.note(
            f"No raster or constant gives {', '.join(model.unsupplied)}. Treated as unknown: "
            "estimated from nearby samples, with the variance widened to match."
        )
    if "exposure" in description.extra_names:
        run.progress.note("A grid has no exposure, so the results are rates.")
