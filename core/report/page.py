"""Fills the report's template."""

from __future__ import annotations

from datetime import date
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..analysis.evaluation import Evaluation
from ..analysis.methods import METHODS, OURS
from ..readable import readable
from ..settings import OPTIONS
from ..versions import versions
from . import figures


def _settings(evaluation: Evaluation) -> dict[str, object]:
    settings, shown = evaluation.description.settings, {}
    for name, spec in OPTIONS.items():
        value = getattr(settings, name)
        relevant = (spec.section == "gwr") == (
            settings.preset == "gwr"
        ) and settings.preset != "kriging"
        if relevant or spec.section == "main" or name == "seed":
            shown[spec.label] = (spec.choices or {}).get(
                value, spec.zero if spec.zero and not value else value
            )
    return {
        label: {True: "On", False: "Off"}[v] if isinstance(v, bool) else v
        for label, v in shown.items()
    }


def write_report(path: str, evaluation: Evaluation, notes: list[str]) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"number": readable, "percent": "{:.0%}".format}
    scores = evaluation.scores
    rival = min((name for name in scores if name != OURS), key=lambda name: scores[name]["crps"])
    page = environment.get_template("report.html").render(
        e=evaluation,
        d=evaluation.description,
        ours=scores[OURS],
        rival=METHODS[rival],
        methods=METHODS,
        gates={OPTIONS[name].label: gate for name, gate in evaluation.description.gates.items()},
        gain=1 - scores[OURS]["crps"] / (scores[rival]["crps"] + 1e-300),
        best={key: min(each[key] for each in scores.values()) for key in ("rmse", "mae", "crps")},
        losh=np.quantile(evaluation.losh, [0.05, 0.95]),
        scatter=figures.observed_against_predicted(evaluation),
        calibration=figures.calibration(evaluation),
        residual_map=figures.residual_map(evaluation),
        notes=dict.fromkeys(notes),
        settings=_settings(evaluation),
        versions=versions(),
        today=date.today().isoformat(),
    )
    Path(path).write_text(page, encoding="utf-8")
