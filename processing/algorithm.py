"""The base of every algorithm."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
)
from qgis.PyQt.QtGui import QIcon

from ..core.errors import CancelledError, GnnwrError
from .run import Run, plain
from .text import icon, icon_path, tr
from .writing.destinations import Destination, check_outputs, following, layers_over

GROUPS = {
    "train": "Train and validate",
    "predict": "Predict",
    "explain": "Explain",
    "plan": "What to do next",
    "setup": "Set-up and examples",
}


class Algorithm(QgsProcessingAlgorithm):
    """The id is the class's name in lower case, and the help is its docstring."""

    title: str
    section: str  # a key of GROUPS, and the icon's name

    def declare(self) -> None:
        """Add the parameters and outputs."""

    def take_inputs(self, run: Run) -> None:
        """On the main thread: take what is needed from live layers."""

    def compute(self, run: Run) -> None:
        """On a background thread: do the work, and fill `run.results`."""
        raise NotImplementedError

    def add(
        self, parameter: QgsProcessingParameterDefinition, help: str, advanced: bool = False
    ) -> None:
        parameter.setDescription(tr(parameter.description()))
        parameter.setHelp(tr(help))
        if advanced:
            parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
        self.addParameter(parameter)

    def name(self) -> str:
        return type(self).__name__.lower()

    def displayName(self) -> str:
        return tr(self.title)

    def group(self) -> str:
        return tr(GROUPS[self.section])

    def groupId(self) -> str:
        return self.section

    def icon(self) -> QIcon:
        return icon(self.section)

    def svgIconPath(self) -> str:
        return icon_path(self.section)

    def tags(self) -> list[str]:
        return tr("regression,interpolation,kriging,gwr,neural,uncertainty").split(",")

    def shortHelpString(self) -> str:
        paragraphs = (type(self).__doc__ or "").split("\n\n")
        return "\n\n".join(tr(" ".join(paragraph.split())) for paragraph in paragraphs)

    def shortDescription(self) -> str:
        return self.shortHelpString().partition("\n")[0]

    def createInstance(self) -> Algorithm:
        return type(self)()

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.declare()

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        return super().checkParameterValues(plain(parameters), context)

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> bool:
        self._refusals: list[Exception] = []
        self._loaded: list[Destination] = []
        self._unfinished: Run | None = None
        run = Run(self, parameters, context, feedback)
        self._notes = run.notes
        try:
            self._loaded = check_outputs(run)
            self.take_inputs(run)
        except Exception as error:
            # Raised from here, it would reach a Python caller only as "There were errors".
            self._refusals.append(error)
        return True

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        run = Run(self, parameters, context, feedback)
        run.notes = self._notes
        try:
            if self._refusals:
                raise self._refusals.pop()  # kept, its traceback would hold the inputs open
            with run.files:
                with run.writers:
                    self.compute(run)
                    run.progress.done(1)
                if self._loaded:  # only the main thread may take a file from under a layer
                    run.files, self._unfinished = run.files.pop_all(), run
        except CancelledError:
            context.setLayersToLoadOnCompletion({})
            return {}
        except GnnwrError as error:
            raise QgsProcessingException(str(error)) from None
        return run.results

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        run, self._unfinished = self._unfinished, None
        if run:
            run.context = context
            try:
                with run.files, following(layers_over(run, self._loaded)):
                    run.files.close()
            except GnnwrError as error:
                raise QgsProcessingException(str(error)) from None
        return {}
