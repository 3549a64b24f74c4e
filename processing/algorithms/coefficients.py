from __future__ import annotations

from dataclasses import replace

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
)

from ...core.storage.tables import effects_table
from ...core.worker.messages import Request
from ..layer_or_grid import LayerOrGrid
from ..reading.coordinates import Crs
from ..run import Run
from ..text import tr
from ..writing.loading import present
from ..writing.significance import EffectLayers
from ..writing.vectors import NUMBER, TEXT, Sink, make_fields

_QUARTILES = ("min", "q25", "median", "q75", "max")
_NUMBERS = ("p_varies", "positive", "negative", "critical_t", "mean", "sd")


class Coefficients(LayerOrGrid):
    """Gives each covariate's local effect, with its standard error and its significance.

    b_NAME is how much the predicted mean changes for one unit of the covariate, in the data's own
    units; se_NAME is its standard error, and t_NAME their ratio. sig_NAME is 1 or -1 where the
    effect is significant at 5% after correcting for many tests, and otherwise 0. A class has the
    name NAME_CLASS, and is set against the commonest. b_const is the intercept, and local_r2 the
    local R². One layer is loaded for each effect, grey where it is not significant.

    For the GWR presets these are the usual coefficients, with the condition number local_cn;
    logistic GWR adds the odds ratio or_NAME, and Poisson GWR the rate ratio rr_NAME. For other
    models they are the slopes of the whole model at each place's own values.
    """

    title = "Local coefficients"

    def declare(self) -> None:
        super().declare()
        self.add(
            QgsProcessingParameterBoolean("POOLED", "Smooth away chance variation", True),
            "Where a constant, a plane or one hill fits an effect's slopes to within their noise, "
            "it is given in their place. The GWR presets ignore this.",
            advanced=True,
        )
        self.add(
            QgsProcessingParameterFeatureSink(
                "SUMMARY", "Summary", Qgis.ProcessingSourceType.Vector, None, True, False
            ),
            "A table of each effect over the samples: whether its 'reach' is global, regional or "
            "local, the shares where it is significant, and its quartiles.",
        )

    def request(self, run: Run) -> Request:
        return Request("coefficients", {"pooled": run.get("Boolean", "POOLED")})

    def compute(self, run: Run) -> None:
        super().compute(run)
        request = replace(self.request(run), device=self.model.device)
        effects = self.model.ask(run, "effects", run.progress.part(1, 1), request=request)
        run.feedback.pushInfo("\n".join(effects_table(effects).lines()))
        if run.given("SUMMARY"):
            kinds = {"term": TEXT, "reach": TEXT} | dict.fromkeys(_NUMBERS + _QUARTILES, NUMBER)
            Sink(run, "SUMMARY", make_fields(kinds), Qgis.WkbType.NoGeometry, Crs()).add_rows(
                [each.name, each.reach, *(getattr(each, key) for key in _NUMBERS), *each.quartiles]
                for each in effects
            )

    def show(self, run: Run, output: str, names: dict[str, str]) -> None:
        title = tr("{}: effect of ").format(self.model.description.target)
        layers = EffectLayers(names, title)
        whole = f"{self.model.description.target}: {tr(self.title).lower()}"
        present(run, output, title + layers.terms[0] if output == "OUTPUT" else whole, layers)
