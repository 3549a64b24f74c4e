"""Textbook indicator kriging: a linear trend, and an exponential covariance with a nugget."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...progress import Progress
from ..base import Learner, Plan, Trained
from ..kernel import KernelForm
from .kriging import on_indicators


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    return on_indicators(plan, replace(KernelForm.of(plan.layout), classic=True), rng, progress)


LEARNER = Learner("Fitting the kernel", _fit)
