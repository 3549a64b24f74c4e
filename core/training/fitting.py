"""A fit, as stages that each return a finished value."""

from __future__ import annotations

from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from ..data.points import array
from ..data.table import Context, Table
from ..ensemble.model import Model
from ..ensemble.panel import Panel
from ..numerics.devices import threads_for
from ..numerics.ridge import ridge
from ..progress import Progress
from ..settings import Settings
from ..targets.distribution import Distribution
from .calibration import calibrate
from .censoring import as_expected, completed
from .holding_out import Fold, hold_out
from .planning import make_plan
from .roster import train_members
from .survey import Survey, usable_rows


@dataclass(frozen=True)
class Fit:
    model: Model
    survey: Survey
    folds: list[Fold]
    out_of_fold: Distribution  # for `model.held`

    def model_without(self, fold: Fold) -> Model:
        """Predicts as the fold's members do, from the samples that they had."""
        return replace(self.model, panel=fold.panel)


def fit(
    table: Table, target: np.ndarray, context: Context, settings: Settings, progress: Progress
) -> Fit:
    survey = usable_rows(table, target, context, settings, progress)
    with threads_for(len(survey.rows)) as lanes:
        survey = completed(survey, context, settings, progress.part(0, 0))
        encoding, plan = make_plan(survey, context, settings, progress.part(0, 0.08))
        roster = train_members(plan, lanes, progress.part(0.08, 0.92), survey.kind.learners)
        progress.part(0.92, 1, "Calibrating on held-out rows")
        if survey.kind.stages:
            stages = import_module(f".{survey.kind.stages}", __package__)
            return stages.finish(survey, encoding, plan, roster)
        samples = plan.samples
        effects = array(ridge(samples.points.x, plan.target.scale.forward(samples.y))[1:])
        folds = hold_out(plan, roster, encoding, effects, survey.exposure)
        blend, estimate, out_of_fold = calibrate(plan, roster, folds, encoding)
    held = np.concatenate([fold.rows for fold in folds])
    model = Model(
        settings,
        encoding,
        Panel([each.final for each in roster], as_expected(samples, survey)),
        blend,
        effects,
        plan.layout.reach,
        survey.table.coords,
        np.asarray(survey.table.ids),
        held,
        survey.y[held] - estimate.numpy(),
    )
    return Fit(model, survey, folds, out_of_fold)
