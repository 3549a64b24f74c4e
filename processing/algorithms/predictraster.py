from __future__ import annotations

from qgis.core import QgsProcessingParameterRasterDestination

from ...core.errors import InputError
from ...core.naming import quantile_name
from ...core.worker.messages import Request
from ..algorithm import Algorithm
from ..mapping import predict_tiles
from ..reading.area import Area
from ..reading.model import ModelInputs
from ..run import Run
from ..text import tr
from ..writing import styles
from ..writing.geotiff import GeoTiff
from ..writing.loading import present
from .predict import declare_summaries, parse_quantiles

# Each output's label, column, style and help.
OUTPUTS: dict[str, tuple[str, str, styles.Graded | styles.Outside, str]] = {
    "MEAN": (
        "Predicted mean",
        "pred_mean",
        styles.Graded("mean"),
        "The best single estimate in each cell.",
    ),
    "VARIANCE": (
        "Variance",
        "pred_var",
        styles.Graded("spread", power=2),
        "How uncertain a new measurement in each cell is.",
    ),
    "SD": (
        "Standard deviation",
        "pred_sd",
        styles.Graded("spread"),
        "The same uncertainty, in the target's units.",
    ),
    "QUANTILE_BANDS": ("Quantiles", "", styles.Graded("mean"), "One band for each quantile."),
    "EXCEEDANCE": (
        "Probability above the threshold",
        "p_exceed",
        styles.Graded("probability"),
        "From 0 to 1. It needs a threshold.",
    ),
    "APPLICABILITY": (
        "Applicability",
        "outside",
        styles.Outside(),
        "0 like the samples, 1 far from them, 2 unusual covariates, 3 both.",
    ),
}


def layer_title(output: str, target: str, threshold: float | None) -> str:
    label = (
        tr("probability above {:g}").format(threshold)
        if output == "EXCEEDANCE"
        else tr(OUTPUTS[output][0]).lower()
    )
    return f"{target}: {label}"


class PredictRaster(Algorithm):
    """Maps the predicted mean, the variance and more as rasters.

    Each covariate comes from a raster of its name or from a constant. A field with neither is
    treated as unknown: it is estimated from nearby samples, and the variance widens to match. Cells
    where a raster has no data stay empty.
    """

    title, section = "Predict rasters", "predict"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        ModelInputs.declare_covariates(self)
        Area.declare(self)
        declare_summaries(self)
        for name, (label, _, _, help) in OUTPUTS.items():
            self.add(
                QgsProcessingParameterRasterDestination(
                    name, label, None, True, name in ("MEAN", "VARIANCE")
                ),
                help,
            )

    def take_inputs(self, run: Run) -> None:
        self.model = ModelInputs(run)
        self.area = Area(run, self.model)

    def compute(self, run: Run) -> None:
        wanted, threshold = [name for name in OUTPUTS if run.given(name)], run.number("THRESHOLD")
        quantiles = (
            parse_quantiles(run.get("String", "QUANTILES")) if "QUANTILE_BANDS" in wanted else []
        )
        if not wanted:
            raise InputError(f"Choose at least one output: {', '.join(OUTPUTS)}.")
        offered = [*self.model.description.kind.outputs, "APPLICABILITY"]
        if lacking := [name for name in wanted if name not in offered]:
            raise InputError(f"This model has no {lacking[0]}. It gives: {', '.join(offered)}.")
        if "EXCEEDANCE" in wanted and threshold is None:
            raise InputError("The probability of passing a threshold needs a threshold.")
        if "QUANTILE_BANDS" in wanted and not quantiles:
            raise InputError("The quantile bands need at least one quantile.")
        bands = {
            name: [OUTPUTS[name][1]] if OUTPUTS[name][1] else list(map(quantile_name, quantiles))
            for name in wanted
        }
        files = [GeoTiff(run, name, self.area.grid, columns) for name, columns in bands.items()]
        options = {
            "quantiles": quantiles,
            "threshold": threshold,
            "applicability": "APPLICABILITY" in wanted,
        }
        for tile in predict_tiles(run, self.model, self.area, Request("predictions", options)):
            for file in files:
                file.write(tile)
        for name in wanted:
            present(
                run,
                name,
                layer_title(name, self.model.description.target, threshold),
                OUTPUTS[name][2],
            )
