"""The plugin's life in QGIS: the provider always, and the dock when there is a window."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QCoreApplication, QLocale, Qt, QTranslator
from qgis.PyQt.QtGui import QAction

from .processing.provider import Provider
from .processing.text import ROOT, icon, tr
from .ui.state import ENTRY

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .ui.dock import Dock

MENU = "&Deep GNNWR"


class DeepGnnwrPlugin:
    def __init__(self, iface: QgisInterface | None) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.action: QAction | None = None
        self.dock: Dock | None = None
        self.translator = QTranslator()
        if self.translator.load(
            QLocale(QgsApplication.locale()), "deep_gnnwr", "_", str(ROOT / "i18n")
        ):
            QCoreApplication.installTranslator(self.translator)

    def initProcessing(self) -> None:
        if not self.provider:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        if not self.iface:
            return
        self.action = QAction(icon("plugin"), "Deep GNNWR", self.iface.mainWindow())
        self.action.setObjectName("DeepGnnwrAction")
        self.action.setStatusTip(tr("Train a spatial model, and map its predictions"))
        self.action.setCheckable(True)
        self.action.triggered.connect(self.show_dock)
        self.iface.addToolBarIcon(self.action)
        self.iface.addPluginToMenu(MENU, self.action)
        self.iface.projectRead.connect(self._follow_project)
        self._follow_project()

    def _follow_project(self) -> None:
        """Even a closed dock must see a project with results being saved elsewhere."""
        if not self.dock and QgsProject.instance().readEntry(*ENTRY)[1]:
            self.show_dock(False)

    def show_dock(self, visible: bool = True) -> None:
        if not (self.iface and self.action):
            return
        if not self.dock:
            from .ui.dock import Dock  # built on first use, so that QGIS starts no slower

            self.dock = Dock(self.iface)
            self.iface.addTabifiedDockWidget(
                Qt.DockWidgetArea.RightDockWidgetArea, self.dock, [], visible
            )
            self.dock.visibilityChanged.connect(self.action.setChecked)
        self.dock.setUserVisible(visible)

    def unload(self) -> None:
        if self.iface and self.dock:
            self.dock.shut_down()
            self.iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
        if self.iface and self.action:
            self.iface.projectRead.disconnect(self._follow_project)
            self.iface.removeToolBarIcon(self.action)
            self.iface.removePluginMenu(MENU, self.action)
            self.action.deleteLater()
        if self.provider:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        QCoreApplication.removeTranslator(self.translator)
        self.provider = self.action = self.dock = None
