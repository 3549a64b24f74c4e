"""Times the dock inside the real desktop. Each figure is printed as `figure NAME SECONDS`."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import processing
import qgis.utils
from qgis.core import QgsRasterLayer, QgsVectorLayer

from deep_gnnwr.tools.desktop import Desktop


def _report(name: str, seconds: float) -> None:
    print("figure", name, seconds, file=sys.__stdout__, flush=True)


def _load(desktop: Desktop, survey: str, crs: str, rasters: tuple[str, ...]) -> None:
    folder = Path(os.environ["BENCH_DATA"], survey)
    for name in rasters:
        desktop.project.addMapLayer(QgsRasterLayer(str(folder / f"{name}.tif"), name))
    address = f"{(folder / 'samples.csv').as_uri()}?xField=x&yField=y&crs={crs}"
    desktop.project.addMapLayer(QgsVectorLayer(address, "samples", "delimitedtext"))


def scene_meuse(desktop: Desktop) -> None:
    # At start-up, the first plugin would also be charged for Processing, which QGIS loads anyway.
    qgis.utils.unloadPlugin("deep_gnnwr")
    start = time.perf_counter()
    assert qgis.utils.loadPlugin("deep_gnnwr") and qgis.utils.startPlugin("deep_gnnwr")
    _report("load", time.perf_counter() - start)
    desktop.wait()
    _load(desktop, "meuse", "EPSG:28992", ("dist", "soil", "ffreq"))
    desktop.open_dock()
    desktop.dock.data.target.setField("zinc")
    for name, column in (("dist", 0), ("soil", 0), ("ffreq", 0), ("soil", 1), ("ffreq", 1)):
        desktop.tick(name, column)
    desktop.wait(lambda: not desktop.dock.warmer.busy)
    start = time.perf_counter()
    desktop.run()
    assert len(desktop.project.mapLayers()) == 8
    _report("meuse", time.perf_counter() - start)


def scene_preview(desktop: Desktop) -> None:
    dock, rasters = desktop.dock, ("dem", "ndvi", "tir", "twi")
    desktop.project.clear()
    _load(desktop, "eberg", "EPSG:31467", rasters)
    desktop.show_tab(dock.data)
    dock.data.target.setField("sand")
    for name in rasters:
        desktop.tick(name)
    start = time.perf_counter()
    desktop.run()
    _report("eberg", time.perf_counter() - start)
    dock.maps.cell_size.setValue(3)
    start = time.perf_counter()
    dock.redraw()
    desktop.wait(lambda: dock.preview.layer_id)
    _report("preview", time.perf_counter() - start)
    dock.runner.cancel()
    desktop.wait(lambda: not dock.runner.busy)


def scene_clicks(desktop: Desktop) -> None:
    desktop.project.clear()
    output = str(desktop.folder / "many.gpkg")
    processing.run("deepgnnwr:exampledata", {"SIZE": 20_000, "OUTPUT": output})
    layer, dock = desktop.project.addMapLayer(QgsVectorLayer(output, "many")), desktop.dock
    dock.data.target.setField("value")
    desktop.show_tab(dock.data)
    desktop.tick("x1")
    desktop.run()
    desktop.canvas.setDestinationCrs(layer.crs())
    desktop.canvas.setExtent(layer.extent().scaled(0.1))
    desktop.show_tab(dock.inspector)
    desktop.picture(desktop.folder / "drawn.png")
    times, (x, y) = [], layer.extent().center()
    for step in range(21):
        start = time.perf_counter()
        desktop.click_map(x + 20 * step, y)
        desktop.wait(lambda: not dock.inspector.runner.busy)
        times.append(time.perf_counter() - start)
    assert dock.inspector.samples.rowCount()
    _report("click", sorted(times)[10])
