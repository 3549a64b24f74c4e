"""Fills the report's template."""

from __future__ import annotations

from datetime import date
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..analysis.evaluation import Evaluation
from ..analysis.methods import METHODS, OURS
from ..analysis.ratios import MEASURES
from ..numerics import TINY
from ..readable import readable
from ..settings import NETWORK_EXPERT, OPTIONS, sections
from ..versions import versions
from . import account, figures
from .evidence import evidence
from .maps import maps
from .sheet import Sheet

OF_THE_NETWORK = ("network", "blend", *NETWORK_EXPERT)  # a classic preset ignores these


def _settings(evaluation: Evaluation) -> dict[str, object]:
    settings, shown = evaluation.description.settings, {}
    for name, spec in OPTIONS.items():
        if name in OF_THE_NETWORK and not settings.recipe.networks:
            continue
        value = "Automatic" if (given := getattr(settings, name)) is None else given
        if spec.section in sections(settings.preset, settings.network):
            shown[spec.label] = (spec.choices or {}).get(
                value, spec.zero if spec.zero and not value else value
            )
    return {
        label: {True: "On", False: "Off"}[v] if isinstance(v, bool) else v
        for label, v in shown.items()
    }


def _standings(evaluation: Evaluation) -> list[tuple[str, str, float]]:
    """For each leading error: its name, the best other method, and our error over that one's."""
    scores, standings = evaluation.scores, []
    for key, score in evaluation.description.kind.scores.items():
        if score.ranks:
            best, rival = min((each[key], name) for name, each in scores.items() if name != OURS)
            standings.append((score.label, METHODS[rival], scores[OURS][key] / (best + TINY)))
    return standings


def write_report(path: str, evaluation: Evaluation, sheet: Sheet | None = None) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"number": readable, "percent": "{:.0%}".format}
    scores, kind = evaluation.scores, evaluation.description.kind
    errors = [key for key, score in kind.scores.items() if score.is_error]
    page = environment.get_template(kind.report).render(
        e=evaluation,
        d=evaluation.description,
        ours=scores[OURS],
        standings=_standings(evaluation),
        methods=METHODS,
        evidence=evidence(evaluation.model, evaluation.description, list(evaluation.importance)),
        measures=MEASURES,
        best={key: min(each[key] for each in scores.values()) for key in errors},
        losh=np.quantile(evaluation.losh, [0.05, 0.95]),
        figures=figures,
        residual_map=figures.residual_map(evaluation, sheet),
        sheet=sheet,
        maps=maps(sheet, evaluation.description) if sheet else [],
        data=account.data_summary(evaluation.model, evaluation.description),
        method=account.methods(evaluation.model, evaluation.description),
        settings=_settings(evaluation),
        versions=versions(),
        today=date.today().isoformat(),
    )
    Path(path).write_text(page, encoding="utf-8")
