"""Run by `make test-site`, under PyQt6 and without QGIS, of which no Qt6 build is at hand.

Every Qt name that the plugin uses must exist, and the widgets that are plain Qt must draw.
"""

import ast
import importlib
import sys
from functools import reduce
from types import ModuleType

import numpy as np
from PyQt6 import QtCore, QtGui, QtNetwork, QtWidgets

from deep_gnnwr.core.settings import OPTIONS, Settings
from deep_gnnwr.tests.helpers import ROOT

APPLICATION = QtWidgets.QApplication([])


def stand_in_for_qgis():
    """`qgis.PyQt` is the real PyQt6. QGIS's own classes are only there to be imported."""
    for name in ("qgis", "qgis.PyQt", "qgis.core", "qgis.gui"):
        sys.modules[name] = ModuleType(name)
    for name in ("qgis.core", "qgis.gui"):
        sys.modules[name].__getattr__ = lambda each: type(each, (), {})
    for module in (QtCore, QtGui, QtNetwork, QtWidgets):
        sys.modules[module.__name__.replace("PyQt6", "qgis.PyQt")] = module


def absent_names(source):
    """The Qt classes, and the attributes of those, that PyQt6 lacks."""
    nodes, homes = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis.PyQt."):
            home = importlib.import_module(node.module.replace("qgis.PyQt", "PyQt6"))
            homes |= {alias.name: home for alias in node.names}
    used = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    for name in sorted(used | homes.keys()):
        parts = name.split(".")
        if parts[0] in homes and all(map(str.isidentifier, parts)):
            try:
                reduce(getattr, parts, homes[parts[0]])
            except AttributeError:
                yield name


def check_names():
    old = "from qgis.PyQt.QtCore import Qt, QRegExp\nQt.Checked, Qt.CheckState.Checked"
    assert list(absent_names(old)) == ["QRegExp", "Qt.Checked"]
    files = [ROOT / "plugin.py", *ROOT.glob("processing/**/*.py"), *ROOT.glob("ui/**/*.py")]
    absent = [(path.name, name) for path in files for name in absent_names(path.read_text())]
    assert not absent, absent


def picture(widget):
    widget.resize(320, 160)
    return widget.grab().toImage()


def check_widgets():
    """Each must look different once it has something new to show. An error in painting aborts."""
    from deep_gnnwr.ui import diagram, plots, run_bar, widgets

    settings = {name: getattr(Settings, name) for name in OPTIONS}
    (drawn := diagram.Diagram()).show_settings(settings | {"network": False})
    fills = [
        (plots.LossPlot(), lambda it: [it.add(step, 1 / step, 2 / step) for step in (1, 2, 3)]),
        (plots.DistributionPlot(), lambda it: it.show_distribution(np.linspace(0, 9, 99), 4)),
        (plots.ShareBars("Shares"), lambda it: it.show_shares({"a": 0.7, "b": 0.3})),
        (drawn, lambda it: it.show_settings(settings)),
        (widgets.table(["a", "b"], "Table"), lambda it: widgets.fill(it, [["x", "1"]])),
        (run_bar.ModelChoice(), lambda it: it.show_names(["zinc", "lead"], "lead")),
        (run_bar.InstallBanner(), lambda it: it.install.setEnabled(False)),
    ]
    for widget, fill in fills:
        empty = picture(widget)
        fill(widget)
        assert picture(widget) != empty, widget
    print(f"{len(fills)} widgets draw under PyQt {QtCore.PYQT_VERSION_STR}")


if __name__ == "__main__":
    stand_in_for_qgis()
    check_names()
    check_widgets()
