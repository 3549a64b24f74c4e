"""EXPECTED_RMSE: the error to expect over the very places that were predicted."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsProcessingOutputNumber

from ...core.readable import readable
from ..algorithm import Algorithm
from ..run import Run
from ..text import tr


class ExpectedError:
    @staticmethod
    def declare(algorithm: Algorithm) -> None:
        label = tr("The RMSE to expect over these places")
        algorithm.addOutput(QgsProcessingOutputNumber("EXPECTED_RMSE", label))

    def __init__(self) -> None:
        self.total, self.count = 0.0, 0

    def add(self, columns: dict[str, np.ndarray]) -> None:
        variance = columns.get("pred_var", np.zeros(0))
        self.total += float(np.nansum(variance))
        self.count += int(np.isfinite(variance).sum())

    def write(self, run: Run) -> None:
        if self.count:
            run.results["EXPECTED_RMSE"] = rmse = (self.total / self.count) ** 0.5
            run.feedback.pushInfo(
                f"Over these {self.count:,} places, expect an RMSE of about {readable(rmse)}."
            )
