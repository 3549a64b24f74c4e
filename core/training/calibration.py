"""Stage 5: the blend's shares, and the parameters of its mean, its spread and its target, from the
held-out rows. All are functions of the distance from the samples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.encoding import Encoding
from ..data.points import Estimate, array
from ..ensemble.blend import Blend, in_units, kept_within
from ..ensemble.mean import Mean
from ..ensemble.roughness import Roughness
from ..ensemble.spread import Spread
from ..members.base import Plan, Trained
from ..numerics import TINY
from ..numerics.chunks import evenly
from ..numerics.distances import FADED
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior, Priors, most_probable
from ..sizes import CALIBRATED
from ..targets.distribution import Distribution
from ..targets.scales import Bounds
from . import rehearsal
from .earning import with_idle_standing_by
from .evidence import Evidence
from .holding_out import Fold
from .sharing import shares_by_distance

PILED = 0.1  # of the rows on a limit, from which they count as censored
CORNERS = 0.2, 0.05  # of the mean at a limit, in spreads: tuned, and as a textbook method has it
LEAST_TRUST = 0.1  # a member's spread can be useful even where its mean is not
SETTLING = 1.0, 3.0  # units of place beyond the samples, between which a slope is given up
SPARED_LOSS = 0.005  # on the scale of a log-likelihood: about half a percent of the CRPS
WIDENING = 0.15  # how much the log of the spread's factor may change from one knot to the next


@dataclass(frozen=True)
class _Blends:
    """The blends that calibration chooses among: one for each set of values of `priors`."""

    plan: Plan
    roster: list[Trained]
    shares: Profile
    factors: np.ndarray
    typical_sd: float  # of the held-out errors, on the target's scale
    has_quantities: bool

    @cached_property
    def near(self) -> Profile:
        """1 where the folds are the evidence, and 0 where the gaps are."""
        return Profile(self.shares.knots[:2], torch.tensor([1.0, 0.0]).double())

    @cached_property
    def _mean(self) -> Mean:
        y, tuned, zero = self.plan.samples.y, self.plan.settings.recipe.tuned, Profile.constant(0)
        # Covariates may lead the mean out of the observed range anywhere.
        settled = torch.tensor([1.0, self.has_quantities or not tuned]).double()
        freedom = Profile(torch.tensor(SETTLING).double(), settled)
        observed = Bounds(float(y.min()), float(y.max()))
        return Mean(float(y.mean()), observed, freedom, CORNERS[not tuned], zero, zero)

    @cached_property
    def priors(self) -> Priors:
        target, y = self.plan.target, array(self.plan.samples.y)
        priors = {"spread": Prior(0, 0.5), "familiar_gap": Prior(-0.5, 1.5), **target.priors()}
        if target.same_spread:
            return Priors(**priors)
        priors["widening"] = Prior(0, WIDENING, len(self.shares.knots) - 1)
        if self.plan.layout.timed:
            priors |= {"lead": Prior(0, 0.5), "shock": Prior(-5, 2.0), "drift": Prior(-4, 2.0)}
        if self.plan.settings.recipe.tuned:
            priors |= {"trust": Prior(0, 1.0, len(self.roster)), "disagreement": Prior(-1.0, 1.0)}
            priors |= {"texture": Prior(0.3, 0.4), "far_texture": Prior(0.5, 0.3)}
            if target.bounds.low >= 0:
                priors |= {"level": Prior(0, 0.3), "far_level": Prior(0, 0.15)}
            if (
                target.censorable
                and np.isin(y, (target.bounds.low, target.bounds.high)).mean() > PILED
            ):
                priors |= Mean.censored_priors()
        return Priors(**priors)

    def _ahead(self, values: dict[str, Tensor]) -> Profile:
        """From the first new date there is a shock, and then a drift as of a random walk."""
        dates = self.plan.samples.points.place[:, -1].cpu().unique()
        horizon = rehearsal.HORIZON * (dates[-1] - dates[0])
        lead = torch.stack([0 * horizon, dates.diff().median().clamp(max=horizon), 20 * horizon])
        drift = (lead > 0) * values["shock"].exp() + values["drift"].exp() * lead / horizon
        return Profile(
            dates[-1] + lead, torch.stack([((lead > 0) * values["lead"]).exp(), drift], 1)
        )

    def _spread(self, values: dict[str, Tensor]) -> Spread:
        zero, nearest = torch.zeros(1).double(), self.shares.values[0]
        anchor = torch.tensor([each.anchor for each in self.roster]).double()
        trust = values.get("trust", zero) + (nearest + LEAST_TRUST).log()
        trust = trust.masked_fill(nearest == 0, -torch.inf).softmax(0)
        factor, familiar_gap = values["spread"], values["familiar_gap"].exp()
        if self.plan.target.same_spread:
            same = Profile.constant(factor[0].exp() * self.typical_sd)
            return Spread(same, Profile.constant(0 * trust), Profile.constant(0), 0.0, familiar_gap)
        # A kernel that is right at long range may be wrong at the shortest, so the anchor's own
        # spread, without its factor, is where the gaps' starts.
        start = -(anchor @ torch.tensor(self.factors).log()) if anchor.any() else factor
        factors = torch.cat([factor, start + values["widening"].cumsum(0)]).exp()
        level, texture = (
            self.near.between(values.get(name, zero), values.get(f"far_{name}", zero))
            for name in ("level", "texture")
        )
        return Spread(
            Profile(self.shares.knots, factors),
            Profile(self.near.knots, torch.stack([trust, anchor if anchor.any() else trust])),
            level,
            values["disagreement"].exp() if "disagreement" in values else 0.0,
            familiar_gap,
            texture,
            ahead=self._ahead(values) if "lead" in values else None,
        )

    def __call__(self, values: dict[str, Tensor]) -> Blend:
        target, scales = (
            self.plan.target.tuned(values, self.near),
            [e.final.scale for e in self.roster],
        )
        mean = self._mean.tuned(values, self.near)
        return Blend(target, scales, self.shares, self.factors, mean, self._spread(values))


class _Calibrated(NamedTuple):
    blend: Blend
    estimate: Estimate  # of the folds' rows


def calibrate(
    plan: Plan, roster: list[Trained], folds: list[Fold], encoding: Encoding
) -> tuple[Blend, Tensor, Distribution]:
    """The blend, and the means and the distribution that it gives the folds' rows."""
    rounds = [*rehearsal.in_gaps(plan, roster, folds), *rehearsal.ahead(plan, roster, folds)]
    near = Evidence.of(plan, folds)
    far = Evidence.of(plan, rounds).as_independent() if rounds else None
    calibrated = partial(_calibrated, plan, folds, rounds, near, far, encoding)
    lean = with_idle_standing_by(plan, roster, near)
    best = calibrated(lean)
    # A network that does nothing for the mean may still know the spread or the shape.
    shaping = [replace(each, standby=False, always=True) if each.shapes else each for each in lean]
    if any(each.shapes and each.standby for each in lean):
        other, rows = calibrated(shaping), evenly(len(near), CALIBRATED)
        without, with_it = (
            near.weight[rows]
            @ blend.target.loss(
                estimate[rows], near.query[rows], near.samples.y[rows], best.estimate.sd[rows]
            )
            for blend, estimate in (best, other)
        )
        best = other if without - with_it > SPARED_LOSS * near.weight[rows].sum() else best
    blend, estimate = best
    return blend, estimate.mean, blend.target.distribution(estimate, near.query)


def _calibrated(
    plan: Plan,
    folds: list[Fold],
    rounds: list[rehearsal.Round],
    near: Evidence,
    far: Evidence | None,
    encoding: Encoding,
    roster: list[Trained],
) -> _Calibrated:
    if not any(each.shapes and not each.standby for each in roster):
        near, far = near.without_shape(), far and far.without_shape()
    furthest = float(far.query.distance.max()) / plan.layout.reach if far else 1
    count = max(2, 1 + round(np.log(furthest) / np.log(FADED)))
    knots = plan.layout.reach * FADED ** torch.arange(count).double()
    shares, own_shares = shares_by_distance(plan, roster, near, far, knots)
    errors = kept_within(near.members.mean, plan.target.bounds) - near.samples.y[:, None]
    level = near.samples.y + (own_shares * errors).sum(1)
    sds = in_units(near.members.sd, [each.final.scale for each in roster], level)
    if near.query.error is not None:
        sds = (sds**2 + near.query.error[:, None]).sqrt()
    factors = _factors(errors, sds, torch.cat([fold.asked for fold in folds]))
    typical_sd = float((level - near.samples.y).square().mean().sqrt()) / plan.target.scale.spread
    has_quantities = bool(encoding.coding.quantities or encoding.coding.spectrum)
    blends = _Blends(plan, roster, shares, factors, typical_sd, has_quantities)
    first = blends(blends.priors.values(torch.zeros(blends.priors.size).double()))
    roughness, own_roughness, far_roughness = _roughness(
        plan, first, near, own_shares, folds, rounds
    )

    chosen = evenly(len(near), CALIBRATED)
    rows, given = near[chosen], (own_shares[chosen], own_roughness[chosen])
    if far:
        rows = Evidence.joined([rows, far])
        given = (
            torch.cat([given[0], shares(far.query.distance)]),
            torch.cat([given[1], far_roughness]),
        )
    usual_sd, total = first(rows.members, rows.query, *given).sd, float(rows.weight.sum())

    def loss(values: dict[str, Tensor]) -> Tensor:
        blend = blends(values)
        estimate = blend(rows.members, rows.query, *given)
        return (
            rows.weight @ blend.target.loss(estimate, rows.query, rows.samples.y, usual_sd) / total
        )

    blend = blends(most_probable(blends.priors, loss, total))
    if "texture" in blends.priors.names:
        blend = replace(blend, spread=replace(blend.spread, roughness=roughness))
    return _Calibrated(blend, blend(near.members, near.query, own_shares, own_roughness))


def _factors(errors: Tensor, sds: Tensor, asked: Tensor) -> np.ndarray:
    """What puts each member's spread right, with its wildest 2% of errors drawn in."""
    ratios = (errors / (sds + TINY)).abs().masked_fill(~asked, torch.nan)
    squares = torch.minimum(ratios, ratios.nanquantile(0.98, 0)).square()
    # A standby member is asked about few rows, so its own spread counts as three more.
    prior = 3.0 * (asked.sum(0) < len(asked) / 2)
    return array(((squares.nansum(0) + prior) / (asked.sum(0) + prior) + 1e-12).sqrt())


def _roughness(
    plan: Plan,
    blend: Blend,
    near: Evidence,
    shares: Tensor,
    folds: list[Fold],
    rounds: list[rehearsal.Round],
) -> tuple[Roughness, Tensor, Tensor]:
    """From all the folds' rows; then at each of them, and at each round's rows, from the others."""
    estimate, scale = blend(near.members, near.query, shares), plan.target.scale
    errors = array((scale.forward(near.samples.y) - scale.forward(estimate.mean)) / estimate.sd)
    if near.query.error is None:  # or else the spread holds it already
        errors = errors / np.sqrt(array(near.samples.points.noise))

    site, held = array(near.samples.points.site), np.concatenate([fold.rows for fold in folds])
    space, far = plan.space[held], [torch.zeros(0).double()]
    for each in rounds:
        seen = ~each.hidden[held] & ~np.isin(site, array(each.query.points.site))
        seen |= len(np.unique(site[seen])) < 3
        far.append(
            Roughness.of(space[seen], site[seen], errors[seen])(array(each.query.points.place))
        )
    own = torch.tensor(Roughness.without_own_site(space, site, errors))
    return Roughness.of(space, site, errors), own, torch.cat(far)
