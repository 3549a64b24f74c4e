from __future__ import annotations

import re

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ...core.errors import InputError
from ...core.labels import CLASS
from ...core.worker.messages import Request
from ..algorithm import Algorithm
from ..mapping import extend_features
from ..options import DOUBLE
from ..reading.model import ModelInputs, Places
from ..run import Run
from ..text import tr
from ..writing.class_styles import Classed
from ..writing.expected_error import ExpectedError
from ..writing.loading import present
from ..writing.styles import Graded

MOST_QUANTILES = 200


def declare_summaries(algorithm: Algorithm) -> None:
    algorithm.add(
        QgsProcessingParameterString("QUANTILES", "Quantiles (%)", "5,50,95", optional=True),
        "Percentages, separated by commas. 5 and 95 bound the 90% interval; 50 is the median.",
    )
    algorithm.add(
        QgsProcessingParameterNumber("THRESHOLD", "Threshold", DOUBLE, optional=True),
        "Gives the probability that a new observation is above this value. For counts with an "
        "exposure, give it for one unit of exposure. Where the exposure is unknown, as on a grid, "
        "it can only ask about the underlying rate.",
    )
    algorithm.add(
        QgsProcessingParameterBoolean("OF_RATE", "The threshold is for the underlying rate", False),
        "For counts. On, it asks whether the true rate is above the threshold, as a map of risk "
        "does. Off, it asks whether a new count would be, which also depends on chance.",
        advanced=True,
    )


def parse_quantiles(text: str) -> list[float]:
    if "," in text and ";" in text:
        raise InputError("Write percentages with a decimal point, such as 2.5,97.5.")
    words = re.findall(r"[^,;%\s]+", text)
    for word in words:
        if not (re.fullmatch(r"\d{0,2}(\.\d{1,4})?", word) and float(word) > 0):
            raise InputError(
                f"'{word}' is no quantile. Give percentages between 0 and 100, such as 5,50,95."
            )
    percentages = list(dict.fromkeys(map(float, words)))
    if len(percentages) > MOST_QUANTILES:
        raise InputError(f"At most {MOST_QUANTILES} quantiles can be asked for.")
    if percentages and 0.5 <= max(percentages) < 1:
        raise InputError("Quantiles are percentages: write 5,50,95, not 0.05,0.5,0.95.")
    return percentages


class Predict(Algorithm):
    """Predicts the target's distribution at each feature of a layer.

    The output is every input feature, in order, with pred_mean, pred_var, pred_sd and a field for
    each quantile, such as pred_q5. A threshold adds p_exceed. A feature without geometry gets empty
    cells.

    A model of classes gives pred_class, the likeliest one; its probability, confidence; and p_LABEL
    for each class.
    """

    title, section = "Predict at features", "predict"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        self.add(
            QgsProcessingParameterFeatureSource(
                "INPUT", "Places", [Qgis.ProcessingSourceType.VectorAnyGeometry]
            ),
            "Where to predict. Its fields supply the covariates of the same names.",
        )
        ModelInputs.declare_covariates(self)
        declare_summaries(self)
        self.add(
            QgsProcessingParameterBoolean(
                "APPLICABILITY", "Mark places outside the training data", False
            ),
            "Adds the field 'outside': 0 like the samples, 1 far from them, 2 unusual "
            "covariates, 3 both.",
            advanced=True,
        )
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", "Predictions"),
            "The features, with the predictions added.",
        )
        ExpectedError.declare(self)

    def take_inputs(self, run: Run) -> None:
        self.places = Places(ModelInputs(run), run.source("INPUT"), run.progress)

    def compute(self, run: Run) -> None:
        options = {
            "quantiles": parse_quantiles(run.get("String", "QUANTILES")),
            "threshold": run.number("THRESHOLD"),
            "of_rate": run.get("Boolean", "OF_RATE"),
            "applicability": run.get("Boolean", "APPLICABILITY"),
        }
        request, expected = Request("predictions", options), ExpectedError()
        layer = extend_features(run, self.places, request, "OUTPUT", expected.add)
        expected.write(run)
        description = self.places.model.description
        if "pred_mean" in layer.names:
            title = tr("{}: predicted mean").format(description.target)
            present(run, "OUTPUT", title, Graded("mean", layer.names["pred_mean"]))
        else:
            title = tr("{}: likeliest class").format(description.target)
            present(run, "OUTPUT", title, Classed(tuple(description.labels), layer.names[CLASS]))
