"""A new desktop opens what keeping.py saved, after its folder has moved."""

from pathlib import Path

from deep_gnnwr.tests.ui.acts import finish, inspect, layers_of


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
        assert dock.description.target == name and dock.results.scores.rowCount()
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
