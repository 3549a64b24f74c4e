from __future__ import annotations

from qgis.core import QgsProcessingParameterNumber

from ...core.worker.messages import Request
from ..layer_or_grid import LayerOrGrid
from ..options import INTEGER
from ..run import Run


class Explain(LayerOrGrid):
    """Maps how the network weighs the samples at each place.

    gate_cnn, gate_lstm and gate_att are each pathway's share of the network's features, which says
    nothing of what it is worth: training reports that. 'radius' is the effective kernel's radius
    in metres: the mean distance of the samples, by their share in the prediction. 'similarity' is
    the share of the network's attention on samples beyond the neighbourhood, chosen for being
    alike; the rest goes to near ones. Places in one 'cluster' are treated as alike.
    """

    title = "Interpretability maps"

    def declare(self) -> None:
        super().declare()
        self.add(
            QgsProcessingParameterNumber(
                "CLUSTERS", "Number of clusters", INTEGER, 5, False, 2, 50
            ),
            "How many groups of alike places to form.",
            advanced=True,
        )

    def request(self, run: Run) -> Request:
        if self.model.description.shares.get("network") == 0:
            run.progress.note(
                "This model's predictions leave the network out, so only 'radius' describes them. "
                "To keep it in, change any of its settings, or choose the thorough preset."
            )
        return Request("interpretation", {"clusters": run.get("Int", "CLUSTERS")})

    def shown(self, columns: list[str]) -> tuple[str, str]:
        return "radius", "mean"
