"""What the dock has made in this project: the last run for each target, and its files."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from qgis.core import QgsProject, QgsVectorFileWriter, QgsVectorLayer

from ..core.errors import GnnwrError
from ..core.settings import OPTIONS, Settings
from ..core.storage.atomic import replacing
from ..core.storage.description import Description
from ..core.storage.held_out import HeldOut
from ..core.storage.model_file import read_description, read_held_out
from ..processing.text import tr
from .folders import Folders
from .state import MODEL, DataChoice, Made, Outcome, State, Trial

MOST_TRIALS = 8  # for a table that can be read at a glance


def _trial(number: int, description: Description, held_out: HeldOut) -> Trial:
    settings, names = description.settings, description.covariates
    changed = [
        f"{tr(spec.label)}: {getattr(settings, name)}"
        for name, spec in OPTIONS.items()
        if getattr(settings, name) != getattr(Settings, name)
    ]
    details = "; ".join([", ".join(names) or tr("No covariates"), *changed])
    scores = description.scores
    return Trial(number, settings.recipe.label, names, details, held_out.fingerprint, scores)


@dataclass(frozen=True)
class Opened:
    outcome: Outcome
    description: Description
    held_out: HeldOut | None


class Work:
    def __init__(self, project: QgsProject) -> None:
        self.project, self.folders = project, Folders(project)
        self.open(Made())

    def open(self, made: Made) -> None:
        self.outcomes, self.shown = made.outcomes, made.shown
        self.description: Description | None = None
        self.held_out: HeldOut | None = None
        self.folders.open(made.folder, made.files, made.owner)

    def made(self) -> Made:
        files = self.folders.listed(self._paths())
        owner = self.project.baseName() if files else ""
        return Made(self.outcomes, self.shown, self.folders.chosen, files, owner)

    @property
    def outcome(self) -> Outcome | None:
        return self.outcomes.get(self.shown)

    def opened(self) -> Opened:
        if not (self.outcome and self.description):
            raise GnnwrError(tr("Press Run, or load a model, first."))
        return Opened(self.outcome, self.description, self.held_out)

    def show(self, name: str) -> None:
        self.shown, self.description, self.held_out = name, None, None
        if self.outcome:
            self.description = read_description(self.outcome.model)
            self.held_out = read_held_out(self.outcome.model)

    def samples(self) -> QgsVectorLayer | None:
        """Feature ids only mean something in the layer that the model was trained on."""
        if not (self.outcome and self.description):
            return None
        named = self.project.mapLayersByName(self.description.origin.layer)
        layers = (self.project.mapLayer(self.outcome.data.layer), *named)
        return next((each for each in layers if isinstance(each, QgsVectorLayer)), None)

    def name_for(self, data: DataChoice) -> str:
        """A field of the same name in another layer is another target."""
        for name, outcome in self.outcomes.items():
            if (outcome.data.layer, outcome.data.target) == (data.layer, data.target):
                return name
        rival = self.outcomes.get(data.target)
        if rival and self.project.mapLayer(rival.data.layer) is not None:
            return self._free(f"{data.target} ({self.project.mapLayer(data.layer).name()})")
        return data.target

    def _free(self, name: str) -> str:
        return self._free(f"{name}′") if name in self.outcomes else name

    def keep(self, name: str, outcome: Outcome) -> None:
        earlier = self.outcomes[name].trials if name in self.outcomes else []
        self.outcomes[name] = outcome
        self.project.setDirty(True)
        self.show(name)
        if self.description and self.held_out:
            number = earlier[-1].number + 1 if earlier else 1
            trial = _trial(number, self.description, self.held_out)
            outcome.trials = [*earlier, trial][-MOST_TRIALS:]

    def load(self, path: str) -> None:
        """A copy is kept, so that it moves with the project. It replaces no run."""
        target = read_description(path).target
        folder = self.folders.new(target, "model")
        try:
            copy = shutil.copyfile(path, folder / Path(path).name)
        except OSError as error:
            raise GnnwrError(tr("Cannot copy the model: {}").format(error)) from error
        finally:
            self.folders.finish([folder])
        self.keep(self._free(f"{target} ({Path(path).name})"), Outcome({MODEL: str(copy)}))

    def save(self, path: str) -> None:
        with replacing(path) as scratch:
            shutil.copyfile(self.opened().outcome.model, scratch)

    def written(self, layer: QgsVectorLayer, name: str) -> QgsVectorLayer:
        """A temporary layer as a file among the results."""
        folder = self.folders.new(self.shown, "kept")
        path, options = str(folder / "kept.gpkg"), QgsVectorFileWriter.SaveVectorOptions()
        context = self.project.transformContext()
        failed, why, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(layer, path, context, options)
        self.folders.finish([folder])
        if failed != QgsVectorFileWriter.WriterError.NoError:
            raise GnnwrError(why)
        return QgsVectorLayer(path, name)

    def forget(self) -> None:
        del self.outcomes[self.shown]
        self.project.setDirty(True)
        self.show(next(iter(self.outcomes), ""))

    def state_of_shown(self, state: State) -> State:
        """The Data tab may since have turned to another layer or target."""
        own = self.outcome.data if self.outcome else DataChoice()
        if own.layer == state.data.layer:
            return replace(state, data=replace(state.data, target=own.target))
        return state if self.project.mapLayer(own.layer) is None else replace(state, data=own)

    def _paths(self) -> list[str]:
        return [path for outcome in self.outcomes.values() for path in outcome.files.values()]

    def tidy(self) -> None:
        self.folders.tidy(self._paths())

    def gather(self) -> None:
        """Brings the files to the results folder, wherever that now is."""
        moved: dict[Path, Path] = {}

        def followed(path: str) -> str:
            return str(moved.get(Path(path).parent, Path(path).parent) / Path(path).name)

        try:
            self.folders.gather(self._paths(), moved)
        finally:
            for outcome in self.outcomes.values():
                outcome.files = {role: followed(path) for role, path in outcome.files.items()}

    def saved(self) -> None:
        self.folders.saved(self._paths())
