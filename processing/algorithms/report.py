from __future__ import annotations

from dataclasses import replace

import numpy as np
from qgis.core import (
    Qgis,
    QgsDistanceArea,
    QgsPointXY,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFileDestination,
    QgsWkbTypes,
)

from ...core.labels import CLASS, CONFIDENCE
from ...core.report.sheet import Sheet
from ...core.worker.messages import Request
from ..algorithm import Algorithm
from ..mapping import predict_at_once
from ..reading.area import Area, polygons_in
from ..reading.coordinates import Crs, turns_towards
from ..reading.datums import transformed
from ..reading.features import iterate
from ..reading.model import ModelInputs, Places
from ..run import Run
from ..writing.class_styles import colour_of

CELLS = 30_000  # about what a map half a page wide can show
DETAIL = 2000  # outlines are simplified to this share of the map, which is under a printed dot
DRAWN = ("pred_mean", "pred_sd", CLASS, CONFIDENCE)
REQUEST = Request("predictions")


def _drawn(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: columns[name] for name in DRAWN if name in columns}


class Report(Algorithm):
    """Writes a saved model's report: one self-contained page, to send or to print.

    It has maps of the prediction and of its uncertainty, a summary of the data, the method, the
    held-out scores and what the model relies on. Nothing is trained. The maps are of the places, or
    else of the area that 'Predict rasters' would map, in the CRS of the samples' layer.
    """

    title, section = "Report", "explain"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        self.add(
            QgsProcessingParameterFeatureSource(
                "INPUT", "Places", [Qgis.ProcessingSourceType.VectorAnyGeometry], optional=True
            ),
            "Features to map, such as counties or houses. Leave it empty to map cells.",
        )
        ModelInputs.declare_covariates(self)
        Area.declare(self)
        self.removeParameter("SCHEDULER")  # a page's maps need no cluster
        self.add(
            QgsProcessingParameterFileDestination("REPORT", "Report", "HTML files (*.html)"),
            "The page. Its maps show where the samples are.",
        )

    def take_inputs(self, run: Run) -> None:
        self.model, source = ModelInputs(run), run.source("INPUT")
        self.places = None if source is None else Places(self.model, source, run.progress)
        self.area = None if self.places else Area(run, self.model)

    def compute(self, run: Run) -> None:
        model, description = self.model, self.model.description
        run.results["REPORT"] = run.get("FileOutput", "REPORT")
        page, whole = run.staged(run.results["REPORT"]), run.progress
        coords = model.ask(run, "some_samples", whole.part(0, 0), most=description.rows)
        samples = model.frame.out_of(coords, model.crs)
        self.middle = float(samples[0, 0]) if model.crs.isGeographic() else None
        samples = self._moved(run, samples, model.crs)
        sheet = Sheet(
            model.crs.userFriendlyIdentifier() if model.crs.isValid() else "",
            model.crs.isGeographic(),
            self._metres_per_unit(run, samples),
            samples,
            [colour_of(number).name() for number in range(len(description.labels))],
        )
        run.progress = whole.part(0, 0.6)
        if self.places:
            self._map_features(run, self.places, sheet)
        elif model.time_field and not model.when:
            sheet.caption = "There are no maps, because no date or time was given to predict for."
            run.progress.note(sheet.caption)
        elif self.area:
            self._map_cells(run, self.area, sheet)
        if model.when:
            sheet.caption += f" They are for {model.when}."
        if given := [f"{name} = {value}" for name, value in model.constants.items() if value]:
            sheet.caption += f" Everywhere, {', '.join(given)}."
        if unknown := [name for name, value in model.constants.items() if not value]:
            sheet.caption += f" Not known there, and so estimated: {', '.join(unknown)}."
        model.ask(run, "report", whole.part(0.6, 1, "Writing the report"), page=page, sheet=sheet)

    def _moved(self, run: Run, points: np.ndarray, crs: Crs) -> np.ndarray:
        """Into the samples' CRS, and onto their side of 180°."""
        points = transformed(points, crs, self.model.crs, run.context.transformContext()).copy()
        if self.middle is not None:
            points[:, 0] += turns_towards(points[:, 0], self.middle)
        return points

    def _metres_per_unit(self, run: Run, samples: np.ndarray) -> float:
        """On the ground: a metre of Web Mercator is not one."""
        crs, (x, y) = self.model.crs, (samples.min(0) + samples.max(0)) / 2
        if not crs.isValid():
            return 0
        measure, step = QgsDistanceArea(), float(np.ptp(samples, axis=0).max()) / 100
        measure.setSourceCrs(crs, run.context.transformContext())
        measure.setEllipsoid(crs.ellipsoidAcronym())
        length = measure.measureLine(QgsPointXY(x, y), QgsPointXY(x + step, y))
        return measure.convertLengthMeasurement(length, Qgis.DistanceUnit.Meters) / step

    def _map_cells(self, run: Run, area: Area, sheet: Sheet) -> None:
        model, grid = self.model, area.grid.coarsened(CELLS)
        model.constants |= dict.fromkeys(model.unsupplied, "")
        tile = predict_at_once(run, model, area, REQUEST, grid, run.progress)
        for name, values in _drawn(tile.columns).items():
            sheet.columns[name] = np.full(grid.width * grid.height, np.nan)
            sheet.columns[name][tile.cells] = values
        around = replace(grid, left=grid.left - grid.dx / 2, top=grid.top + grid.dy / 2)
        corners = around.window(0, 0, grid.width + 1, grid.height + 1).centres()
        sheet.corners = self._moved(run, corners, grid.crs).reshape(grid.height + 1, -1, 2)
        sheet.caption = "Dots are the samples."

    def _map_features(self, run: Run, places: Places, sheet: Sheet) -> None:
        source, features = places.source, list(iterate(places.source))
        table, points = places.table(features, run.progress.part(0, 0.1))
        request = replace(REQUEST, device=self.model.device, places=len(features))
        part = run.progress.part(0.1, 1)
        (columns,) = self.model.ask(run, "columns", part, tables=[table], request=request)
        sheet.columns = _drawn(columns)
        sheet.caption = f"The maps show the {len(features):,} features of {source.sourceName()}."
        if QgsWkbTypes.geometryType(source.wkbType()) != Qgis.GeometryType.Polygon:
            sheet.points = self._moved(run, points, places.crs)
            return
        tolerance, rings = float(np.ptp(sheet.samples, axis=0).max()) / DETAIL, []
        for shape in polygons_in(source, self.model.crs, run, self.middle):
            simple = shape.simplify(tolerance).forceRHR()  # so that a hole is drawn as one
            simple.convertToMultiType()
            parts = [] if simple.isEmpty() else simple.asMultiPolygon()
            rings.append([[(p.x(), p.y()) for p in ring] for part in parts for ring in part])
        sheet.rings = [[len(ring) for ring in own] for own in rings]
        sheet.vertices = np.array([p for own in rings for ring in own for p in ring])
