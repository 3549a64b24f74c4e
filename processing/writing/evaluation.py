"""The outputs that `train` and `validate` share."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsProcessingFeatureSource,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFileDestination,
)

from ...core.analysis.methods import METHODS, OURS
from ...core.readable import readable
from ..algorithm import Algorithm
from ..reading.coordinates import Crs
from ..reading.features import batches
from ..run import Run
from ..text import tr
from .loading import present
from .styles import Graded
from .vectors import NUMBER, TEXT, ExtendedLayer, Sink, make_fields

SCORES = {
    "rmse": ("RMSE", "RMSE"),
    "mae": ("MAE", "MAE"),
    "bias": ("BIAS", "Bias"),
    "r2": ("R2", "R²"),
    "crps": ("CRPS", "CRPS"),
    "coverage50": ("COVERAGE_50", "Coverage of the 50% interval"),
    "coverage90": ("COVERAGE_90", "Coverage of the 90% interval"),
    "coverage95": ("COVERAGE_95", "Coverage of the 95% interval"),
}


def declare(algorithm: Algorithm, rivals: list[str], by_default: bool) -> None:
    algorithm.add(
        QgsProcessingParameterFileDestination(
            "REPORT", "Report", "HTML files (*.html)", None, True, by_default
        ),
        "One self-contained page with the scores, plots, importance and settings.",
    )
    algorithm.add(
        QgsProcessingParameterFeatureSink(
            "OUTPUT", "Out-of-fold predictions", optional=True, createByDefault=by_default
        ),
        "Every row. Those that were held out have pred_mean, pred_var, pred_sd, quantiles, "
        "residual, fold and losh.",
    )
    algorithm.add(
        QgsProcessingParameterFeatureSink(
            "IMPORTANCE",
            "Covariate importance",
            Qgis.ProcessingSourceType.Vector,
            None,
            True,
            False,
        ),
        "A table of how much the held-out RMSE rises, in percent, when each covariate is shuffled.",
    )
    numbers = dict(SCORES.values()) | {
        "MORANS_I": "Moran's I of the residuals",
        "LOSH": "Mean LOSH of the target",
    }
    numbers |= {
        f"{key}_{score}": f"{score} of {key}" for key in rivals for score in ("RMSE", "CRPS")
    }
    for name, label in numbers.items():
        algorithm.addOutput(QgsProcessingOutputNumber(name, tr(label)))


def stage_report(run: Run) -> str:
    if not run.given("REPORT"):
        return ""
    run.results["REPORT"] = run.get("FileOutput", "REPORT")
    return run.staged(run.results["REPORT"])


def write(
    run: Run, source: QgsProcessingFeatureSource, ids: np.ndarray, answer: dict[str, Any]
) -> None:
    for method, scores in answer["scores"].items():
        text = ", ".join(
            f"{label} {readable(scores[key])}"
            for key, (_, label) in SCORES.items()
            if key != "coverage95"
        )
        run.feedback.pushInfo(f"{METHODS[method]}, on held-out rows: {text}")
        if method == OURS:
            run.results |= {name: scores[key] for key, (name, _) in SCORES.items()}
        else:
            run.results |= {f"{method}_{key.upper()}": scores[key] for key in ("rmse", "crps")}
    run.results |= {"MORANS_I": answer["morans_i"], "LOSH": answer["losh"]}
    if run.given("IMPORTANCE"):
        fields = make_fields({"covariate": TEXT, "rmse_rise": NUMBER})
        Sink(run, "IMPORTANCE", fields, Qgis.WkbType.NoGeometry, Crs()).add_rows(
            answer["importance"].items()
        )
    if run.given("OUTPUT"):
        position = dict(zip(ids[answer["rows"]].tolist(), range(len(ids)), strict=False))
        columns = {name: np.append(values, np.nan) for name, values in answer["columns"].items()}
        layer = ExtendedLayer(run, "OUTPUT", source, list(columns))
        for features, _ in batches(source, run.progress.part(0.95, 1, "Writing the layer")):
            rows = [position.get(feature.id(), -1) for feature in features]
            layer.add(features, {name: values[rows] for name, values in columns.items()})
        title = tr("{}: held-out residuals").format(answer["description"].target)
        present(run, "OUTPUT", title, Graded("signed", layer.names["residual"]))
