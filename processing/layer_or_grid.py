"""The base of algorithms that give their columns as fields of a layer, or as bands of a raster."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterRasterDestination,
)

from ..core.errors import InputError
from ..core.worker.messages import Request
from .algorithm import Algorithm
from .mapping import extend_features, predict_tiles
from .reading.area import Area
from .reading.model import ModelInputs, Places
from .run import Run
from .text import tr
from .writing.geotiff import GeoTiff
from .writing.loading import present
from .writing.styles import Graded


class LayerOrGrid(Algorithm):
    section = "explain"

    def request(self, run: Run) -> Request:
        raise NotImplementedError

    def shown(self, columns: list[str]) -> tuple[str, str]:
        """The column to style the output by, and its ramp."""
        raise NotImplementedError

    def show(self, run: Run, output: str, names: dict[str, str]) -> None:
        """`names` has each column's field; a raster's bands are in their order."""
        column, ramp = self.shown(list(names))
        title = f"{self.model.description.target}: {tr(self.title).lower()} ({column})"
        present(run, output, title, Graded(ramp, names[column], list(names).index(column) + 1))

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        self.add(
            QgsProcessingParameterFeatureSource(
                "INPUT", "Places", [Qgis.ProcessingSourceType.VectorAnyGeometry], optional=True
            ),
            "The features to add fields to. Leave it empty for a raster alone.",
        )
        ModelInputs.declare_covariates(self)
        Area.declare(self)
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", "As fields", optional=True),
            "The places, with the fields added.",
        )
        self.add(
            QgsProcessingParameterRasterDestination(
                "OUTPUT_RASTER", "As a raster", None, True, False
            ),
            "One named band for each of those fields, on the grid that the rasters, extent and "
            "cell size give.",
        )

    def take_inputs(self, run: Run) -> None:
        self.model, source = ModelInputs(run), run.source("INPUT")
        self.places = (
            Places(self.model, source, run.progress)
            if source is not None and run.given("OUTPUT")
            else None
        )
        self.area = Area(run, self.model) if run.given("OUTPUT_RASTER") else None
        if not (self.places or self.area):
            raise InputError(
                "Give places (INPUT) and an output layer (OUTPUT), or an output raster "
                "(OUTPUT_RASTER)."
            )

    def compute(self, run: Run) -> None:
        request = self.request(run)
        if self.places:
            self.show(run, "OUTPUT", extend_features(run, self.places, request, "OUTPUT").names)
        if self.area:
            file = GeoTiff(run, "OUTPUT_RASTER", self.area.grid)
            for tile in predict_tiles(run, self.model, self.area, request):
                file.write(tile)
            self.show(run, "OUTPUT_RASTER", {column: column for column in tile.columns})
