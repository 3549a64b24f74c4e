from __future__ import annotations

import numpy as np
from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
)

from ...core import limits
from ...core.analysis.zones import ZoneTotals
from ...core.errors import InputError
from ...core.labels import mapped_labels
from ...core.worker.messages import Request
from ..algorithm import Algorithm
from ..mapping import predict_tiles
from ..options import DOUBLE, INTEGER, add_option
from ..reading.area import Area, polygons_in
from ..reading.features import iterate
from ..reading.grid import Outline
from ..reading.model import ModelInputs
from ..run import Run
from ..text import tr
from ..writing.class_styles import Classed
from ..writing.geotiff import GeoTiff
from ..writing.loading import present
from ..writing.styles import Graded
from ..writing.vectors import ExtendedLayer

TILE = 128  # every realisation of a tile is in memory at once


class Simulate(Algorithm):
    """Draws whole maps that could be the truth: coherent in space, and in keeping with the samples.

    Over many realisations each cell has the distribution that 'Predict rasters' gives. Use them
    where errors add up over an area. For each zone it gives the mean, the total (value times square
    metres) and the area over the threshold in square metres, each with a 90% interval in the _lo
    and _hi fields. For a model of classes it gives each class's area, as area_LABEL.
    """

    title, section = "Simulate fields", "predict"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        ModelInputs.declare_covariates(self)
        Area.declare(self)
        self.add(
            QgsProcessingParameterNumber(
                "COUNT", "Realisations", INTEGER, 100, False, 1, limits.REALISATIONS
            ),
            "How many maps to draw. Intervals for zones want 100 or more.",
        )
        self.add(
            QgsProcessingParameterFeatureSource(
                "ZONES", "Zones", [Qgis.ProcessingSourceType.VectorPolygon], optional=True
            ),
            "Polygons to summarise. A cell belongs to each one that holds its centre.",
        )
        self.add(
            QgsProcessingParameterNumber("THRESHOLD", "Threshold", DOUBLE, optional=True),
            "For each zone, gives the area where the target is above this value.",
        )
        add_option(self, "seed")
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Realisations", None, True, True),
            "One band for each realisation.",
        )
        self.add(
            QgsProcessingParameterFeatureSink(
                "ZONE_STATISTICS",
                "Zone statistics",
                Qgis.ProcessingSourceType.VectorPolygon,
                None,
                True,
                False,
            ),
            "The zones, with their statistics added.",
        )

    def take_inputs(self, run: Run) -> None:
        self.model = ModelInputs(run)
        self.area, self.zones = Area(run, self.model), run.source("ZONES")
        if (self.zones is not None) != run.given("ZONE_STATISTICS"):
            raise InputError(
                "Zones (ZONES) and their output layer (ZONE_STATISTICS) go together. Give both, "
                "or neither."
            )
        if self.zones is None and not run.given("OUTPUT"):
            raise InputError(
                "Choose an output: the realisations (OUTPUT), or zones and their statistics."
            )

    def compute(self, run: Run) -> None:
        grid, count, target = self.area.grid, run.get("Int", "COUNT"), self.model.description.target
        limits.check(
            grid.width * grid.height * count,
            4 * limits.CELLS,
            "simulated values",
            "Use larger cells or fewer realisations.",
        )
        labels = self.model.description.labels
        classes = [] if "VARIANCE" in self.model.description.outputs else labels
        if classes and run.given("THRESHOLD"):
            raise InputError("A model of classes has no threshold. Clear it.")
        file = (
            GeoTiff(run, "OUTPUT", grid, block=TILE, labels=classes)
            if run.given("OUTPUT")
            else None
        )
        outlines = (
            []
            if self.zones is None
            else [Outline(zone) for zone in polygons_in(self.zones, grid.crs, run)]
        )
        totals = ZoneTotals(len(outlines), count, run.number("THRESHOLD"), labels)
        request = Request("realisations", {"count": count, "seed": run.get("Int", "SEED")})
        for tile in predict_tiles(run, self.model, self.area, request, TILE):
            if file:
                file.write(tile)
            if outlines:
                values, areas = (
                    np.column_stack(list(tile.columns.values())),
                    tile.grid.areas(self.area.context)[tile.cells],
                )
                for zone, outline in enumerate(outlines):
                    run.check_cancelled()
                    inside = outline.contains(tile.grid)[tile.cells]
                    totals.add(zone, values[inside], areas[inside])
        style = Classed(tuple(labels)) if labels else Graded("mean")
        present(run, "OUTPUT", tr("{}: realisations").format(target), style)
        if self.zones is not None:
            columns = totals.columns()
            layer = ExtendedLayer(run, "ZONE_STATISTICS", self.zones, list(columns))
            layer.add(list(iterate(self.zones)), columns)
            shown, title = "mean", tr("{}: zone means").format(target)
            if shown not in columns:
                label = mapped_labels(labels)[0]
                shown, title = f"area_{label}", tr("{}: area of {}").format(target, label)
            present(run, "ZONE_STATISTICS", title, Graded("mean", layer.names[shown]))
