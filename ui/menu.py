"""The More menu: models in and out of the project, and a run as commands."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import Qgis, QgsProject
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QApplication

from ..processing.text import tr
from . import sharing
from .jobs import Jobs
from .map_group import remove_group
from .messages import Messages
from .questions import Questions
from .run_bar import RunBar
from .runner import Step


class Menu(QObject):
    loaded = pyqtSignal()
    removed = pyqtSignal()

    def __init__(self, bar: RunBar, jobs: Jobs, questions: Questions, messages: Messages) -> None:
        super().__init__(bar)
        self.jobs, self.work, self.questions, self.messages = jobs, jobs.work, questions, messages
        add, commands, python = bar.add_action, sharing.as_commands, sharing.as_python
        add(tr("Load a model…"), "mActionFileOpen.svg", self._ask_to_load)
        self._save = add(tr("Save the model…"), "mActionFileSave.svg", self._ask_to_save)
        add(tr("Copy as qgis_process commands"), "mActionTerminal.svg", lambda: self.copy(commands))
        add(tr("Copy as Python"), "mIconPythonFile.svg", lambda: self.copy(python))
        self._remove = add(
            tr("Remove this model and its maps"), "mActionDeleteSelected.svg", self._ask_to_remove
        )

    def enable(self) -> None:
        self._save.setEnabled(bool(self.work.description))
        self._remove.setEnabled(bool(self.work.outcome))

    def _ask_to_load(self) -> None:
        if path := self.questions.ask_for_model():
            self.load(path)

    def _ask_to_save(self) -> None:
        if path := self.questions.ask_where_to_save():
            self.save(path)

    def _ask_to_remove(self) -> None:
        if self.questions.confirm_removal():
            self.remove()

    def load(self, path: str) -> None:
        with self.messages.reporting():
            self.work.load(path)
            self.loaded.emit()

    def save(self, path: str) -> None:
        with self.messages.reporting():
            self.work.save(path)
            text = tr(
                "Saved. The file holds the training locations and values, so share it only as you "
                "would share them."
            )
            self.messages.tell(text, Qgis.MessageLevel.Success)

    def remove(self) -> None:
        remove_group(self.work.project, self.work.shown)
        with self.messages.reporting():
            self.work.forget()
        self.removed.emit()

    def copy(self, write: Callable[[list[Step], QgsProject], str]) -> None:
        with self.messages.reporting():
            steps = sharing.apart(self.jobs.to_copy())
            QApplication.clipboard().setText(write(steps, self.work.project))
            text = tr("Copied. The outputs go to the folder that it is run in.")
            self.messages.tell(text, Qgis.MessageLevel.Success)
