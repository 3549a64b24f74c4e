"""Folders for the dock's runs, inside Processing's temporary folder."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from qgis.core import QgsProcessingUtils, QgsProject


class Scratch:
    def __init__(self) -> None:
        self.folders: list[Path] = []
        self._spared: set[Path] = set()

    def new(self) -> Path:
        self.folders.append(
            Path(tempfile.mkdtemp(prefix="gnnwr", dir=QgsProcessingUtils.tempFolder()))
        )
        return self.folders[-1]

    def holds(self, path: str) -> bool:
        return Path(path).parent in self.folders

    def _in_use(self, project: QgsProject, model: str) -> set[Path]:
        sources = [model, *(layer.source() for layer in project.mapLayers().values())]
        return {each for each in self.folders if any(each.name in source for source in sources)}

    def spare(self, project: QgsProject) -> None:
        """A saved project's layers last until QGIS closes, whichever project is open."""
        self._spared |= self._in_use(project, "")

    def tidy(self, project: QgsProject, model: str) -> None:
        """Deletes the folders that neither the model nor any layer is in."""
        for folder in set(self.folders) - self._in_use(project, model) - self._spared:
            shutil.rmtree(folder, ignore_errors=True)
            self.folders.remove(folder)
