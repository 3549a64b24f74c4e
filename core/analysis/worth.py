"""What the network and each of its pathways are worth on the held-out rows.

Each is switched off in the folds' models, without training again. The rest had no chance to make up
for it, so a model trained without it would usually lose less.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..data.points import Estimate, Query, array
from ..members.abilities import Gated
from ..numerics import TINY
from ..numerics.chunks import evenly
from ..storage.findings import NETWORK, Worth
from ..targets.categorical import indicators
from ..training.fitting import Fit
from ..training.holding_out import Fold

ROWS = 1500  # each pathway predicts them once more; with more, that would show in the fit's time


def compared(whole: np.ndarray, without: np.ndarray, site: np.ndarray) -> Worth:
    """From two sets of squared errors on the same rows. Rows at one site count as one."""
    site = np.unique(site, return_inverse=True)[1]
    ratio = (without.sum() + TINY) / (whole.sum() + TINY)
    surplus = np.bincount(site, without - ratio * whole)
    error = np.sqrt(len(surplus)) * surplus.std(ddof=1) / (whole.sum() + TINY)
    return Worth(100 * (ratio**0.5 - 1), float(100 * error / (2 * ratio**0.5)))


def _means(fit: Fit, fold: Fold, rows: np.ndarray) -> dict[str, Tensor]:
    """The blend's mean as it is, under the empty name, and without each part."""
    blend, predictors = fit.model.blend, fold.panel.predictors
    members: Estimate = fold.estimates[rows]
    query: Query = fold.query[rows]
    networks = torch.tensor([isinstance(each, Gated) for each in predictors])

    means = {"": blend(members, query).mean}
    others = (blend.shares.values + 1e-9 * fold.asked.all(0)) * ~networks
    if others.sum(1).all():
        shares = replace(blend.shares, values=others / others.sum(1, keepdim=True))
        means[NETWORK] = replace(blend, shares=shares)(members, query).mean
    for name in fit.model.settings.pathways:
        changed = members.mean.clone()
        for column, predictor in enumerate(predictors):
            if isinstance(predictor, Gated):
                changed[:, column] = predictor.without(name).estimate(query.points).mean.cpu()
        means[name] = blend(replace(members, mean=changed), query).mean
    return means


@torch.no_grad()
def worth(fit: Fit) -> dict[str, Worth]:
    if not fit.model.panel.able(Gated):
        return {}
    if not fit.model.uses(Gated):
        return dict.fromkeys([NETWORK, *fit.model.settings.pathways], Worth(0.0, 0.0))
    chosen = [evenly(len(fold.rows), ROWS // len(fit.folds)) for fold in fit.folds]
    parts = [_means(fit, *each) for each in zip(fit.folds, chosen, strict=True)]
    rows = np.concatenate([fold.rows[some] for fold, some in zip(fit.folds, chosen, strict=True)])
    y, exposure = fit.model.y[rows], fit.survey.exposure[rows]
    # For classes the means are probabilities, and the error is the root of the Brier score.
    is_quantity = fit.model.blend.target.is_quantity
    truth = y[:, None] if is_quantity else indicators(y, len(fit.survey.labels))

    def errors(name: str) -> np.ndarray:
        means = np.concatenate([part[name].numpy() for part in parts]).reshape(truth.shape)
        return np.square(means - truth).sum(1) * exposure**2

    squared = {name: errors(name) for name in parts[0] if all(name in part for part in parts)}
    whole, site = squared.pop(""), array(fit.model.panel.samples.points.site)[rows]
    return {name: compared(whole, each, site) for name, each in squared.items()}
