"""What many scenes do in the desktop."""

from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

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


def only_group(desktop):
    (found,) = [
        each
        for each in desktop.project.layerTreeRoot().findGroups()
        if each.name().startswith("Deep GNNWR")
    ]
    return found


def outputs(desktop):
    return {node.name(): node.layer() for node in only_group(desktop).findLayers()}


def last_message(desktop):
    text = desktop.iface.messageBar().currentItem().text()
    desktop.iface.messageBar().clearWidgets()
    return text


def choose(desktop, box, text):
    """With the mouse: open the list, then click the entry."""
    desktop.click(box)
    view, index = box.view(), box.model().index(box.findText(text), 0)
    view.scrollTo(index)
    # The list ignores a release within the double-click interval, by a timer that may be 5% late.
    QTest.qWait(QApplication.doubleClickInterval() * 3 // 2)
    desktop.click(view.viewport(), view.visualRect(index).center())
    assert box.currentText() == text


def run_fast(desktop, layer, *ticked):
    desktop.project.addMapLayer(layer)
    desktop.dock.data.layer.setLayer(layer)
    desktop.dock.data.target.setField("y")
    desktop.show_tab(desktop.dock.data)
    for name in ticked:
        desktop.tick(name)
    desktop.dock.model.editors["preset"].setCurrentIndex(KRIGING)
    desktop.run()
    desktop.canvas.setDestinationCrs(layer.crs())
    desktop.canvas.setExtent(layer.extent().scaled(1.5))
    return layer
