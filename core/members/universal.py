"""Universal kriging: a linear trend, and an exponential covariance with a nugget."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..progress import Progress
from .base import Learner, Plan, Trained
from .kernel import KernelForm
from .kriging import on_linear_trend


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    form = replace(KernelForm.of(plan.layout), classic=True)
    return [replace(on_linear_trend(plan, form, plan.scales[0], rng, progress), anchor=True)]


LEARNER = Learner("Fitting the kernel", _fit)
