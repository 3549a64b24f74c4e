from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from qgis.core import (
    Qgis,
    QgsGeometry,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
)

from ...core import limits
from ...core.analysis.zones import ZoneTotals
from ...core.data.columns import are_gaps
from ...core.errors import InputError
from ...core.naming import fresh_names, whole_names
from ...core.progress import Progress
from ...core.worker.messages import Request
from ..algorithm import Algorithm
from ..options import DOUBLE, INTEGER
from ..reading.area import Area, check_covariates
from ..reading.coordinates import Crs
from ..reading.model import MODEL_FILTER, ModelInputs
from ..reading.rasters import Raster, as_raster, sample_all
from ..run import Run
from ..text import tr
from ..writing.destinations import Destination
from ..writing.loading import present
from ..writing.outlines import zone_polygons
from ..writing.plan_styles import zoned
from ..writing.vectors import NUMBER, WHOLE, Sink, cells, make_fields

HECTARE = 10_000
MOST_CELLS = 250_000  # five hundred across: finer borders could not be followed on the ground
SIMULATED = 1500  # cells of a zone, over which the noise of single cells has averaged out
REALISATIONS = 400  # they give an interval's width to about 4%
MARGINS = 1.01, 1.1, 1.3, 2, 4  # on the smallest area, since smoothing a border can shrink a zone


def layer_title(target: str) -> str:
    return tr("{}: management zones").format(target)


class Zones(Algorithm):
    """Divides an area into a few contiguous zones that are alike inside, as clean polygons.

    The zones follow one or more maps, which all count alike, or else a model's predicted mean.
    They are numbered from the lowest mean of the first map.

    Each has its hectares and, for each map, mean_NAME; nine in ten of its cells lie between p5_NAME
    and p95_NAME. With a model it also has that target's mean, and in mean_lo and mean_hi the 90%
    interval of the zone's true mean, from simulated fields.
    """

    title, section = "Management zones", "plan"

    def declare(self) -> None:
        self.add(
            QgsProcessingParameterMultipleLayers(
                "MAPS", "Maps", Qgis.ProcessingSourceType.Raster, optional=True
            ),
            "Rasters of quantities, such as predicted means. Each band is a map.",
        )
        self.add(
            QgsProcessingParameterFile("MODEL", "Model", optional=True, fileFilter=MODEL_FILTER),
            "Gives each zone's mean an interval. Without maps, its predicted mean is the map.",
        )
        self.add(
            QgsProcessingParameterNumber("COUNT", "Zones", INTEGER, 4, False, 2, limits.ZONES),
            "How many zones to make. There are fewer if no more fit above the smallest area.",
        )
        self.add(
            QgsProcessingParameterNumber(
                "MIN_AREA", "Smallest area in hectares", DOUBLE, optional=True, minValue=0
            ),
            "No zone, nor part of one, is smaller. By default, a tenth of an average zone. "
            "Without a CRS, a map unit counts as a metre.",
        )
        self.add(
            QgsProcessingParameterBoolean("CONTIGUOUS", "Each zone is one piece", True),
            "If not, alike patches that lie apart can be one zone, as for rates of application.",
        )
        ModelInputs.declare_covariates(self)
        Area.declare(self)
        self.removeParameter("SCHEDULER")
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT", "Management zones", Qgis.ProcessingSourceType.VectorPolygon
            ),
            "One feature for each zone, with no gaps or overlaps between them.",
        )
        self.addOutput(
            QgsProcessingOutputNumber("EXPLAINED", tr("Share of the maps' variance explained"))
        )

    def take_inputs(self, run: Run) -> None:
        self.model = ModelInputs(run) if run.given("MODEL") else None
        usual = self.model.crs if self.model else Crs()
        self.maps = [
            Raster(as_raster(layer, run), layer.name(), usual, run) for layer in run.layers("MAPS")
        ]
        if not (self.maps or self.model):
            raise InputError("Give the maps to divide (MAPS), or a model (MODEL).")
        if self.model and "MEAN" not in self.model.description.outputs:
            raise InputError(
                "A model of classes has no mean. Clear it, and give its probabilities as maps."
            )
        for each in self.maps:
            if each.classes:
                raise InputError(f"'{each.name}' holds classes. Zones need maps of quantities.")
        names = [name for each in self.maps for name in each.bands]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two maps are named '{repeated[0]}'. Rename a layer.")
        self.area = Area(run, self.model, [each.grid for each in self.maps])

    def compute(self, run: Run) -> None:
        in_mask, progress = self._coarsened(run), run.progress.part(0, 0.1, "Reading the maps")
        grid = self.area.grid
        points = grid.centres()[in_mask.ravel()]
        maps = sample_all(self.maps, points, grid.crs, np.zeros(0), progress)
        areas = grid.areas(self.area.context).reshape(in_mask.shape) / HECTARE
        if self.model:
            check_covariates(self.model, run)

            progress = run.progress.part(0.1, 0.4, "Predicting")
            mean = self._ask(run, points, Request("predictions"), progress)["pred_mean"]
            maps = maps or {self.model.description.target: mean}
        stack = np.full((len(maps), *in_mask.shape), np.nan)
        stack[:, in_mask] = list(maps.values())
        zones, shapes = self._divided(run, stack, areas, in_mask)
        columns = {
            "zone": np.arange(len(shapes)) + 1,
            "hectares": np.array([self._hectares(each) for each in shapes]),
        }
        if self.model:
            columns |= self._intervals(run, points, zones["labels"][in_mask], mean, areas[in_mask])
        for number, name in enumerate(maps):
            for prefix, key in (("mean", "means"), ("p5", "low"), ("p95", "high")):
                columns[f"{prefix}_{name}"] = zones[key][:, number]
        _write(run, columns, shapes, grid.crs)
        run.results["EXPLAINED"] = explained = zones["explained"]
        run.feedback.pushInfo(f"{len(shapes)} zones explain {explained:.0%} of the maps' variance.")
        subject = self.model.description.target if self.model else next(iter(maps))
        present(run, "OUTPUT", layer_title(subject), zoned)

    def _coarsened(self, run: Run) -> np.ndarray:
        """Takes larger cells if there are too many. Gives the cells in the mask."""
        grid = self.area.grid
        if (step := math.ceil(math.sqrt(grid.width * grid.height / MOST_CELLS))) > 1:
            grid = replace(grid, dx=step * grid.dx, dy=step * grid.dy).covering(grid.bounds)
            run.feedback.pushInfo(f"The zones are drawn on cells of {grid.dx:g}.")
        self.area.grid, inside = grid, np.zeros((grid.height, grid.width), dtype=bool)
        inside.flat[self.area.cells_of(grid)] = True
        return inside

    def _ask(
        self, run: Run, points: np.ndarray, request: Request, progress: Progress
    ) -> dict[str, np.ndarray]:
        """NaN where a raster has no data, unless gaps are filled."""
        model, crs = cast(ModelInputs, self.model), self.area.grid.crs
        sampled = model.sample(points, crs, progress.part(0, 0))
        table = model.table(points, crs, sampled)
        for values in () if self.area.fills_gaps else sampled.values():
            table.coords = np.where(are_gaps(values)[:, None], np.nan, table.coords)
        request = replace(
            request, strict=self.area.strict(model), device=model.device, places=len(points)
        )
        return model.ask(run, "columns", progress, tables=[table], request=request)[0]

    def _hectares(self, shape: QgsGeometry) -> float:
        return self.area.grid.measured([shape], self.area.context)[0] / HECTARE

    def _divided(
        self, run: Run, stack: np.ndarray, areas: np.ndarray, in_mask: np.ndarray
    ) -> tuple[dict[str, Any], list[QgsGeometry]]:
        smallest, outline = run.number("MIN_AREA"), self.area.outline
        if outline is not None:
            outline = QgsGeometry.unaryUnion(
                [e.makeValid() for e in outline.asGeometryCollection()]
            )
        for margin in MARGINS:
            zones = run.call(
                "zones",
                run.progress.part(0.4, 0.7, "Drawing the zones"),
                maps=stack,
                count=run.get("Int", "COUNT"),
                min_area=smallest and smallest * margin,
                cell_area=areas,
                contiguous=run.get("Boolean", "CONTIGUOUS"),
            )
            parts = zone_polygons(zones["labels"], self.area.grid, in_mask, outline)
            sizes = [self._hectares(part) for zone in parts for part in zone]
            if min(sizes) >= (smallest or 0):
                return zones, [QgsGeometry.collectGeometry(zone) for zone in parts]
        raise InputError("The cells are too large to keep to the smallest area. Use smaller ones.")

    def _intervals(
        self, run: Run, points: np.ndarray, zone: np.ndarray, mean: np.ndarray, areas: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The predicted mean of each zone, and how far the simulated ones lie from theirs."""
        rng, totals = np.random.default_rng(0), ZoneTotals(zone.max(), REALISATIONS, None)
        request = Request("realisations", {"count": REALISATIONS, "seed": 0})
        centre = np.full(zone.max(), np.nan)
        progress = run.progress.part(0.7, 1, "Simulating the zones' means")
        for number, part in enumerate(progress.split(zone.max())):
            if len(own := np.flatnonzero((zone == number + 1) & np.isfinite(mean))):
                centre[number] = np.average(mean[own], weights=areas[own])
                some = rng.permutation(own)[:SIMULATED]
                drawn = self._ask(run, points[some], request, part)
                totals.add(number, np.column_stack(list(drawn.values())), areas[some])
        drawn = totals.columns()
        return {
            name: drawn[name] - drawn["mean"] + centre for name in ("mean", "mean_lo", "mean_hi")
        }


def _write(run: Run, columns: dict[str, np.ndarray], shapes: list[QgsGeometry], crs: Crs) -> None:
    is_shapefile = Path(Destination.of(run, "OUTPUT").file).suffix.lower() == ".shp"
    names = (fresh_names if is_shapefile else whole_names)(list(columns), [])
    fields = make_fields(dict.fromkeys(names.values(), NUMBER) | {"zone": WHOLE})
    Sink(run, "OUTPUT", fields, Qgis.WkbType.MultiPolygon, crs).add_rows(
        zip(*(cells(values, name == "zone") for name, values in columns.items()), strict=True),
        shapes,
    )
