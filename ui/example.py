"""What 'Try an example' does."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsMapCanvas

from ..core.data.synthetic import TARGET
from ..processing.text import tr
from ..processing.writing.styles import Graded
from .runner import Results, Step
from .state import DataChoice


def example_step(
    folder: Path, project: QgsProject, canvas: QgsMapCanvas, choose: Callable[[DataChoice], None]
) -> Step:
    def add(results: Results) -> None:
        layer = QgsVectorLayer(results["OUTPUT"], tr("Example samples"))
        Graded("mean", TARGET)(layer)
        project.addMapLayer(layer)
        around = layer.extent().buffered(600)
        canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(layer, around))
        canvas.refresh()
        choose(DataChoice(layer.id(), False, TARGET, ["x1"]))

    parameters = {"CASE": 3, "SIZE": 300, "OUTPUT": str(folder / "example.gpkg")}
    return Step("exampledata", parameters, then=add)
