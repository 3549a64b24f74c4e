"""What many scenes do in the desktop."""

from deep_gnnwr.tests.layers import KRIGING


def group(desktop, name):
    return desktop.project.layerTreeRoot().findGroup(f"Deep GNNWR: {name}")


def layers_of(desktop, name):
    return {node.name(): node.layer() for node in group(desktop, name).findLayers()}


def finish(desktop):
    desktop.wait(lambda: not (desktop.dock.runner.busy or desktop.dock.inspector.runner.busy))


def set_up(desktop, layer, target="y"):
    dock = desktop.dock
    dock.data.layer.setLayer(desktop.project.addMapLayer(layer))
    dock.data.target.setField(target)
    dock.model.editors["preset"].setCurrentIndex(KRIGING)
    dock.maps.cell_size.setValue(100)
    desktop.show_tab(dock.data)
    desktop.canvas.setDestinationCrs(layer.crs())
    desktop.canvas.setExtent(layer.extent().scaled(1.5))
    return layer


def inspect(desktop, x, y):
    desktop.show_tab(desktop.dock.inspector)
    desktop.click_map(x, y)
    finish(desktop)
    return desktop.dock.inspector.summary.text()
