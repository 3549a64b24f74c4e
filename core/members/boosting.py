"""Trees with kriging: boosted trees find the thresholds, and kriging takes what they leave."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..progress import Progress
from ..sizes import BOOSTED, TINY_TABLE
from .base import Learner, Plan, Trained
from .forest import forest
from .kernel import KernelForm
from .kriging import train_kernels
from .trees import Booster
from .trend import Trend

PATIENCE = 15  # trees without a gain, before boosting stops
WORTHWHILE = 0.97  # a smaller cut in the held-out squared error may be chance
KERNEL_SHARE = 8  # a kernel without covariates has few parameters, and needs this much less work


def _trends(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trend]:
    """One for each pair of folds, and a last one for all rows; none if trees do not help."""
    samples, scale, most = plan.samples, plan.scales[0], plan.settings.recipe.trees

    def start(mask: np.ndarray) -> tuple[Trend, Booster]:
        kept = rng.permutation(np.flatnonzero(~mask))[:BOOSTED]
        trend, rows = Trend.linear(samples[kept], scale), samples[np.r_[kept, np.flatnonzero(mask)]]
        return trend, Booster(rows.points, scale.forward(rows.y) - trend(rows.points), len(kept))

    runs = [start(mask) for mask in plan.paired]
    errors = [sum(booster.held_out_error() for _, booster in runs)]
    while len(errors) <= min(most, int(np.argmin(errors)) + PATIENCE):
        for _, booster in runs:
            booster.grow(rng)
        errors.append(sum(booster.held_out_error() for _, booster in runs))
        progress.done(len(errors) / (most + 1))
    count = int(np.argmin(errors))
    if errors[count] > WORTHWHILE * errors[0]:
        return []
    runs.append(runs[0] if len(runs) == 1 else start(np.zeros(len(samples), dtype=bool)))
    while len(runs[-1][1].grown) < count:
        runs[-1][1].grow(rng)
    return [replace(trend, trees=booster.trees(count)) for trend, booster in runs]


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    if not plan.layout.covariates:
        return []
    if boosted := len(plan.samples) > TINY_TABLE:
        masks, trends = plan.paired, _trends(plan, rng, progress.part(0, 0.7))
    else:
        masks, runs = plan.held, (*map(plan.without, plan.held), plan.samples)
        trends = [forest(run, plan.scales[0], rng) for run in runs]
    if not trends:
        return []
    form = replace(KernelForm.of(plan.layout), covariates=0)
    budget = plan.settings.recipe.kernel_budget // KERNEL_SHARE
    trained = train_kernels(plan, form, masks, trends, budget, rng, progress.part(0.7, 1))
    return [replace(trained, stopped_early=boosted)]


LEARNER = Learner("Boosting a trend", _fit)
