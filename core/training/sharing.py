"""The members' shares at each distance from the samples."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..data.points import array
from ..ensemble.blend import in_units, kept_within
from ..ensemble.shares import fit_shares, row_weights, with_optimism
from ..members.base import Plan, Trained
from ..numerics.interpolation import Profile
from .evidence import Evidence

PARTS = 5  # a row's shares come from the other four
CARRIED = 15  # independent rows that it takes to move the shares halfway from those further in


def _fitted(
    plan: Plan, roster: list[Trained], rows: Evidence, competing: np.ndarray, weight: Tensor
) -> Tensor:
    means = kept_within(rows.members.mean, plan.target.bounds)[:, competing]
    chosen = [each for each, competes in zip(roster, competing, strict=True) if competes]
    sds = in_units(rows.members.sd[:, competing], [e.final.scale for e in chosen], means.mean(1))
    errors = array(means - rows.samples.y[:, None])
    errors = with_optimism(errors, np.array([each.stopped_early for each in chosen]))
    weights = array(weight / rows.samples.points.noise)
    if not plan.target.bounded_errors:
        weights = weights * row_weights(errors, array(sds))
    shares = np.zeros(len(roster))
    shares[competing] = fit_shares(errors, weights, np.array([each.always for each in chosen]))
    return torch.tensor(shares)


def shares_by_distance(
    plan: Plan, roster: list[Trained], near: Evidence, far: Evidence | None, knots: Tensor
) -> tuple[Profile, Tensor]:
    """The profile, and the shares for each of the `near` rows. A row's own value must not choose
    the shares that predict it."""
    competing, site = (
        np.array([not each.standby for each in roster]),
        array(near.samples.points.site),
    )
    anchor = torch.tensor([each.anchor for each in roster])
    local = torch.tensor([each.local for each in roster]) & anchor.any()

    def among(rows: np.ndarray) -> Tensor:
        return _fitted(plan, roster, near[np.flatnonzero(rows)], competing, near.weight[rows])

    table = [among(site >= 0)]
    for hat in Profile(knots, torch.eye(len(knots)).double())((far or near).query.distance).T[1:]:
        shares = table[-1] * ~local + (table[-1] * local).sum() * anchor
        if far and (count := float(hat @ far.weight)) > 1 and (~local).sum() > 1:
            rows = hat.nonzero()[:, 0]
            own = _fitted(plan, roster, far[rows], array(~local), (hat * far.weight)[rows])
            shares = shares.lerp(own, count / (count + CARRIED))
        table.append(shares)
    own_shares, part = torch.zeros_like(near.members.mean), site % PARTS
    for each in np.unique(part):
        others = among(part != each if (part != each).any() else part == each)
        profile = Profile(knots, torch.stack([others, *table[1:]]))
        own_shares[part == each] = profile(near.query.distance[part == each])
    return Profile(knots, torch.stack(table)), own_shares
