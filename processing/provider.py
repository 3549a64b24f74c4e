"""Registers the algorithms and the shipped models."""

from __future__ import annotations

from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms import ALGORITHMS
from .engine import installer, interpreter
from .text import icon, icon_path, tr
from .workflow import Workflow

PROVIDER_ID = "deepgnnwr"


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return PROVIDER_ID

    def name(self) -> str:
        return "Deep GNNWR"

    def icon(self) -> QIcon:
        return icon("plugin")

    def svgIconPath(self) -> str:
        return icon_path("plugin")

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def load(self) -> bool:
        interpreter.WORKER.closed = False
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        labels = {
            interpreter.SETTING: tr("Python with torch (leave empty to choose automatically)"),
            installer.SETTING: tr("micromamba, for installing (leave empty to find or fetch it)"),
        }
        for name, label in labels.items():
            setting = Setting(self.name(), name, label, "", valuetype=Setting.FILE)
            ProcessingConfig.addSetting(setting)
            setting.read()
        QgsApplication.processingRegistry().providerAdded.connect(self._registered)
        return True

    def _registered(self, provider_id: str) -> None:
        """A model finds its steps, and so its own outputs, only in a registered provider."""
        if provider_id == PROVIDER_ID:
            QgsApplication.processingRegistry().providerAdded.disconnect(self._registered)
            self.refreshAlgorithms()

    def unload(self) -> None:
        for name in (interpreter.SETTING, installer.SETTING):
            ProcessingConfig.removeSetting(name)
        interpreter.WORKER.close()

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())
        for path in sorted(Path(__file__).with_name("models").glob("*.model3")):
            model = Workflow()
            if model.fromFile(str(path)):
                model.setSourceFilePath(str(path))
                self.addAlgorithm(model)
