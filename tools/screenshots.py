"""Usage: python -m deep_gnnwr.tools.screenshots DATA FOLDER. Takes the docs' pictures, by doing the
tutorial's three jobs in the real desktop.

DATA is the benchmarks' data folder. QGIS runs the `scene_` functions below.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsMarkerSymbol, QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QFont, QImage, QPainter
from qgis.PyQt.QtWidgets import QDockWidget, QPushButton, QScrollArea

from deep_gnnwr.processing.text import ROOT
from deep_gnnwr.tools.desktop import Desktop, launch

RASTERS = ("dem", "twi", "tir", "ndvi", "geology")
HOUSE = ("sqft_living", "grade", "yr_built", "sqft_lot", "view", "waterfront")
FAST, GWR = 1, 3  # presets


def _data(name: str) -> Path:
    return Path(os.environ["DATA"], name)


def _image(name: str) -> Path:
    return Path(os.environ["IMAGES"], f"{name}.png")


def _points(file: str, crs: str, name: str, size: float, colour: str = "white") -> QgsVectorLayer:
    table = QUrl.fromLocalFile(str(_data(file))).toString()
    layer = QgsVectorLayer(f"{table}?xField=x&yField=y&crs={crs}", name, "delimitedtext")
    look = {"size": str(size), "color": colour, "outline_width": "0.1"}
    layer.renderer().setSymbol(QgsMarkerSymbol.createSimple(look))
    return layer


def _set_up(desktop: Desktop, layer: QgsVectorLayer, target: str, *covariates: str) -> Any:
    if not desktop.dock:
        QgsApplication.setFont(QFont("DejaVu Sans", 9))
        desktop.iface.layerTreeView().setFont(QFont("DejaVu Sans", 9))
        desktop.window.findChild(QDockWidget, "Browser").hide()
        desktop.open_dock()
    desktop.project.addMapLayer(layer)
    desktop.project.setCrs(layer.crs())
    desktop.canvas.setExtent(layer.extent().scaled(1.04))
    desktop.show_tab(desktop.dock.data)
    desktop.dock.data.layer.setLayer(layer)
    desktop.dock.data.target.setField(target)
    for name in covariates:
        desktop.tick(name)
    return desktop.dock


def _press(desktop: Desktop, button: QPushButton) -> None:
    desktop.click(button)
    desktop.wait(lambda: not desktop.dock.runner.busy, seconds=1200)


def _hide(desktop: Desktop, *endings: str) -> None:
    for node in desktop.project.layerTreeRoot().findLayers():
        if node.name().endswith(endings):
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)


def _picture(desktop: Desktop, name: str, in_view: Any = None) -> None:
    layers = desktop.window.findChild(QDockWidget, "Layers")
    desktop.window.resizeDocks([layers, desktop.dock], [310, 390], Qt.Orientation.Horizontal)
    desktop.wait()
    if in_view:
        area: QScrollArea = desktop.dock.tabs.currentWidget()
        area.ensureWidgetVisible(in_view, 0, 0)
    desktop.picture(_image(name))


def _tabs(desktop: Desktop, name: str, panels: list[object]) -> None:
    dock = desktop.dock
    sheet = QImage(len(panels) * (dock.width() + 8) - 8, dock.height(), QImage.Format.Format_RGB32)
    sheet.fill(0xFFFFFF)
    for number, panel in enumerate(panels):
        desktop.show_tab(panel)
        with QPainter(sheet) as painter:
            painter.drawPixmap(number * (dock.width() + 8), 0, dock.grab())
    sheet.save(str(_image(name)))


def scene_significance(desktop: Desktop) -> None:
    counties = QgsVectorLayer(str(_data("more/georgia.gpkg")), "georgia")
    dock = _set_up(desktop, counties, "PctBach", "PctFB", "PctRural", "PctPov", "PctBlack")
    dock.model.editors["preset"].setCurrentIndex(GWR)
    _press(desktop, dock.bar.run)
    desktop.click(dock.results.effects.head)
    for button in (dock.results.effects.draw, dock.results.effects.map):
        _press(desktop, button)
    _hide(desktop, "weight", "attention", "mean", "PctRural")
    (effect,) = desktop.project.mapLayersByName("PctBach: effect of PctFB")
    node = desktop.project.layerTreeRoot().findLayer(effect)
    node.setItemVisibilityChecked(True)
    node.setExpanded(True)
    _picture(desktop, "significance", dock.results.effects)
    desktop.click(dock.results.effects.head)
    desktop.project.clear()


def scene_soil(desktop: Desktop) -> None:
    for name in RASTERS:
        desktop.project.addMapLayer(QgsRasterLayer(str(_data(f"eberg/{name}.tif")), name))
    _hide(desktop, *RASTERS)
    augers = _points("eberg/samples.csv", "EPSG:31467", "augers", 0.8)
    dock = _set_up(desktop, augers, "sand", *RASTERS)
    desktop.tick("geology", 1)
    dock.maps.cell_size.setValue(100)
    _tabs(desktop, "tabs", [dock.data, dock.model, dock.maps])
    _press(desktop, dock.bar.run)
    _hide(desktop, "weight")
    _picture(desktop, "results")
    desktop.project.write(path := str(desktop.folder / "soil.qgz"))
    desktop.project.clear()
    desktop.iface.addProject(path)
    desktop.click(dock.results.next_steps.head)
    _press(desktop, dock.results.next_steps.sampling.findChild(QPushButton))
    _hide(desktop, "attention")
    _picture(desktop, "next", dock.results.next_steps)
    desktop.project.write()
    desktop.project.clear()


def scene_valuation(desktop: Desktop) -> None:
    """The last week's sales stand for houses that are still to be sold."""
    sales = _points("more/king_county.csv", "EPSG:4326", "sales", 1.2, "#bbbbbb")
    unsold = _points("more/king_county.csv", "EPSG:4326", "for sale", 3.4)
    sales.setSubsetString("\"date\" < '2015-05-11'")
    unsold.setSubsetString("\"date\" >= '2015-05-11'")
    dock = _set_up(desktop, sales, "price", *HOUSE)
    desktop.project.layerTreeRoot().insertLayer(0, desktop.project.addMapLayer(unsold, False))
    dock.maps.places.setLayer(unsold)
    dock.model.editors["preset"].setCurrentIndex(FAST)
    _press(desktop, dock.bar.run)
    _hide(desktop, "weight", "attention")
    desktop.window.resize(1366, 920)
    desktop.wait()
    house = next(unsold.getFeatures('"zipcode" = 98115')).geometry().asPoint()
    desktop.canvas.setExtent(QgsRectangle.fromCenterAndSize(house, 0.02, 0.02))
    desktop.show_tab(dock.inspector)
    desktop.click_map(*house)
    desktop.wait(lambda: not dock.inspector.runner.busy)
    _picture(desktop, "inspect")
    desktop.project.write(str(desktop.folder / "houses.qgz"))


if __name__ == "__main__":
    data, images = (str(Path(each).resolve()) for each in sys.argv[1:])
    os.environ |= {"DATA": data, "IMAGES": images, "SCENE_SECONDS": "1800"}
    shutil.copyfile(ROOT / "demo/meuse.png", _image("meuse"))
    with tempfile.TemporaryDirectory() as folder:
        done = launch(Path(__file__).resolve(), Path(folder))
    sys.exit(0 if done.stdout.count("passed scene_") == 3 else done.stderr)
