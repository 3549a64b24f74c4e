from __future__ import annotations

from qgis.core import QgsProcessingParameterNumber

from ...core.worker.messages import Request
from ..layer_or_grid import LayerOrGrid
from ..options import INTEGER
from ..run import Run


class Contributions(LayerOrGrid):
    """Splits each prediction into a base, the location's part and each covariate's part.

    c_base is the mean prediction over the samples. c_location and c_NAME say how much the place,
    with its time, and each covariate add to that or take from it, in the target's units. They add
    up to pred_mean. They are Shapley values: they describe the model, and do not show causes.
    """

    title = "Contributions"

    def declare(self) -> None:
        super().declare()
        self.add(
            QgsProcessingParameterNumber(
                "BACKGROUND", "Samples to compare with", INTEGER, 0, False, 0, 1000
            ),
            "How many typical samples stand for them all. More take longer, and share out the "
            "covariates' interactions more exactly. 0 follows the number of covariates.",
            advanced=True,
        )

    def request(self, run: Run) -> Request:
        return Request("contributions", {"background": run.get("Int", "BACKGROUND")})

    def shown(self, columns: list[str]) -> tuple[str, str]:
        return "c_location", "signed"
