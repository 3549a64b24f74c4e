"""Where the dock's results live: a folder for each job, beside the project.

Until a project is saved they are in Processing's temporary folder. A folder is deleted only once
neither the open project nor its file on disk refers to it.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsMapLayer,
    QgsProcessingUtils,
    QgsProject,
    QgsProviderRegistry,
)

from ..core.errors import GnnwrError
from ..processing.files import path_of, side_files
from ..processing.text import tr

LONGEST_NAME = 40  # characters, to stay well inside Windows's limit for a path


def file_name(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_")[:LONGEST_NAME] or "target"


def file_of(layer: QgsMapLayer) -> Path:
    return Path(path_of(layer))


def _repoint(layer: QgsMapLayer, file: Path) -> None:
    registry, provider = QgsProviderRegistry.instance(), layer.providerType()
    parts = registry.decodeUri(provider, layer.source()) | {"path": file.as_posix()}
    layer.setDataSource(registry.encodeUri(provider, parts), layer.name(), provider)


class Folders:
    def __init__(self, project: QgsProject) -> None:
        self.project = project
        self.writing: set[Path] = set()  # by the job that is running
        self.open("", {}, "")

    def open(self, chosen: str, files: dict[str, list[str]], owner: str) -> None:
        """Starts on a project. `owner` is the name of the project that wrote the `files`."""
        self.chosen = chosen  # by the user, in place of the folder beside the project
        self.files = {Path(folder): names for folder, names in files.items()}
        self._saved, self._saved_as = set(self.files), self.project.fileName()
        # A copy of a project's file must not delete what the original still shows.
        copied = owner != self.project.baseName()
        self._borrowed = {each for each in self.files if copied or each.parent != self.home}

    @property
    def beside_project(self) -> Path | None:
        if not self.project.fileName():
            return None
        # A project in a database is beside nothing.
        parent = self.project.absolutePath() or QgsApplication.qgisSettingsDirPath()
        return Path(parent, f"{self.project.baseName()}_gnnwr")

    @property
    def home(self) -> Path:
        return Path(self.chosen or self.beside_project or QgsProcessingUtils.tempFolder())

    def _made(self, name: str) -> Path:
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        folder = next(self.home / each for each in names if not (self.home / each).exists())
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            raise GnnwrError(
                tr("Cannot write to {}: {}. Choose another results folder under Maps.").format(
                    self.home, error.strerror
                )
            ) from error
        return folder

    def new(self, *words: str) -> Path:
        self.writing.add(folder := self._made("-".join(map(file_name, words))))
        return folder

    def finish(self, folders: Iterable[Path]) -> None:
        """Only the files that these hold now are ever deleted: any later one is the user's."""
        for folder in self.writing & set(folders):
            self.files[folder] = [each.name for each in folder.glob("*")]
            self.writing.remove(folder)

    def _in_use(self, paths: Iterable[str]) -> set[Path]:
        files = [*map(Path, paths), *map(file_of, self.project.mapLayers().values())]
        return {file.parent for file in files} & set(self.files)

    def tidy(self, paths: Iterable[str]) -> None:
        """Deletes the folders that hold neither one of the `paths` nor a layer."""
        if self.writing:  # that job may be reading any of them
            return
        for folder in set(self.files) - self._in_use(paths) - self._saved:
            names = self.files.pop(folder)
            if folder not in self._borrowed:
                with suppress(OSError):
                    for name in set(names).union(*map(side_files, names)):
                        (folder / name).unlink(missing_ok=True)
                    folder.rmdir()

    def gather(self, paths: Iterable[str], moved: dict[Path, Path]) -> None:
        """Copies the folders in use to the home, and points their layers there. `moved` gets each
        one's new place, even if a later one fails."""
        if self.project.fileName() != self._saved_as:
            self._borrowed |= self._saved
        for old in sorted(self._in_use(paths)):
            if old.is_dir() and (old.parent != self.home or old in self._borrowed):
                new = self._made(re.sub(r"-\d+$", "", old.name))
                self.files[new] = self.files[old]
                try:
                    shutil.copytree(old, new, dirs_exist_ok=True)
                except OSError as error:
                    raise GnnwrError(
                        tr("Cannot copy the results to {}: {}").format(self.home, error)
                    ) from error
                moved[old] = new
                for layer in self.project.mapLayers().values():
                    if (file := file_of(layer)).parent == old:
                        _repoint(layer, new / file.name)

    def listed(self, paths: Iterable[str]) -> dict[str, list[str]]:
        return {str(each): self.files[each] for each in sorted(self._in_use(paths))}

    def saved(self, paths: list[str]) -> None:
        self._saved, self._saved_as = self._in_use(paths), self.project.fileName()
        self.tidy(paths)
