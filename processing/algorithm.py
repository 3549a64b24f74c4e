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
from .run import Run
from .text import icon, icon_path, tr

GROUPS = {
    "train": "Train and validate",
    "predict": "Predict",
    "explain": "Explain",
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

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> bool:
        self._refusal: Exception | None = None
        try:
            self.take_inputs(Run(self, parameters, context, feedback))
        except Exception as error:
            # Raised from here, it would reach a Python caller only as "There were errors".
            self._refusal = error
        return True

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        run = Run(self, parameters, context, feedback)
        try:
            if self._refusal:
                raise self._refusal
            with run.files, run.writers:
                self.compute(run)
                run.progress.done(1)
        except CancelledError:
            context.setLayersToLoadOnCompletion({})
            return {}
        except GnnwrError as error:
            raise QgsProcessingException(str(error)) from None
        return run.results
