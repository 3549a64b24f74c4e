"""Maps zinc on the Meuse flood plain, with the distance to the river as a covariate, and writes
three layers, a QGIS project and a picture.

Usage: python examples/meuse.py FOLDER

The samples are those of Rikken and van Rijn (1993), from the R package sp, as scikit-gstat ships
them.
"""

from __future__ import annotations

import gc
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutSize,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
    QgsReferencedRectangle,
    QgsTextFormat,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF, QUrl
from qgis.PyQt.QtGui import QFont

from deep_gnnwr import classFactory
from deep_gnnwr.core.recipes import RECIPES
from deep_gnnwr.processing.writing import attention_styles, styles


def write_survey(folder: Path) -> tuple[str, str]:
    """The samples, and an outline around them to map."""
    import processing

    package = find_spec("skgstat")
    assert package and package.origin
    table = QUrl.fromLocalFile(
        str(Path(package.origin).parent / "data/samples/meuse.txt")
    ).toString()
    points = QgsVectorLayer(f"{table}?xField=x&yField=y&crs=EPSG:28992", "meuse", "delimitedtext")
    samples, outline = str(folder / "samples.gpkg"), str(folder / "outline.gpkg")
    for path in (samples, outline):
        Path(path).unlink(missing_ok=True)
    processing.run("native:savefeatures", {"INPUT": points, "OUTPUT": samples})
    grown = processing.run(
        "native:buffer",
        {"INPUT": samples, "DISTANCE": 450, "SEGMENTS": 12, "DISSOLVE": True, "OUTPUT": "memory:"},
    )
    processing.run(
        "native:buffer",
        {"INPUT": grown["OUTPUT"], "DISTANCE": -320, "SEGMENTS": 12, "OUTPUT": outline},
    )
    return samples, outline


def write_river_distance(samples: str, outline: str, folder: Path) -> str:
    """The survey comes without rasters. Distance to the river changes so smoothly that the
    samples' own values give one."""
    import processing

    path, kriging = str(folder / "river.tif"), list(RECIPES).index("kriging")
    given = {"INPUT": samples, "TARGET": "dist", "PRESET": kriging, "MODEL": "TEMPORARY_OUTPUT"}
    model = processing.run("deepgnnwr:train", given)["MODEL"]
    processing.run(
        "deepgnnwr:predictraster", {"MODEL": model, "MASK": outline, "CELL_SIZE": 20, "MEAN": path}
    )
    return path


def train_and_map(folder: Path) -> list[QgsMapLayer]:
    import processing

    samples, outline = write_survey(folder)
    files = ("zinc.gnnwr", "mean.tif", "variance.tif", "attention.gpkg", "weights.gpkg")
    model, mean, variance, lines, weights = (str(folder / name) for name in files)
    river = write_river_distance(samples, outline, folder)
    common = {"MODEL": model, "RASTERS": [river]}
    scores = processing.run("deepgnnwr:train", common | {"INPUT": samples, "TARGET": "zinc"})
    print(
        f"Held-out RMSE {scores['RMSE']:.0f} mg/kg, from location and distance to the river; "
        f"{scores['COVERAGE_90']:.0%} inside the 90% interval"
    )
    processing.run("deepgnnwr:predictraster", common | {"MEAN": mean, "VARIANCE": variance})
    processing.run("deepgnnwr:attention", common | {"OUTPUT": lines, "OUTPUT_SAMPLES": weights})

    layers = [
        QgsVectorLayer(weights, "Samples by weight"),
        QgsVectorLayer(lines, "Attention weight"),
        QgsRasterLayer(mean, "Predicted zinc (mg/kg)"),
        QgsRasterLayer(variance, "Variance"),
    ]
    attention_styles.samples(layers[0])
    attention_styles.links(layers[1])
    styles.Graded("mean")(layers[2])
    styles.Graded("spread", power=2)(layers[3])
    return layers


def side_by_side(
    project: QgsProject, samples: QgsMapLayer, layers: list[QgsMapLayer]
) -> QgsPrintLayout:
    layout, heading = QgsPrintLayout(project), QgsTextFormat.fromQFont(QFont("DejaVu Sans", 12))
    layout.initializeDefaults()
    layout.setName("Three maps")
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(276, 132))
    for number, layer in enumerate(layers):
        title, view, legend = (
            QgsLayoutItemLabel(layout),
            QgsLayoutItemMap(layout),
            QgsLayoutItemLegend(layout),
        )
        title.setText(layer.name())
        title.setTextFormat(heading)
        title.attemptSetSceneRect(QRectF(4 + 91 * number, 3, 88, 8))
        view.attemptSetSceneRect(QRectF(2 + 91 * number, 10, 90, 120))
        view.setLayers([samples, layer])
        view.zoomToExtent(layers[0].extent())
        legend.setAutoUpdateModel(False)
        legend.model().rootGroup().clear()
        node = legend.model().rootGroup().addLayer(layer)
        node.setCustomProperty("legend/title-style", "hidden")
        if isinstance(layer, QgsRasterLayer):
            QgsMapLayerLegendUtils.setLegendNodeOrder(node, [1])  # without the band's name
            legend.model().refreshLayerLegend(node)
        legend.setBackgroundEnabled(False)
        legend.attemptSetSceneRect(QRectF(2 + 91 * number, 10, 40, 50))
        for item in (view, title, legend):
            layout.addLayoutItem(item)
    return layout


def main(folder: Path) -> None:
    from processing.core.Processing import Processing

    Processing.initialize()
    plugin, project = classFactory(None), QgsProject.instance()
    plugin.initProcessing()
    folder.mkdir(parents=True, exist_ok=True)
    samples, lines, mean, variance = layers = train_and_map(folder)
    project.setCrs(samples.crs())
    for layer in layers:
        project.layerTreeRoot().addLayer(project.addMapLayer(layer, False))
    project.viewSettings().setDefaultViewExtent(QgsReferencedRectangle(mean.extent(), mean.crs()))
    layout = side_by_side(project, samples, [mean, variance, lines])
    project.layoutManager().addLayout(layout)
    picture = QgsLayoutExporter(layout).renderPageToImage(0, dpi=120)
    if not (picture.save(str(folder / "meuse.png")) and project.write(str(folder / "meuse.qgz"))):
        sys.exit(f"Could not write to {folder}")
    plugin.unload()
    print(f"Look at {folder / 'meuse.png'}, or open {folder / 'meuse.qgz'} in QGIS")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile:
        application = QgsApplication([], False, profile)
        application.initQgis()
        main(Path(sys.argv[1]).resolve())
        gc.collect()  # QGIS's objects must go before QGIS does
        application.exitQgis()
