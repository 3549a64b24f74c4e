"""Folders for the dock's runs, inside Processing's temporary folder."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from qgis.core import QgsProcessingUtils, QgsProject


class Scratch:
    def __init__(self) -> None:
        self.folders: list[Path] = []

    def new(self) -> Path:
        self.folders.append(
            Path(tempfile.mkdtemp(prefix="gnnwr", dir=QgsProcessingUtils.tempFolder()))
        )
        return self.folders[-1]

    def holds(self, path: str) -> bool:
        return Path(path).parent in self.folders

    def tidy(self, project: QgsProject, model: str) -> None:
        """Deletes the folders that neither the model nor any layer is in."""
        sources = [model, *(layer.source() for layer in project.mapLayers().values())]
        for folder in [
            each for each in self.folders if not any(each.name in source for source in sources)
        ]:
            shutil.rmtree(folder, ignore_errors=True)
            self.folders.remove(folder)
