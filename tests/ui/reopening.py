"""A new desktop opens what keeping.py saved, after its folder has moved."""

from pathlib import Path

import numpy as np
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QPushButton

from deep_gnnwr.core.readable import readable
from deep_gnnwr.tests.layers import CORNER, make_layer, read, read_raster
from deep_gnnwr.tests.ui.acts import finish, inspect, layers_of
from deep_gnnwr.ui import sharing


def scene_a_moved_project_has_its_layers_results_and_model(desktop):
    there = (desktop.folder / "here").rename(desktop.folder / "there")
    assert desktop.iface.addProject(str(there / "farm.qgz"))
    assert all(layer.isValid() for layer in desktop.project.mapLayers().values())
    assert not desktop.dock.isVisible() and not desktop.project.isDirty()
    desktop.open_dock()
    dock, (samples,) = desktop.dock, desktop.project.mapLayersByName("samples")
    desktop.canvas.setExtent(samples.extent().scaled(1.5))
    for name in "ay":
        dock.choice.box.textActivated.emit(name)
        assert dock.description.target == name and len(dock.results.scatter.ids) == 80
        assert inspect(desktop, *samples.getGeometry(5).asPoint()).startswith("Feature 5")


def scene_its_maps_are_still_replaced_by_new_ones(desktop):
    before = list(layers_of(desktop, "y"))
    desktop.show_tab(desktop.dock.maps)
    desktop.dock.maps.cell_size.setValue(200)
    desktop.dock.redraw()
    finish(desktop)
    nodes = desktop.project.layerTreeRoot().findGroup("Deep GNNWR: y").findLayers()
    assert sorted(node.name() for node in nodes) == sorted(before)
    mean = layers_of(desktop, "y")["y: predicted mean"]
    assert mean.rasterUnitsPerPixelX() == 200
    assert Path(mean.source()).is_relative_to(desktop.folder / "there/farm_gnnwr")


def scene_no_legend_names_a_band(desktop):
    tree = desktop.iface.layerTreeView().layerTreeModel()
    nodes = desktop.project.layerTreeRoot().findLayers()
    entries = [each for node in nodes for each in tree.layerLegendNodes(node)]
    assert entries and not any("Band" in str(each.data(0)) for each in entries)


def scene_results_lead_with_the_error_of_the_map_as_drawn(desktop):
    results, variance = desktop.dock.results, layers_of(desktop, "y")["y: variance"]
    expected = np.sqrt(np.nanmean(read_raster(variance.source())))
    assert f"about {readable(expected)} in this map" in results.summary.text()
    assert readable(desktop.dock.description.scores["rmse"]) in results.detail.text()
    assert "Treated as unknown" in results.notes.text()
    newer, older = (float(results.runs.table.item(row, 1).text()) for row in (0, 1))
    assert newer < older and list(results.importance.bars.shares)[0] == "a"


def scene_the_plot_and_the_map_share_a_selection(desktop):
    desktop.show_tab(desktop.dock.results)
    plot, samples = desktop.dock.results.scatter, desktop.dock.work.samples()
    plot.grab()
    top = plot.drawing.dots.argmax()
    desktop.click(plot, QPoint(*map(round, plot.pixels(plot.drawing.x, plot.drawing.dots)[top])))
    assert samples.selectedFeatureIds() == [read(samples)["y"].argmax() + 1]
    samples.selectByIds([3, 4])
    assert sorted(plot.ids[plot.selected]) == [3, 4]


def scene_the_evidence_needs_no_second_training(desktop):
    dock, results = desktop.dock, desktop.dock.results
    for fold in (results.residuals, results.effects):
        desktop.click(fold.head)
    for button in (results.residuals.add, results.effects.draw, results.effects.map):
        desktop.click(button)
        finish(desktop)
    layers = layers_of(desktop, "y")
    residuals = read(layers["y: held-out residuals"])["residual"]
    assert np.isclose(np.sqrt(np.mean(residuals**2)), dock.description.scores["rmse"], rtol=1e-4)
    assert (read(layers["y: effect of a"])["sig_a"] == 1).all()
    assert (np.diff(results.effects.chart.drawing.line) > 0).all()
    dock.menu.copy(sharing.as_commands)
    names = [line.split()[2] for line in QApplication.clipboard().text().splitlines()]
    assert names[-2:] == ["deepgnnwr:curves", "deepgnnwr:coefficients"]


def scene_other_methods_are_compared_on_the_same_folds(desktop):
    results = desktop.dock.results
    desktop.click(results.compare)
    finish(desktop)
    table = results.comparison.table
    errors = [float(table.item(row, 1).text()) for row in range(table.rowCount())]
    assert len(errors) >= 3 and errors == sorted(errors)
    assert any(np.isclose(errors, desktop.dock.description.scores["rmse"], rtol=0.25))


def scene_the_next_samples_and_zones_join_the_maps(desktop):
    section = desktop.dock.results.next_steps
    desktop.click(section.head)
    section.samples.setValue(5)
    section.zones.setValue(2)
    for row in (section.sampling, section.zoning):
        desktop.click(row.findChild(QPushButton))
        finish(desktop)
    layers, errors = layers_of(desktop, "y"), section.chart.drawing.line
    assert read(layers["y: next samples"])["rank"].tolist() == [1, 2, 3, 4, 5]
    assert len(errors) == 6 and (np.diff(errors) < 0).all() and "5 more" in section.gain.text()
    assert layers["y: management zones"].featureCount() == 2


def scene_another_layer_is_predicted_and_inspected_with_its_own_values(desktop):
    dock, places = desktop.dock, np.array([(300.0, 300), (700, 700)]) + CORNER
    unsold = desktop.project.addMapLayer(make_layer(places, a=[1.5, -1.0]))
    before = dock.state().data
    dock.maps.places.setLayer(unsold)
    dock.redraw()
    finish(desktop)
    means = read(layers_of(desktop, "y")["y: predicted mean"])["pred_mean"]
    assert dock.state().data == before and "unknown" not in dock.results.notes.text()
    dock.maps.places.setLayer(None)
    assert inspect(desktop, *places[0]).startswith(f"Feature 1: {readable(means[0])}\n")
    inputs, samples = dock.inspector.inputs.table, dock.inspector.samples
    parts = [float(inputs.item(row, 2).text()) for row in range(3)]
    assert inputs.item(2, 1).text() == "1.5" and np.isclose(sum(parts), means[0], atol=0.02)
    first = dock.work.samples().getFeature(int(samples.item(0, 0).text()))
    assert np.isclose(float(samples.item(0, 3).text()), first["a"])


def scene_a_changed_value_moves_the_prediction(desktop):
    inspector, table = desktop.dock.inspector, desktop.dock.inspector.inputs.table
    before = inspector.plot.mean
    desktop.click(table.viewport(), table.visualItemRect(table.item(2, 1)).center())
    editor = table.indexWidget(table.currentIndex())
    QTest.keyClicks(editor, "0.5")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    desktop.wait(lambda: inspector.plot.mean != before, seconds=20)
    finish(desktop)
    slope = read(layers_of(desktop, "y")["y: effect of a"])["b_a"].mean()
    assert np.isclose(before - inspector.plot.mean, slope, rtol=0.2)
    assert f"from {readable(before)} with its own values" in inspector.summary.text()


def scene_the_units_check_can_be_overridden(desktop):
    dock, places = desktop.dock, np.random.default_rng(0).uniform(0, 1000, (40, 2)) + CORNER
    other = make_layer(places, a=1000 * read(dock.work.samples())["a"][:40])
    dock.maps.places.setLayer(desktop.project.addMapLayer(other))
    for checked, count in ((True, 2), (False, 40)):
        dock.maps.check_units.setChecked(checked)
        dock.redraw()
        finish(desktop)
        assert layers_of(desktop, "y")["y: predicted mean"].featureCount() == count
    assert "units" in desktop.iface.messageBar().currentItem().text()
