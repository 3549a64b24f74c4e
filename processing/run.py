"""One run of an algorithm: its parameters, its feedback, its worker and its unfinished files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsVariantUtils,
)
from qgis.PyQt.QtCore import pyqtSignal

from ..core.errors import CancelledError, InputError
from ..core.progress import Event, Progress
from ..core.storage.atomic import replacing
from .engine import interpreter
from .files import side_files
from .reading.delimited import note_lost_rows
from .text import tr


class LiveFeedback(QgsProcessingFeedback):
    """Also passes on what a live display needs."""

    loss = pyqtSignal(int, float, float)
    stage = pyqtSignal(str)
    noted = pyqtSignal(str)
    previewed = pyqtSignal(object)


def plain(value: Any) -> Any:
    """With Python's own values for NumPy's, which QGIS cannot read."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    return value.tolist() if isinstance(value, (np.generic, np.ndarray)) else value


class Run:
    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> None:
        self.algorithm, self.parameters, self.context = algorithm, plain(parameters), context
        self.feedback = feedback or QgsProcessingFeedback()
        self.progress = Progress(self._show)
        self.files = ExitStack()  # on success, moves every staged output into place
        self.writers = ExitStack()  # all are closed before any file is moved
        self.results: dict[str, Any] = {}
        self.notes: list[str] = []
        self._percent = 0.0  # the feedback's own may be that of a whole model or batch

    def get(self, kind: str, name: str, *extra: Any) -> Any:
        """`get("Int", "SEED")` is `parameterAsInt(parameters, "SEED", context)`."""
        return getattr(self.algorithm, f"parameterAs{kind}")(
            self.parameters, name, self.context, *extra
        )

    def value(self, name: str) -> Any:
        """What was given, without the wrappers that dialogs and models put around it."""
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        elif isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        if isinstance(value, QgsProperty):
            value = value.value(self.context.expressionContext())[0]
        return value

    def given(self, name: str) -> bool:
        value = self.value(name)
        return not (QgsVariantUtils.isNull(value) or value in ("", []))

    def layers(self, name: str) -> list[QgsMapLayer]:
        """The layers behind a feature source or a list of layers."""
        if self.algorithm.parameterDefinition(name).type() == "multilayer":
            return self.get("LayerList", name)
        layer = self.value(name)
        if isinstance(layer, str):
            hint = QgsProcessingUtils.LayerHint.Vector
            layer = QgsProcessingUtils.mapLayerFromString(layer, self.context, True, hint)
        return [layer] if isinstance(layer, QgsMapLayer) else []

    def number(self, name: str) -> float | None:
        return self.get("Double", name) if self.given(name) else None

    def source(self, name: str) -> QgsProcessingFeatureSource:
        """None if an optional source is not given."""
        source = self.get("Source", name) if self.given(name) else None
        if source is None and self.given(name):
            raise InputError(self.algorithm.invalidSourceError(self.parameters, name))
        for layer in self.layers(name) if source is not None else ():
            note_lost_rows(layer, self.progress)
        return source

    def staged(self, path: str) -> str:
        """Where to write a file so that it reaches `path` only if the whole run succeeds."""
        return str(self.files.enter_context(_replacing_with_side_files(Path(path).resolve())))

    def check_cancelled(self) -> None:
        if self.feedback.isCanceled():
            raise CancelledError("Cancelled.")

    def warm_up(self) -> None:
        """Lets the worker import torch while the layer is being read."""
        interpreter.WORKER.start(interpreter.require())

    def call(self, job: str, progress: Progress, **arguments: Any) -> Any:
        relay = partial(self.relay, progress=progress)
        return interpreter.WORKER.call(
            interpreter.require(), job, arguments, relay, self.feedback.isCanceled
        )

    def relay(self, event: Event, progress: Progress) -> None:
        if "fraction" in event:
            progress.done(event["fraction"])
        else:
            self._show(event)

    def _show(self, event: Event) -> None:
        feedback, live = self.feedback, isinstance(self.feedback, LiveFeedback)
        if "fraction" in event:
            self.check_cancelled()
            self._percent = max(self._percent, 100 * event["fraction"])
            feedback.setProgress(self._percent)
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


@contextmanager
def _replacing_with_side_files(path: Path) -> Iterator[Path]:
    """The old file's statistics, overviews and indexes would describe the old data. The new one's
    stay: a CRS that GeoTIFF cannot hold is in its .aux.xml."""
    with replacing(path) as scratch:
        yield scratch
        written = {each.name for each in scratch.parent.iterdir()}

    suffixes = {".shp": (".qix", ".sbn", ".sbx", ".prj", ".qpj"), ".csv": (".csvt",)}
    names = side_files(path.name)
    names |= {path.stem + suffix for suffix in suffixes.get(path.suffix.lower(), ())}
    for name in names - written:
        path.with_name(name).unlink(missing_ok=True)
