"""Describes a fit: what went in, how the members share the work, and how well it predicts."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import torch

from ..data.covariates import Category
from ..data.table import Context
from ..ensemble.model import Model
from ..members.abilities import Gated
from ..numerics.chunks import evenly
from ..storage.description import Description, Origin
from ..training.fitting import Fit
from .baselines import plain_method
from .findings import findings

GATED = 500  # samples, enough for a mean share to a percent


def _held_out_scores(fit: Fit, mean: np.ndarray, quantiles: np.ndarray) -> dict[str, float]:
    survey, held = fit.survey, fit.model.held
    return fit.model.blend.target.scores(
        survey.observed[held], mean, quantiles, survey.exposure[held]
    )


def rival_scores(fit: Fit, name: str) -> dict[str, float]:
    """Of a plain method, on the fit's own folds."""
    rival, exposure = plain_method(name, fit.survey), fit.survey.exposure[fit.model.held]
    lines = [rival(fold.panel.samples, fold.query.points) for fold in fit.folds]
    mean, quantiles = (np.concatenate(part) for part in zip(*lines, strict=True))
    return _held_out_scores(fit, mean * exposure, quantiles * exposure[:, None])


def describe(fit: Fit, context: Context, origin: Origin, decisions: list[str]) -> Description:
    model, target, coding = fit.model, fit.model.blend.target, fit.model.encoding.coding
    shares: dict[str, float] = defaultdict(float)
    for member, share in zip(model.panel.members, model.blend.shares.values[0], strict=True):
        shares[member.name] += float(share)
    return Description(
        model.settings,
        context.target,
        coding.offered,
        coding.inputs,
        [each.name for each in coding.covariates if isinstance(each, Category)],
        model.encoding.extra_names,
        context.geographic,
        len(model.y),
        [*model.coords.min(0), *model.coords.max(0)],
        target.scale.name,
        fit.survey.kind_name,
        dict(shares),
        _mean_gates(model),
        _held_out_scores(fit, *target.answer(fit.out_of_fold)),
        rival_scores(fit, fit.survey.kind.rivals[0]),
        origin,
        list(dict.fromkeys(decisions)),
        fit.survey.labels,
        findings(fit),
    )


@torch.no_grad()
def _mean_gates(model: Model) -> dict[str, float]:
    network, points = model.panel.able(Gated), model.panel.samples.points
    gates = network.gates(points[evenly(len(points), GATED)]) if network else {}
    return {name: float(each.mean()) for name, each in gates.items()}
