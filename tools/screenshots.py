"""Usage: python -m deep_gnnwr.tools.screenshots FOLDER. Takes the docs' pictures in the real
desktop.

It needs the demo's files. QGIS runs the `scene_` functions below.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

from qgis.core import QgsApplication, QgsMarkerSymbol, QgsVectorLayer
from qgis.PyQt.QtGui import QFont, QImage, QPainter
from qgis.PyQt.QtWidgets import QDockWidget

from deep_gnnwr.processing.text import ROOT
from deep_gnnwr.tools.desktop import Desktop, launch


def _image(name: str) -> Path:
    return Path(os.environ["IMAGES"], f"{name}.png")


def _tabs(desktop: Desktop, name: str, panels: list[object]) -> None:
    dock = desktop.dock
    sheet = QImage(len(panels) * (dock.width() + 8) - 8, dock.height(), QImage.Format.Format_RGB32)
    sheet.fill(0xFFFFFF)
    for number, panel in enumerate(panels):
        desktop.show_tab(panel)
        with QPainter(sheet) as painter:
            painter.drawPixmap(number * (dock.width() + 8), 0, dock.grab())
    sheet.save(str(_image(name)))


def scene_tutorial(desktop: Desktop) -> None:
    QgsApplication.setFont(QFont("DejaVu Sans", 9))
    desktop.window.findChild(QDockWidget, "Browser").hide()
    outline, samples = (
        QgsVectorLayer(str(ROOT / f"demo/{name}.gpkg"), name) for name in ("outline", "samples")
    )
    samples.renderer().setSymbol(QgsMarkerSymbol.createSimple({"size": "1.6", "color": "white"}))
    for layer in (outline, samples):
        desktop.project.addMapLayer(layer)
    desktop.project.layerTreeRoot().findLayer(outline).setItemVisibilityChecked(False)
    desktop.open_dock()
    desktop.canvas.setExtent(outline.extent().buffered(100))
    dock = desktop.dock
    dock.data.layer.setLayer(samples)
    dock.data.target.setField("zinc")
    dock.maps.mask.setLayer(outline)
    dock.maps.threshold.setValue(500)
    dock.maps.extra["EXCEEDANCE"].setChecked(True)
    _tabs(desktop, "tabs", [dock.data, dock.model, dock.maps])
    desktop.run()
    desktop.picture(_image("results"))
    (attention,) = desktop.project.mapLayersByName("zinc: attention")
    node = desktop.project.layerTreeRoot().findLayer(attention)
    node.setItemVisibilityChecked(False)
    node.setExpanded(False)
    desktop.show_tab(dock.inspector)
    desktop.click_map(179_620, 331_480)
    desktop.wait(lambda: not dock.inspector.runner.busy)
    desktop.picture(_image("inspect"))


if __name__ == "__main__":
    os.environ["IMAGES"] = str(Path(sys.argv[1]).resolve())
    shutil.copyfile(ROOT / "demo/meuse.png", _image("meuse"))
    with tempfile.TemporaryDirectory() as folder:
        done = launch(Path(__file__).resolve(), Path(folder))
    sys.exit(0 if "passed scene_tutorial" in done.stdout else done.stderr)
