"""Everything that the user has set in the dock. It is saved with the project."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from qgis.core import QgsProject

from ..core.errors import GnnwrError
from ..core.settings import Settings
from ..processing.text import tr

VERSION = 2
ENTRY = ("deep_gnnwr", "dock")
MODEL, MAPS = "model", "maps"  # the two jobs of a run


@dataclass
class DataChoice:
    """Layers are held by id."""

    layer: str = ""
    selected_only: bool = False
    target: str = ""
    fields: list[str] = field(default_factory=list)
    rasters: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # of fields, rasters and vectors alike
    extras: dict[str, str] = field(default_factory=dict)  # the time, exposure and order fields
    lines: str = ""
    vectors: list[str] = field(default_factory=list)  # keys of `vector_choice.Offer`
    more_targets: list[str] = field(default_factory=list)

    def for_each_target(self) -> list[DataChoice]:
        targets = dict.fromkeys([self.target, *self.more_targets])
        return [replace(self, target=each, more_targets=[]) for each in targets]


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
    places: str = ""  # a layer to predict at, in place of the samples' own map
    check_units: bool = True


@dataclass
class NextChoice:
    samples: int = 20
    zones: int = 4


@dataclass
class Trial:
    """What is remembered of a run after a later one has replaced it."""

    number: int
    preset: str
    covariates: list[str]
    details: str
    folds: int  # the held-out rows' fingerprint
    scores: dict[str, float]

    @property
    def title(self) -> str:
        count = len(self.covariates)
        used = tr("{} covariates").format(count) if count > 1 else "".join(self.covariates)
        return f"{self.number}. {tr(self.preset)}, {used or tr('location only')}"


@dataclass
class Outcome:
    """The last run for a target, or a model that was loaded."""

    files: dict[str, str]  # by role, such as MODEL
    data: DataChoice = field(default_factory=DataChoice)  # what it was trained on
    notes: dict[str, list[str]] = field(default_factory=dict)  # by job: of its last run
    results: dict[str, dict[str, Any]] = field(default_factory=dict)  # likewise, without paths
    trials: list[Trial] = field(default_factory=list)  # of this target; its own comes last
    selection: int = 0  # a checksum of the features that were selected for training, if any

    @property
    def model(self) -> str:
        return self.files[MODEL]


@dataclass
class Made:
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by the name that the dock shows
    shown: str = ""
    folder: str = ""  # for the results, if the user has chosen one
    files: dict[str, list[str]] = field(default_factory=dict)  # that the dock wrote, by folder
    owner: str = ""  # the name of the project that it wrote them for

    def with_paths(self, change: Callable[[str], str]) -> Made:
        outcomes = {
            name: replace(each, files={role: change(path) for role, path in each.files.items()})
            for name, each in self.outcomes.items()
        }
        files = {change(folder): names for folder, names in self.files.items()}
        return replace(self, outcomes=outcomes, folder=change(self.folder), files=files)

    @classmethod
    def of(cls, saved: dict[str, Any]) -> Made:
        outcomes = {
            name: replace(
                Outcome(**each),
                data=DataChoice(**each["data"]),
                trials=[Trial(**trial) for trial in each["trials"]],
            )
            for name, each in saved["outcomes"].items()
        }
        return replace(cls(**saved), outcomes=outcomes)


def _upgrade(saved: dict[str, Any]) -> None:
    """Format 1 had at most one saved model, and its cell size was in the CRS's units."""
    saved["maps"]["cell_in_metres"] = not saved["maps"]["cell_size"]
    name = Path(saved["model"]).name
    outcomes = {name: Outcome({MODEL: saved["model"]})} if name else {}
    saved |= {"made": asdict(Made(outcomes, name)), "next_steps": {}}


@dataclass
class State:
    data: DataChoice = field(default_factory=DataChoice)
    settings: dict[str, Any] = field(default_factory=lambda: asdict(Settings()))
    maps: MapChoice = field(default_factory=MapChoice)
    made: Made = field(default_factory=Made)
    next_steps: NextChoice = field(default_factory=NextChoice)

    def write(self, project: QgsProject) -> None:
        saved = asdict(replace(self, made=self.made.with_paths(project.writePath)))
        project.writeEntry(*ENTRY, json.dumps(saved | {"version": VERSION}))

    @classmethod
    def read(cls, project: QgsProject) -> State:
        text, found = project.readEntry(*ENTRY)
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
            if saved["version"] == 1:
                _upgrade(saved)
            settings = asdict(Settings()) | saved["settings"]
            return cls(
                DataChoice(**saved["data"]),
                settings,
                MapChoice(**saved["maps"]),
                Made.of(saved["made"]).with_paths(project.readPath),
                NextChoice(**saved["next_steps"]),
            )
        except (ValueError, TypeError, KeyError) as error:
            raise GnnwrError(
                tr("The settings saved in this project cannot be read. Set them again.")
            ) from error
