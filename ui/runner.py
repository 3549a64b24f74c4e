"""Runs algorithms one after another, as background tasks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProject,
    QgsTask,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..core.errors import GnnwrError
from ..processing.provider import PROVIDER_ID
from ..processing.run import LiveFeedback
from ..processing.text import tr

Results = dict[str, Any]


@dataclass
class Step:
    name: str
    parameters: dict[str, Any]
    time: float = 1.0  # relative to the other steps
    then: Callable[[Results], None] | None = None
    results: Results = field(default_factory=dict)  # this and the notes: once it has run
    notes: list[str] = field(default_factory=list)

    @property
    def algorithm(self) -> QgsProcessingAlgorithm:
        return QgsApplication.processingRegistry().algorithmById(f"{PROVIDER_ID}:{self.name}")


def project_context(project: QgsProject) -> QgsProcessingContext:
    context = QgsProcessingContext()
    context.setProject(project)
    return context


class _Feedback(LiveFeedback):
    error = ""

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.error = self.error or error
        super().reportError(error, fatalError)


class Runner(QObject):
    progress = pyqtSignal(int)
    stage = pyqtSignal(str)
    noted = pyqtSignal(str)
    loss = pyqtSignal(int, float, float)
    previewed = pyqtSignal(object)
    step_done = pyqtSignal(object, object, str)  # the step, its results, and its log
    ended = pyqtSignal(bool, str)  # whether it succeeded; an error, or "" if cancelled

    def __init__(self, project: QgsProject, hidden: bool = False) -> None:
        super().__init__()
        self.project, self.flags = (
            project,
            QgsTask.Flag.CanCancel | QgsTask.Flag.Silent | QgsTask.Flag.CancelWithoutPrompt,
        )
        if hidden:
            self.flags |= QgsTask.Flag.Hidden
        self.task: QgsProcessingAlgRunnerTask | None = None
        self.steps: list[Step] = []
        self.position = 0

    @property
    def busy(self) -> bool:
        return self.task is not None

    def start(self, steps: list[Step]) -> None:
        self.steps, self.position, self.context = steps, 0, project_context(self.project)
        self._start_step()

    def _start_step(self) -> None:
        # The task only borrows the context and the feedback, so they are held here until it ends.
        step, self.feedback = self.steps[self.position], _Feedback()
        self.feedback.progressChanged.connect(self._report)
        self.feedback.stage.connect(self.stage)
        self.feedback.noted.connect(self._note)
        self.feedback.loss.connect(self.loss)
        self.feedback.previewed.connect(self.previewed)
        self.stage.emit(step.algorithm.displayName())
        self.task = QgsProcessingAlgRunnerTask(
            step.algorithm, step.parameters, self.context, self.feedback, self.flags
        )
        self.task.executed.connect(self._executed)
        QgsApplication.taskManager().addTask(self.task)

    def _note(self, text: str) -> None:
        self.steps[self.position].notes.append(text)
        self.noted.emit(text)

    def _report(self, percent: float) -> None:
        times = [step.time for step in self.steps]
        done = (
            sum(times[: self.position])
            + sum(times[self.position : self.position + 1]) * percent / 100
        )
        self.progress.emit(int(100 * done / sum(times)))

    def _executed(self, succeeded: bool, results: Results) -> None:
        step = self.steps[self.position]
        if self.feedback.isCanceled() or not succeeded:
            self.task = None
            self.ended.emit(
                False,
                "" if self.feedback.isCanceled() else self.feedback.error or tr("The job failed."),
            )
            return
        step.results = results
        self.step_done.emit(step, results, self.feedback.htmlLog())
        try:
            if step.then:
                step.then(results)
        except Exception as error:
            self.task = None
            self.ended.emit(False, str(error))
            if isinstance(error, GnnwrError):
                return
            raise
        self.task = None
        self.position += 1
        if self.position < len(self.steps):
            self._start_step()
        else:
            self.ended.emit(True, "")

    def drop_the_rest(self) -> None:
        """The running step ends unheeded, and no other starts."""
        if self.busy:
            del self.steps[self.position + 1 :]
            self.steps[self.position].then = None

    def cancel(self) -> None:
        if self.task:
            self.feedback.cancel()
            self.task.cancel()

    def shut_down(self) -> None:
        """Cancels, and returns once the task no longer uses anything of the plugin's."""
        self.blockSignals(True)
        if task := self.task:
            self.cancel()
            task.waitForFinished(10_000)
            QgsApplication.processEvents()  # delivers `executed` while this object still lives
