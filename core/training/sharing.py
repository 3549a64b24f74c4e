"""The members' shares at each distance from the samples."""

from __future__ import annotations

from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Contest:
    """The members' held-out errors, and what each row counts for."""

    errors: np.ndarray
    weights: np.ndarray
    competing: np.ndarray
    always: np.ndarray
    table_rows: int

    @classmethod
    def of(
        cls, plan: Plan, roster: list[Trained], rows: Evidence, competing: np.ndarray
    ) -> Contest:
        means = kept_within(rows.members.mean, plan.target.bounds)
        scales = [each.final.scale for each in roster]
        sds = in_units(rows.members.sd, scales, means[:, competing].mean(1))
        errors = array(means - rows.samples.y[:, None])
        errors = with_optimism(errors, np.array([each.stopped_early for each in roster]))
        weights = array(rows.weight / rows.samples.points.noise)
        if not plan.target.bounded_errors:
            weights = weights * row_weights(errors[:, competing], array(sds)[:, competing])
        always = np.array([each.always for each in roster])
        return cls(errors, weights, competing, always, len(plan.samples))

    def shares(self, among: np.ndarray) -> np.ndarray:
        shares = np.zeros(len(among))
        shares[among] = fit_shares(
            self.errors[:, among], self.weights, self.always[among], self.table_rows
        )
        return shares

    def blended_errors(self, among: np.ndarray) -> np.ndarray:
        return self.errors @ self.shares(among)


def _fitted(plan: Plan, roster: list[Trained], rows: Evidence, competing: np.ndarray) -> Tensor:
    return torch.tensor(Contest.of(plan, roster, rows, competing).shares(competing))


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
        return _fitted(plan, roster, near[np.flatnonzero(rows)], competing)

    table = [among(site >= 0)]
    for hat in Profile(knots, torch.eye(len(knots)).double())((far or near).query.distance).T[1:]:
        shares = table[-1] * ~local + (table[-1] * local).sum() * anchor
        if far and (count := float(hat @ far.weight)) > 1 and (~local).sum() > 1:
            rows = replace(far, weight=hat * far.weight)[hat.nonzero()[:, 0]]
            own = _fitted(plan, roster, rows, array(~local))
            shares = shares.lerp(own, count / (count + CARRIED))
        table.append(shares)
    own_shares, part = torch.zeros_like(near.members.mean), site % PARTS
    for each in np.unique(part):
        others = among(part != each if (part != each).any() else part == each)
        profile = Profile(knots, torch.stack([others, *table[1:]]))
        own_shares[part == each] = profile(near.query.distance[part == each])
    return Profile(knots, torch.stack(table)), own_shares
