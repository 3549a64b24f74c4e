"""One run of an algorithm: its parameters, its feedback, its worker and its unfinished files."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsVariantUtils,
)
from qgis.PyQt.QtCore import pyqtSignal

from ..core.errors import CancelledError, InputError
from ..core.progress import Event, Progress
from ..core.storage.atomic import replacing
from .engine import interpreter
from .text import tr


class LiveFeedback(QgsProcessingFeedback):
    """Also passes on what a live display needs."""

    loss = pyqtSignal(int, float, float)
    stage = pyqtSignal(str)
    noted = pyqtSignal(str)


class Run:
    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> None:
        self.algorithm, self.parameters, self.context = algorithm, parameters, context
        self.feedback = feedback or QgsProcessingFeedback()
        self.progress = Progress(self._show)
        self.files = ExitStack()  # on success, moves every staged output into place
        self.writers = ExitStack()  # all are closed before any file is moved
        self.results: dict[str, Any] = {}
        self.notes: list[str] = []
        self._staged: set[Path] = set()

    def get(self, kind: str, name: str, *extra: Any) -> Any:
        """`get("Int", "SEED")` is `parameterAsInt(parameters, "SEED", context)`."""
        return getattr(self.algorithm, f"parameterAs{kind}")(
            self.parameters, name, self.context, *extra
        )

    def given(self, name: str) -> bool:
        value = self.parameters.get(name)
        return not (QgsVariantUtils.isNull(value) or value in ("", []))

    def number(self, name: str) -> float | None:
        return self.get("Double", name) if self.given(name) else None

    def source(self, name: str) -> QgsProcessingFeatureSource:
        """None if an optional source is not given."""
        source = self.get("Source", name) if self.given(name) else None
        if source is None and self.given(name):
            raise InputError(self.algorithm.invalidSourceError(self.parameters, name))
        return source

    def staged(self, path: str) -> str:
        """Where to write a file so that it reaches `path` only if the whole run succeeds."""
        final = Path(path).resolve()
        if final in self._staged:
            raise InputError(f"Two outputs have the same file, {path}. Give each its own.")
        self._staged.add(final)
        self.files.push(lambda error, *_: None if error else _drop_side_files(final))
        return str(self.files.enter_context(replacing(final)))

    def check_cancelled(self) -> None:
        if self.feedback.isCanceled():
            raise CancelledError("Cancelled.")

    def warm_up(self) -> None:
        """Lets the worker import torch while the layer is being read."""
        interpreter.WORKER.start(interpreter.require())

    def call(self, job: str, progress: Progress, **arguments: Any) -> Any:
        def relay(event: Event) -> None:
            if "fraction" in event:
                progress.done(event["fraction"])
            else:
                self._show(event)

        return interpreter.WORKER.call(
            interpreter.require(), job, arguments, relay, self.feedback.isCanceled
        )

    def _show(self, event: Event) -> None:
        feedback, live = self.feedback, isinstance(self.feedback, LiveFeedback)
        if "fraction" in event:
            self.check_cancelled()
            feedback.setProgress(max(feedback.progress(), 100 * event["fraction"]))
        elif "stage" in event:
            feedback.setProgressText(tr(event["stage"]))
            if live:
                feedback.stage.emit(tr(event["stage"]))
        elif "note" in event and event["note"] not in self.notes:
            self.notes.append(event["note"])
            feedback.pushWarning(event["note"])
            if live:
                feedback.noted.emit(event["note"])
        elif "loss" in event and live:
            feedback.loss.emit(*event["loss"])
        elif "details" in event:
            feedback.pushDebugInfo(event["details"])


def _drop_side_files(path: Path) -> None:
    """Statistics, overviews and indexes of the file that was replaced would describe the old
    data."""
    for ending in (".aux.xml", ".ovr", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
    if path.suffix.lower() == ".shp":
        for suffix in (".qix", ".sbn", ".sbx"):
            path.with_suffix(suffix).unlink(missing_ok=True)
