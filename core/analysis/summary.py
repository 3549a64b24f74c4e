"""Describes a fit: what went in, how the members share the work, and how well it predicts."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import torch

from ..data.covariates import Category
from ..data.table import Context
from ..fitting import Fit
from ..model import Model
from ..storage.description import Description, Origin
from .baselines import least_squares
from .scores import SCORED_LEVELS, score


def describe(fit: Fit, context: Context, origin: Origin) -> Description:
    model, held = fit.model, fit.held
    observed, coding = fit.observed[held], model.encoding.coding
    lines = [least_squares(fold.model.samples, fold.query.points) for fold in fit.folds]
    mean, quantiles = (np.concatenate(part) for part in zip(*lines, strict=True))
    exposure = np.concatenate([np.asarray(fold.query.exposure) for fold in fit.folds])
    shares: dict[str, float] = defaultdict(float)
    for member, share in zip(model.members, model.calibration.shares, strict=True):
        shares[member.name] += float(share)
    return Description(
        model.settings,
        context.target,
        coding.offered,
        coding.names,
        [each.name for each in coding.covariates if isinstance(each, Category)],
        model.encoding.extra_names,
        context.geographic,
        len(model.y),
        [*model.coords.min(0), *model.coords.max(0)],
        model.calibration.scale.name,
        model.calibration.family.name,
        dict(shares),
        _mean_gates(model),
        score(observed, fit.out_of_fold.mean, fit.out_of_fold.quantile(SCORED_LEVELS)),
        score(observed, mean * exposure, quantiles * exposure[:, None]),
        origin,
    )


@torch.no_grad()
def _mean_gates(model: Model) -> dict[str, float]:
    if not model.network:
        return {}
    output, _ = model.network.output(model.samples.points[:: -(-len(model.y) // 500)])
    return dict(zip(model.network.pathways, output.gates.mean(0).tolist(), strict=True))
