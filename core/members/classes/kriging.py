"""Indicator kriging: one kernel and one factorisation, with a right-hand side for each class."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from torch import Tensor

from ... import sizes
from ...codec import stored
from ...data.points import Estimate, Points, Samples
from ...progress import Progress
from ...targets.classes import Indicators
from ...targets.scales import Scale
from ..base import Learner, Plan, Trained, averaged
from ..kernel import KernelForm
from ..kriging import Kriging, fit_kriging
from ..solver import KrigingPredictor
from ..trend import Trend
from .inputs import as_estimate, indicators_of
from .regression import Logistic


@stored("class_trend", "scale coefficients trees logistic")
@dataclass(frozen=True)
class ClassTrend(Trend):
    """The overall shares, or a logistic regression where patches are too small to learn the
    covariates' effects."""

    scale: Indicators
    logistic: Logistic | None = None

    def __call__(self, points: Points) -> Tensor:
        shares = points.tensor(self.scale.shares).expand(len(points), -1)
        expected = self.logistic.logits(points).softmax(-1) if self.logistic else shares
        return (expected - shares) / self.scale.spread


@stored("indicator_kriging", "kriging")
@dataclass(frozen=True)
class IndicatorKriging:
    kriging: Kriging

    name = "kriging"

    @property
    def scale(self) -> Scale:
        return self.kriging.scale

    def bind(self, samples: Samples) -> IndicatorPredictor:
        return IndicatorPredictor(**vars(self.kriging.bind(samples)))


class IndicatorPredictor(KrigingPredictor):
    def estimate(self, query: Points) -> Estimate:
        centres = self.offset(query) + self.shifts(query, self.features(query))
        return as_estimate(self.scale.inverse(centres))

    def influence(self, query: Points) -> sparse.csr_array:
        return self.weights(query)


def on_indicators(
    plan: Plan, form: KernelForm, rng: np.random.Generator, progress: Progress
) -> list[Trained]:
    rows, recipe, scale = len(plan.samples), plan.settings.recipe, indicators_of(plan)
    level = ClassTrend(scale, np.zeros(1 + form.covariates))
    blank = Kriging.untrained(
        form, level, plan.samples, rows <= recipe.kriging_rows and not form.classic
    )

    def member(samples: Samples) -> Kriging:
        logistic = Logistic.learn(samples, scale) if blank.detrended else None
        return replace(blank, trend=replace(level, logistic=logistic), detrended=True)

    runs = [(member(each), each) for each in map(plan.without, plan.for_kernels)]
    fits = fit_kriging(runs, recipe.kernel_steps, sizes.kernel_budget(recipe, rows), rng, progress)
    final = replace(member(plan.samples), parameters=averaged([each.parameters for each in fits]))
    return [Trained([*map(IndicatorKriging, fits)], IndicatorKriging(final), anchor=True)]


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    return on_indicators(plan, KernelForm.of(plan.layout), rng, progress)


LEARNER = Learner("Fitting the kernel", _fit, time=2)
