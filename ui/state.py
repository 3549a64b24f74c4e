"""Everything that the user has set in the dock. It is saved with the project."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from qgis.core import QgsProject

from ..core.errors import GnnwrError
from ..core.settings import Settings
from ..processing.text import tr

VERSION = 2
_ENTRY = ("deep_gnnwr", "dock")


@dataclass
class DataChoice:
    """Layers are held by id."""

    layer: str = ""
    selected_only: bool = False
    target: str = ""
    fields: list[str] = field(default_factory=list)
    rasters: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # field names and raster ids
    extras: dict[str, str] = field(default_factory=dict)  # the time, exposure and order fields
    lines: str = ""


@dataclass
class MapChoice:
    extra: list[str] = field(default_factory=list)  # beside the mean, the variance and attention
    quantiles: str = "5,95"
    threshold: float = 0.0
    cell_size: float = 0.0
    mask: str = ""
    constants: str = ""
    when: str = ""
    cell_in_metres: bool = True  # or else in the units of the map's CRS
    fill_gaps: bool = False


@dataclass
class State:
    data: DataChoice = field(default_factory=DataChoice)
    settings: dict[str, Any] = field(default_factory=lambda: asdict(Settings()))
    maps: MapChoice = field(default_factory=MapChoice)
    model: str = ""  # a saved model file

    def write(self, project: QgsProject) -> None:
        saved = asdict(self) | {"version": VERSION, "model": project.writePath(self.model)}
        project.writeEntry(*_ENTRY, json.dumps(saved))

    @classmethod
    def read(cls, project: QgsProject) -> State:
        text, found = project.readEntry(*_ENTRY)
        if not found:
            return cls()
        try:
            saved = json.loads(text)
            if saved["version"] > VERSION:
                raise GnnwrError(
                    tr(
                        "This project's settings are from a newer Deep GNNWR. Upgrade the plugin "
                        "to use them."
                    )
                )
            if saved["version"] == 1:  # a cell size was always in the CRS's units
                saved["maps"]["cell_in_metres"] = not saved["maps"]["cell_size"]
            settings = asdict(Settings()) | saved["settings"]
            return cls(
                DataChoice(**saved["data"]),
                settings,
                MapChoice(**saved["maps"]),
                project.readPath(saved["model"]),
            )
        except (ValueError, TypeError, KeyError) as error:
            raise GnnwrError(
                tr("The settings saved in this project cannot be read. Set them again.")
            ) from error
