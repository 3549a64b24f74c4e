"""Gathers the findings that a model's description keeps."""

from __future__ import annotations

import torch

from ..ensemble.model import Model
from ..storage.findings import Findings, Regression
from ..training.fitting import Fit
from .coefficients import LocalEffects, regression_of
from .regression import Coefficients
from .variogram import variogram
from .worth import worth


@torch.no_grad()
def regression(model: Model) -> Regression | None:
    """None for a model that is not of the GWR family."""
    if regression_of(model) and isinstance((effects := LocalEffects(model)).source, Coefficients):
        return effects.source.described(effects.summary())
    return None


def findings(fit: Fit) -> Findings:
    return Findings(worth(fit), variogram(fit.model), regression(fit.model))
