"""What a user does in the dock. These run inside the real desktop, in order; see test_dock.py."""

import json
import runpy
import shlex
from dataclasses import replace
from unittest import mock

import numpy as np
import processing
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsFeatureRequest,
    QgsProcessingOutputLayerDefinition,
    QgsVector,
    QgsVectorLayer,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QScrollArea

from deep_gnnwr.core.storage.model_file import read_description
from deep_gnnwr.processing.writing import preview
from deep_gnnwr.tests.helpers import ROOT, shipped, survey
from deep_gnnwr.tests.layers import (
    CORNER,
    box_layer,
    make_layer,
    read,
    read_raster,
    survey_layer,
)
from deep_gnnwr.tests.ui.acts import (
    choose,
    last_message,
    only_group,
    outputs,
    run_fast,
    set_up,
)


def scene_the_dock_opens_and_fits(desktop):
    assert desktop.dock is None
    desktop.open_dock()
    dock = desktop.dock
    assert dock.width() == 380 and desktop.window.height() == 768 and not dock.banner.isVisible()
    for panel in reversed(dock.panels):
        desktop.show_tab(panel)
        assert not any(
            area.horizontalScrollBar().maximum()
            for area in dock.findChildren(QScrollArea)
            if area.isVisible()
        )


def scene_a_missing_choice_is_explained(desktop):
    desktop.run()
    assert "Try an example" in last_message(desktop)


def scene_the_example_gives_three_maps(desktop):
    dock = desktop.dock
    desktop.click(dock.data.example)
    desktop.wait(lambda: not dock.runner.busy)
    desktop.run()
    layers = outputs(desktop)
    titles = ["samples by weight", "attention", "predicted mean", "variance"]
    assert list(layers) == [f"value: {title}" for title in titles]
    assert dock.results.findings.tables["What the network is worth"].rowCount() == 4
    variance = read_raster(layers["value: variance"].source())
    assert variance[:, -30:].mean() > variance[:, :30].mean()  # the example is noisier in the east
    ours, linear = (float(dock.results.scores.table.item(0, column).text()) for column in (1, 2))
    assert dock.results.loss.points and ours < linear
    history = [
        entry.entry["algorithm_id"] for entry in QgsGui.historyProviderRegistry().queryEntries()
    ]
    assert history[-3:] == ["deepgnnwr:train", "deepgnnwr:predictraster", "deepgnnwr:attention"]


def scene_a_click_shows_why(desktop):
    inspector, samples = desktop.dock.inspector, desktop.dock.data.layer.currentLayer()
    desktop.show_tab(inspector)
    point = samples.getGeometry(5).asPoint()
    for x, start in ((samples.extent().xMinimum() - 300, "Here:"), (point.x(), "Feature 5:")):
        desktop.click_map(x, point.y())
        desktop.wait(lambda: not inspector.runner.busy)
        assert inspector.summary.text().startswith(start) and len(inspector.plot.quantiles) == 99
    table = inspector.samples
    for index, field in ((1, "attention"), (0, "weight")):
        choose(desktop, inspector.listing.drawn, inspector.listing.drawn.itemText(index))
        desktop.wait(lambda: not inspector.runner.busy)
        shares = read(inspector.links)[field]
        assert table.item(0, 2).text() == f"{shares.max():.1%}"
        assert len(inspector.tool.bands) == np.sum(shares >= 0.01) + 1
    desktop.click(table.viewport(), table.visualItemRect(table.item(1, 0)).center())
    assert samples.selectedFeatureIds() == [int(table.item(1, 0).text())]
    desktop.click(inspector.keep)
    (kept,) = desktop.project.mapLayersByName("value: attention at one place")
    assert np.isclose(read(kept)["weight"].sum(), 1)


def scene_a_second_run_replaces_only_its_own_layers(desktop):
    dock, mine = desktop.dock, desktop.project.addMapLayer(survey_layer(), False)
    only_group(desktop).addLayer(mine)
    desktop.show_tab(dock.maps)
    for check in dock.maps.extra.values():
        check.setFocus()
        QTest.keyClick(check, Qt.Key.Key_Space)
    dock.maps.cell_size.setValue(250)
    desktop.show_tab(dock.model)
    choose(desktop, dock.model.editors["preset"], "Fast")
    QTest.keyClick(dock.model.editors["cnn"], Qt.Key.Key_Space)
    assert "CNN" not in dock.model.diagram.accessibleDescription()
    desktop.run()
    layers = outputs(desktop)
    assert len(layers) == len(only_group(desktop).findLayers()) == 11 and layers["samples"] is mine
    assert (
        all(layer.isValid() for layer in layers.values()) and len(desktop.project.mapLayers()) == 13
    )
    assert set(dock.description.gates) == {"lstm", "attention"}
    assert len(dock.work.folders.files) == 4  # the example, the kept lines, the model and its maps


def scene_the_run_can_be_copied(desktop):
    desktop.dock.bar.more.menu().actions()[2].trigger()
    commands = [shlex.split(line) for line in QApplication.clipboard().text().splitlines()]
    assert [command[2] for command in commands] == [
        "deepgnnwr:train",
        "deepgnnwr:predictraster",
        "deepgnnwr:attention",
    ]
    assert {"--PRESET=1", "--CNN=false", "--TARGET=value"} <= set(commands[0])
    desktop.dock.bar.more.menu().actions()[3].trigger()
    (desktop.folder / "copied.py").write_text(QApplication.clipboard().text())
    assert runpy.run_path(str(desktop.folder / "copied.py"))["processing"] is processing
    np.testing.assert_array_equal(
        read_raster(desktop.folder / "mean.tif"),
        read_raster(outputs(desktop)["value: predicted mean"].source()),
    )


def scene_settings_and_model_are_saved_with_the_project(desktop):
    dock, path = desktop.dock, str(desktop.folder / "project.qgz")
    dock.menu.save(str(desktop.folder / "saved.gnnwr"))
    assert "training locations" in last_message(desktop)
    desktop.project.write(path)
    before = dock.state()
    desktop.project.clear()
    assert dock.state() == type(before)()
    desktop.project.read(path)
    assert dock.state() == before and dock.description.target == "value"
    desktop.show_tab(dock.maps)
    dock.maps.cell_size.setValue(500)
    desktop.click(dock.maps.redraw)
    desktop.wait(lambda: not dock.runner.busy)
    assert outputs(desktop)["value: predicted mean"].rasterUnitsPerPixelX() == 500


def scene_settings_of_format_1_open(desktop):
    desktop.project.clear()
    desktop.project.writeEntry(
        "deep_gnnwr", "dock", (ROOT / "tests/data/dock-format-1.json").read_text()
    )
    state = type(desktop.dock.state()).read(desktop.project)
    assert not state.made.outcomes and state.maps.check_units
    assert (state.settings["preset"], state.data.fields, state.maps.threshold) == (
        "fast",
        ["x1"],
        2.5,
    )
    desktop.project.clear()


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


def scene_settings_of_format_2_open_whole(desktop):
    saved = (ROOT / "tests/data/dock-format-2.json").read_text()
    desktop.project.setFileName(str(desktop.folder / "farm.qgz"))
    desktop.project.writeEntry("deep_gnnwr", "dock", saved)
    type(desktop.dock.state()).read(desktop.project).write(desktop.project)
    again = json.loads(desktop.project.readEntry("deep_gnnwr", "dock")[0])
    for part in ("data", "settings", "maps", "made", "next_steps"):
        assert holds(again[part], json.loads(saved)[part]), part
    desktop.project.clear()


def scene_a_cell_size_is_in_metres_unless_format_1_saved_it(desktop):
    dock, degrees = desktop.dock, survey(80)[2] / 1e5 + (5, 60)
    dock.maps.cell_size.setValue(50)
    assert dock.maps.cell_unit.currentText() == "metres"
    run_fast(desktop, survey_layer(shapes=degrees, crs="EPSG:4326"))
    mean = outputs(desktop)["y: predicted mean"]
    size = mean.rasterUnitsPerPixelX() * 55_800, mean.rasterUnitsPerPixelY() * 111_400
    np.testing.assert_allclose(size, 50, rtol=0.01)
    saved = (ROOT / "tests/data/dock-format-1.json").read_text().replace("50.0", "0.001")
    desktop.project.writeEntry("deep_gnnwr", "dock", saved)
    chosen = type(dock.state()).read(desktop.project).maps
    dock.maps.show_choice(replace(chosen, constants="", when="", fill_gaps=True))
    desktop.show_tab(dock.maps)
    assert dock.maps.cell_unit.currentText() == "CRS units"
    desktop.click(dock.maps.redraw)
    desktop.wait(lambda: not dock.runner.busy)
    assert np.isclose(outputs(desktop)["y: predicted mean"].rasterUnitsPerPixelX(), 0.001)
    assert dock.runner.steps[0].parameters["FILL_GAPS"]
    desktop.project.clear()


def scene_polygons_give_polygon_maps(desktop):
    dock = desktop.dock
    # A copy, because the shipped file's spatial index is stale.
    source = QgsVectorLayer(str(shipped("libpysal", "examples/georgia/G_utm.shp")), "georgia")
    counties = desktop.project.addMapLayer(source.materialize(QgsFeatureRequest()))
    counties.setCrs(source.crs())
    desktop.show_tab(dock.data)
    choose(desktop, dock.data.target, "PctBach")
    desktop.tick("PctRural")
    dock.model.editors["preset"].setCurrentIndex(3)
    desktop.run()
    mean, variance = (
        outputs(desktop)[f"PctBach: {name}"] for name in ("predicted mean", "variance")
    )
    assert mean.featureCount() == 159 and mean.geometryType() == counties.geometryType()
    assert [each.renderer().classAttribute().strip('"') for each in (mean, variance)] == [
        "pred_mean",
        "pred_var",
    ]
    desktop.canvas.setDestinationCrs(counties.crs())
    desktop.canvas.setExtent(counties.extent())
    desktop.show_tab(dock.inspector)
    desktop.click_map(*counties.extent().center())
    desktop.wait(lambda: not dock.inspector.runner.busy)
    assert dock.inspector.summary.text().startswith("Feature"), dock.inspector.summary.text()
    desktop.project.clear()


def scene_words_give_a_class_map_from_vector_covariates(desktop):
    dock, coords = desktop.dock, np.random.default_rng(0).uniform(0, 1000, (120, 2))
    desktop.project.clear()
    soils = np.where(coords[:, 1] < 300, "Peat", np.where(coords[:, 0] < 500, "Clay", "Sand"))
    west, east = (box_layer(x, 5_699_000, x + 1500, 5_702_000) for x in (499_000, 500_500))
    shapes = [next(each.getFeatures()).geometry().asWkt() for each in (west, east)]
    layers = {
        "rock": make_layer(shapes, kind="Polygon", unit=[1, 2]),
        "river": make_layer(
            ["LineString(499000 5700000, 502000 5700000)"], kind="LineString", id=[1]
        ),
        "pits": make_layer(coords + CORNER, soil=soils),
    }
    for name, layer in layers.items():
        layer.setName(name)
        desktop.project.addMapLayer(layer)
    dock.data.layer.setLayer(layers["pits"])
    dock.data.target.setField("soil")
    desktop.show_tab(dock.data)
    for covariate, column in (("rock: unit", 0), ("rock: unit", 1), ("Distance to river", 0)):
        desktop.tick(covariate, column)
    desktop.run()
    assert dock.description.covariates == ["unit", "dist_river"]
    assert dock.description.classes == ["unit"] and dock.description.scores["accuracy"] > 0.93
    desktop.show_tab(dock.maps)
    assert dock.maps.extra["FADE"].isEnabled() and not dock.maps.extra["SD"].isEnabled()
    made = outputs(desktop)
    legend = made["soil: likeliest class"].renderer().classes()
    assert [each.label for each in legend] == ["Clay", "Peat", "Sand"]
    assert made["soil: probability of Sand"].renderer().inputBand() == 3
    desktop.canvas.setDestinationCrs(layers["pits"].crs())
    desktop.canvas.setExtent(layers["pits"].extent())
    desktop.show_tab(dock.inspector)
    dock.inspector.inspect(desktop.canvas.center() + QgsVector(-300, 300))
    desktop.wait(lambda: not dock.inspector.runner.busy)
    assert dock.inspector.summary.text() == "Here: most likely Clay"
    assert dock.inspector.samples.item(0, 1).text() == "Clay"
    assert "likeliest soil was right" in dock.results.summary.text()
    dock.write_report(str(page := desktop.folder / "soil.html"), bool)
    desktop.wait(lambda: not dock.runner.busy)
    assert "Map: Likeliest class" in page.read_text() and "</i>Peat" in page.read_text()
    desktop.project.clear()


def scene_a_large_map_shows_coarsely_first_and_then_sharpens(desktop):
    dock, pictures = desktop.dock, []
    desktop.project.clear()
    set_up(desktop, survey_layer())
    dock.maps.cell_size.setValue(1)

    def watch(picture):
        (layer,) = desktop.project.mapLayersByName("y: being mapped")
        pictures.append(read_raster(layer.source()))
        assert desktop.project.layerTreeRoot().layerOrder().index(layer) == 1  # under the samples

    dock.runner.previewed.connect(watch)
    with mock.patch.object(preview, "PAUSE", 0):
        desktop.run()
    dock.runner.previewed.disconnect(watch)
    final = read_raster(outputs(desktop)["y: predicted mean"].source())
    assert len(np.unique(pictures[0])) <= 1.1 * preview.FIRST and final.size > 1e6
    assert 0 < np.abs(pictures[0] - final).mean() < 0.05 * final.std()
    np.testing.assert_array_equal(pictures[-1], final)
    assert not desktop.project.mapLayersByName("y: being mapped") and not dock.preview.paths
    desktop.project.clear()


def scene_batch_mode_trains_one_model_for_each_row(desktop):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("deepgnnwr:train")
    common = {each.name(): each.defaultValue() for each in algorithm.parameterDefinitions()}
    common |= {"INPUT": desktop.project.addMapLayer(survey_layer()).id(), "PRESET": 4}
    common |= {name: QgsProcessingOutputLayerDefinition("") for name in ("OUTPUT", "IMPORTANCE")}
    paths = {target: desktop.folder / f"{target}.gnnwr" for target in "ay"}
    dialog = BatchAlgorithmDialog(algorithm, parent=desktop.window)
    dialog.execute([common | {"TARGET": name, "MODEL": str(path)} for name, path in paths.items()])
    desktop.wait(paths["y"].exists)
    assert [read_description(path).target for path in paths.values()] == ["a", "y"]
