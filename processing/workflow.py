"""A shipped Processing model. Its outputs are checked before its first step, as an algorithm's
are, since some are written by QGIS's own algorithms."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingModelAlgorithm

from ..core.errors import GnnwrError, InputError
from .run import Run, plain
from .writing.destinations import Destination, check_outputs


class Workflow(QgsProcessingModelAlgorithm):
    def createInstance(self) -> Workflow:
        copy = Workflow()
        copy.fromFile(self.sourceFilePath())
        copy.setSourceFilePath(self.sourceFilePath())
        return copy

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        valid, message = super().checkParameterValues(plain(parameters), context)
        try:
            if valid:
                self._check_outputs(Run(self, parameters, context, None))
        except GnnwrError as error:
            return False, str(error)
        return valid, message

    def _check_outputs(self, run: Run) -> None:
        loaded = check_outputs(run)
        for output in self.destinationParameterDefinitions():
            destination = Destination.of(run, output.name())
            if destination in loaded and output.metadata()["_modelChildProvider"] == "native":
                raise InputError(
                    f"{destination.file} is open as a layer, which would not follow the new file. "
                    "Remove the layer, or choose another file."
                )
