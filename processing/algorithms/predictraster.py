from __future__ import annotations

from qgis.core import QgsProcessing, QgsProcessingParameterRasterDestination

from ...core.errors import InputError
from ...core.labels import CLASS, CONFIDENCE, mapped_labels, probability_name
from ...core.naming import quantile_name
from ...core.worker.messages import Request
from ..algorithm import Algorithm
from ..mapping import predict_at_once, predict_tiles
from ..reading.area import Area
from ..reading.model import ModelInputs
from ..run import LiveFeedback, Run
from ..text import tr
from ..writing import styles
from ..writing.class_styles import Classed
from ..writing.expected_error import ExpectedError
from ..writing.geotiff import GeoTiff
from ..writing.loading import present
from ..writing.preview import LARGE, Preview
from .predict import declare_summaries, parse_quantiles

Styled = styles.Graded | styles.Outside | Classed
BY_DEFAULT = ("MEAN", "VARIANCE", "CLASS", "CONFIDENCE")
# Each output's label, column, style and help.
OUTPUTS: dict[str, tuple[str, str, Styled, str]] = {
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
    "CLASS": (
        "Likeliest class",
        CLASS,
        Classed(()),
        "For a model of classes. Codes stay as they are; words are numbered from 1, and named in "
        "the raster's attribute table.",
    ),
    "PROBABILITIES": (
        "Probabilities",
        "",
        styles.Graded("probability"),
        "One band for each class. Two classes get one band, for the second.",
    ),
    "CONFIDENCE": (
        "Confidence",
        CONFIDENCE,
        styles.Graded("probability"),
        "The probability that the likeliest class is the true one.",
    ),
}


def layer_title(output: str, target: str, threshold: float | None) -> str:
    label = (
        tr("probability above {:g}").format(threshold)
        if output == "EXCEEDANCE"
        else tr(OUTPUTS[output][0]).lower()
    )
    return f"{target}: {label}"


def style_of(output: str, labels: list[str]) -> Styled:
    return Classed(tuple(labels)) if output == "CLASS" else OUTPUTS[output][2]


def probability_title(target: str, label: str) -> str:
    return tr("{}: probability of {}").format(target, label)


class PredictRaster(Algorithm):
    """Maps the predicted mean, the variance and more, or classes, as rasters.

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
                    name, label, None, True, name in BY_DEFAULT
                ),
                help,
            )
        ExpectedError.declare(self)

    def take_inputs(self, run: Run) -> None:
        self.model = ModelInputs(run)
        self.area = Area(run, self.model)

    def _wanted(self, run: Run) -> list[str]:
        """The dialog ticks outputs before it knows the model, so a temporary one may be skipped."""
        offered, asked = self.model.description.outputs, [n for n in OUTPUTS if run.given(n)]
        if not asked:
            raise InputError(f"Choose at least one output: {', '.join(offered)}.")
        wanted = [name for name in asked if name in offered]
        for name in asked:
            ticked = name in BY_DEFAULT and run.value(name) == QgsProcessing.TEMPORARY_OUTPUT
            if name not in offered and not (wanted and ticked):
                raise InputError(f"This model has no {name}. It gives: {', '.join(offered)}.")
        return wanted

    def _preview(self, run: Run, request: Request) -> list[Preview]:
        """One, already showing its coarse version, if the map is large and somebody watches."""
        grid, description = self.area.grid, self.model.description
        if not isinstance(run.feedback, LiveFeedback) or grid.width * grid.height < LARGE:
            return []
        name, title = description.outputs[0], tr("{}: being mapped").format(description.target)
        style, show = style_of(name, description.labels), run.feedback.previewed.emit
        preview = Preview(grid, OUTPUTS[name][1], title, style, show)
        first, progress = preview.first, run.progress.part(0, 0)
        preview.write(predict_at_once(run, self.model, self.area, request, first, progress))
        return [preview]

    def compute(self, run: Run) -> None:
        wanted, threshold = self._wanted(run), run.number("THRESHOLD")
        target, labels = self.model.description.target, self.model.description.labels
        quantiles = (
            parse_quantiles(run.get("String", "QUANTILES")) if "QUANTILE_BANDS" in wanted else []
        )
        if "EXCEEDANCE" in wanted and threshold is None:
            raise InputError("The probability of passing a threshold needs a threshold.")
        if "QUANTILE_BANDS" in wanted and not quantiles:
            raise InputError("The quantile bands need at least one quantile.")
        bands = {name: [column] for name, (_, column, _, _) in OUTPUTS.items()} | {
            "QUANTILE_BANDS": list(map(quantile_name, quantiles)),
            "PROBABILITIES": list(map(probability_name, mapped_labels(labels))),
        }
        files = [
            GeoTiff(run, name, self.area.grid, bands[name], labels=labels * (name == "CLASS"))
            for name in wanted
        ]
        options = {
            "quantiles": quantiles,
            "threshold": threshold,
            "of_rate": run.get("Boolean", "OF_RATE"),
            "applicability": "APPLICABILITY" in wanted,
        }
        request, expected = Request("predictions", options), ExpectedError()
        writers: list[GeoTiff | Preview] = [*files, *self._preview(run, request)]
        for tile in predict_tiles(run, self.model, self.area, request):
            expected.add(tile.columns)
            for writer in writers:
                writer.write(tile)
        expected.write(run)
        for name in wanted:
            title = layer_title(name, target, threshold)
            if name == "PROBABILITIES":
                title = probability_title(target, mapped_labels(labels)[0])
            present(run, name, title, style_of(name, labels))
