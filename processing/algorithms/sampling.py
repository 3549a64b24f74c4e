from __future__ import annotations

import numpy as np
from qgis.core import (
    Qgis,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
)

from ...core import limits
from ...core.analysis.sampling_plan import SamplingPlan
from ..algorithm import Algorithm
from ..options import DOUBLE, INTEGER
from ..reading.area import Area, check_covariates
from ..reading.model import ModelInputs, Places
from ..reading.sites import Sites, candidates_in_mask, some_cells
from ..run import Run
from ..text import tr
from ..writing.evaluation import stage_report
from ..writing.loading import present
from ..writing.plan_styles import Ranked
from ..writing.vectors import NUMBER, WHOLE, ExtendedLayer, Sink, cells, make_fields

AREA = ("MASK", "EXTENT", "RASTERS", "CELL_SIZE", "CELL_METRES")
RESULTS = {
    "ERROR_BEFORE": "The map's expected error now",
    "ERROR_AFTER": "The map's expected error with the new samples",
}


def layer_title(target: str) -> str:
    return tr("{}: next samples").format(target)


class Sampling(Algorithm):
    """Ranks the places where new samples would cut the map's error most.

    With a threshold, they are those that best settle where the target is above it. They lie in the
    area that 'Predict rasters' would map, or are chosen from a layer of candidates.

    Each place has its rank, the present prediction, and exp_error: the map's expected error once it
    and all before it are measured. That is the RMSE; with a threshold, the share of the map on the
    wrong side of it; and for classes, the Brier score.
    """

    title, section = "Where to sample next", "plan"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        self.add(
            QgsProcessingParameterNumber(
                "COUNT", "New samples", INTEGER, 20, False, 1, limits.NEW_SAMPLES
            ),
            "How many places to choose. They are best as a set; the first ones are the most "
            "useful of it.",
        )
        self.add(
            QgsProcessingParameterNumber("THRESHOLD", "Threshold", DOUBLE, optional=True),
            "Chooses the places that best settle where the target is above this value.",
        )
        self.add(
            QgsProcessingParameterFeatureSource(
                "CANDIDATES",
                "Candidates",
                [Qgis.ProcessingSourceType.VectorAnyGeometry],
                optional=True,
            ),
            "The only places that can be sampled. Their fields supply covariates. Without a mask, "
            "an extent, a cell size or rasters, they are also the map whose error is cut.",
        )
        ModelInputs.declare_covariates(self)
        Area.declare(self)
        self.removeParameter("SCHEDULER")
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", "Next samples"),
            "Points, or the chosen candidates, in the order of their rank.",
        )
        self.add(
            QgsProcessingParameterFileDestination(
                "REPORT", "Plot of the expected error", "HTML files (*.html)", None, True, True
            ),
            "A page that plots the map's expected error against the number of new samples.",
        )
        for name, label in RESULTS.items():
            self.addOutput(QgsProcessingOutputNumber(name, tr(label)))
        self.addOutput(QgsProcessingOutputString("SUMMARY", tr("Both, in a sentence")))

    def take_inputs(self, run: Run) -> None:
        self.model, source = ModelInputs(run), run.source("CANDIDATES")
        self.places = None if source is None else Places(self.model, source, run.progress)
        has_area = source is None or any(map(run.given, AREA))
        self.area = Area(run, self.model) if has_area else None

    def compute(self, run: Run) -> None:
        tables, reading = [], run.progress.part(0, 0.1, "Reading the places")
        if self.area:
            check_covariates(self.model, run)
            sites = some_cells(run, self.model, self.area, reading)
            tables.append(sites.table)
        if self.places:
            features = candidates_in_mask(run, self.places)
            tables.append(self.places.table(features, reading)[0])
        plan: SamplingPlan
        plan, columns = self.model.ask(
            run,
            "sampling",
            run.progress.part(0.1, 1, "Choosing the places"),
            tables=tables,
            strict=self.area.strict(self.model) if self.area else [],
            count=run.get("Int", "COUNT"),
            threshold=run.number("THRESHOLD"),
            device=self.model.device,
            report=stage_report(run),
        )
        columns = {"rank": np.arange(len(plan.rows)) + 1, "exp_error": plan.expected[1:]} | columns
        if self.places:
            layer = ExtendedLayer(run, "OUTPUT", self.places.source, list(columns))
            layer.add([features[row] for row in plan.rows], columns)
            rank = layer.names["rank"]
        else:
            _write_points(run, sites, plan.rows, columns)
            rank = "rank"
        run.feedback.pushInfo(plan.summary)
        run.results |= dict(zip(RESULTS, plan.expected[[0, -1]].tolist(), strict=True))
        run.results["SUMMARY"] = plan.summary
        present(run, "OUTPUT", layer_title(self.model.description.target), Ranked(rank))


def _write_points(run: Run, sites: Sites, rows: np.ndarray, columns: dict[str, np.ndarray]) -> None:
    fields = make_fields(dict.fromkeys(columns, NUMBER) | {"rank": WHOLE})
    Sink(run, "OUTPUT", fields, Qgis.WkbType.Point, sites.crs).add_rows(
        zip(*(cells(values, name == "rank") for name, values in columns.items()), strict=True),
        (QgsGeometry.fromPointXY(QgsPointXY(x, y)) for x, y in sites.points[rows].tolist()),
    )
