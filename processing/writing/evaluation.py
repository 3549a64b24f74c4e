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
from ...core.kinds import KINDS
from ...core.storage.findings import Findings
from ...core.storage.tables import tables
from ..algorithm import Algorithm
from ..reading.coordinates import Crs
from ..reading.features import batches
from ..run import Run
from ..text import tr
from .loading import present
from .styles import Graded
from .vectors import NUMBER, TEXT, ExtendedLayer, Sink, make_fields

# The scores that the other methods also give as results.
COMPARED = {
    score.result for kind in KINDS.values() for score in kind.scores.values() if score.ranks
}


def declare(algorithm: Algorithm, all_rivals: bool, by_default: bool) -> None:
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
        "residual, fold and losh; for classes, pred_class, confidence and p_LABEL. "
        "'suspect' is 1 where a value was found implausible.",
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
    scores = [score for kind in reversed(KINDS.values()) for score in kind.scores.values()]
    numbers = {score.result: score.label for score in scores} | {
        "MORANS_I": "Moran's I of the residuals",
        "LOSH": "Mean LOSH of the target",
        "BANDWIDTH": "GWR's bandwidth; of multiscale GWR's, the narrowest",
        "AICC": "GWR's AICc",
        "ENP": "GWR's effective number of parameters",
        "ADJUSTED_R2": "GWR's adjusted R², on its own rows",
        "NUGGET": "The variogram's nugget",
        "SILL": "The variogram's sill",
        "RANGE": "The variogram's longest range, in metres",
        "ANISOTROPY": "The shortest range over the longest",
        "BEARING": "The longest range's bearing, in degrees",
    }
    numbers |= {
        f"{key}_{score.result}": f"{score.label} of {key}"
        for kind in KINDS.values()
        for key in kind.rivals[: None if all_rivals else 1]
        for score in kind.scores.values()
        if score.result in COMPARED
    }
    for name, label in numbers.items():
        algorithm.addOutput(QgsProcessingOutputNumber(name, tr(label)))


def _write_findings(run: Run, findings: Findings) -> None:
    for table in tables(findings):
        run.feedback.pushInfo("\n".join(table.lines()))
    if found := findings.regression:
        run.results |= {"BANDWIDTH": found.bandwidth, "AICC": found.fitness.aicc}
        run.results |= {"ENP": found.fitness.parameters, "ADJUSTED_R2": found.fitness.adjusted_r2}
    if findings.variogram:
        names = ("nugget", "sill", "range", "anisotropy", "bearing")
        run.results |= {name.upper(): getattr(findings.variogram, name) for name in names}


def stage_report(run: Run) -> str:
    if not run.given("REPORT"):
        return ""
    run.results["REPORT"] = run.get("FileOutput", "REPORT")
    return run.staged(run.results["REPORT"])


def write(
    run: Run, source: QgsProcessingFeatureSource, ids: np.ndarray, answer: dict[str, Any]
) -> None:
    for method, values in answer["scores"].items():
        scores = [(score, values[key]) for key, score in answer["description"].kind.scores.items()]
        text = ", ".join(f"{score.label} {score.show(value)}" for score, value in scores)
        run.feedback.pushInfo(f"{METHODS[method]}, on held-out rows: {text}")
        if method == OURS:
            run.results |= {score.result: value for score, value in scores}
        else:
            run.results |= {f"{method}_{s.result}": v for s, v in scores if s.result in COMPARED}
    run.results |= {"MORANS_I": answer["morans_i"], "LOSH": answer["losh"]} | answer["ratios"]
    _write_findings(run, answer["description"].findings)
    if run.given("IMPORTANCE"):
        fields = make_fields({"covariate": TEXT, "rmse_rise": NUMBER})
        Sink(run, "IMPORTANCE", fields, Qgis.WkbType.NoGeometry, Crs()).add_rows(
            answer["importance"].items()
        )
    if run.given("OUTPUT"):
        position = dict(zip(ids.tolist(), range(len(ids)), strict=True))
        columns = {name: np.append(values, np.nan) for name, values in answer["columns"].items()}
        layer = ExtendedLayer(run, "OUTPUT", source, list(columns), answer["description"].labels)
        for features, _ in batches(source, run.progress.part(0.95, 1, "Writing the layer")):
            rows = [position.get(feature.id(), -1) for feature in features]
            layer.add(features, {name: values[rows] for name, values in columns.items()})
        title = tr("{}: held-out residuals").format(answer["description"].target)
        present(run, "OUTPUT", title, Graded("signed", layer.names["residual"]))
