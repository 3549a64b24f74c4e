"""Stage 5: the blend's shares, and the parameters of its mean, its spread and its target, from the
held-out rows."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..data.encoding import Encoding
from ..data.points import Estimate, Query, array
from ..ensemble.blend import Blend, in_units, kept_within
from ..ensemble.mean import Mean
from ..ensemble.shares import fit_shares, row_weights, with_optimism
from ..ensemble.spread import Spread
from ..members.base import Plan, Trained
from ..numerics import TINY
from ..numerics.chunks import evenly
from ..numerics.distances import FADED, support_at
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior, Priors, most_probable
from ..sizes import CALIBRATED
from ..targets.distribution import Distribution
from ..targets.scales import Bounds
from .holding_out import Fold

PILED = 0.1  # of the rows on a limit, from which they count as censored
CORNERS = 0.2, 0.05  # of the mean at a limit, in spreads: tuned, and as a textbook method has it
PARTS = 5  # a row's shares come from the other four
ROWS_PER_SITE = 10  # more at one site tell no more about a new one
LEAST_TRUST = 0.1  # a member's spread can be useful even where its mean is not


def calibrate(
    plan: Plan, roster: list[Trained], folds: list[Fold], encoding: Encoding
) -> tuple[Blend, Tensor, Distribution]:
    """The blend, and the means and the distribution that it gives the held-out rows."""
    held = plan.samples[np.concatenate([fold.rows for fold in folds])].to(torch.device("cpu"))
    members = Estimate.joined([fold.estimates for fold in folds])
    query, asked = Query.joined([f.query for f in folds]), torch.cat([f.asked for f in folds])
    target, scales, site = (
        plan.target,
        [each.final.scale for each in roster],
        array(held.points.site),
    )
    knots = plan.layout.reach * torch.linspace(1, FADED, 97).double()
    near = Profile(knots, support_at(knots, plan.layout.reach))
    anchor, local = (
        torch.tensor([getattr(e, role) for e in roster]) for role in ("anchor", "local")
    )

    def faded(shares: Tensor, who: Tensor | bool) -> Profile:
        lost = shares * (1 - near.values[:, None]) * (who & anchor.any())
        return Profile(knots, shares - lost + lost.sum(1, keepdim=True) * anchor)

    competing = np.array([not each.standby for each in roster])
    means = kept_within(members.mean, target.bounds)
    sds = in_units(members.sd, scales, means[:, competing].mean(1))
    errors = with_optimism(
        array(means - held.y[:, None]), np.array([e.stopped_early for e in roster])
    )
    errors, weight = errors[:, competing], 1 / array(held.points.noise)
    if not target.bounded_errors:
        weight = weight * row_weights(errors, array(sds)[:, competing])
    always = np.array([each.always for each in roster])[competing]

    def shares_from(rows: np.ndarray) -> Profile:
        shares = np.zeros(len(roster))
        shares[competing] = fit_shares(errors[rows], weight[rows], always)
        return faded(torch.tensor(shares), local)

    # A row's own value must not choose the shares that predict it.
    shares, own_shares, part = shares_from(site >= 0), torch.zeros_like(means), site % PARTS
    for each in np.unique(part):
        others = part != each if (part != each).any() else part == each
        own_shares[part == each] = shares_from(others)(query.distance[part == each])

    y, tuned, zero = array(plan.samples.y), plan.settings.recipe.tuned, Profile.constant(0)
    freedom = Profile(knots, near.values**4 * bool(encoding.coding.quantities))
    mean = Mean(
        float(y.mean()),
        Bounds(float(y.min()), float(y.max())),
        freedom if tuned else Profile.constant(1),
        CORNERS[not tuned],
        zero,
        zero,
    )
    priors = {"spread": Prior(0, 0.5), "familiar_gap": Prior(-0.5, 1.5), **target.priors()}
    if tuned and not target.same_spread:
        priors |= {"trust": Prior(0, 1.0, len(roster)), "disagreement": Prior(-1.0, 1.0)}
        if target.bounds.low >= 0:
            priors["level"] = Prior(0, 0.3)
        if target.censorable and np.isin(y, (target.bounds.low, target.bounds.high)).mean() > PILED:
            priors |= Mean.censored_priors()
    factors, nearest = _factors(means - held.y[:, None], sds, asked), shares.values[0]
    typical_sd = ((own_shares * means).sum(1) - held.y).square().mean().sqrt() / target.scale.spread

    def blend_with(values: dict[str, Tensor]) -> Blend:
        trust = values.get("trust", 0) + (nearest + LEAST_TRUST).log()
        spread = Spread(
            Profile.constant(values["spread"][0].exp() * (typical_sd if target.same_spread else 1)),
            faded(trust.masked_fill(nearest == 0, -torch.inf).softmax(0), True).times(
                not target.same_spread
            ),
            values.get("level", 0.0),
            values["disagreement"].exp() if "disagreement" in values else 0.0,
            values["familiar_gap"].exp(),
        )
        parts = mean.tuned(values, near), spread
        return Blend(target.tuned(values, near), scales, shares, factors, *parts)

    rows = evenly(len(held), CALIBRATED)
    some, effective = (members[rows], query[rows]), min(len(rows), ROWS_PER_SITE * len(set(site)))
    prior = Priors(**priors)
    usual_sd = blend_with(prior.values(torch.zeros(prior.size).double()))(
        *some, own_shares[rows]
    ).sd

    def loss(values: dict[str, Tensor]) -> Tensor:
        blend = blend_with(values)
        estimate = blend(*some, own_shares[rows])
        return blend.target.loss(estimate, some[1], held.y[rows], usual_sd).mean()

    blend = blend_with(most_probable(prior, loss, effective))
    estimate = blend(members, query, own_shares)
    return blend, estimate.mean, blend.target.distribution(estimate, query)


def _factors(errors: Tensor, sds: Tensor, asked: Tensor) -> np.ndarray:
    ratios = (errors / (sds + TINY)).abs().masked_fill(~asked, torch.nan)
    squares = torch.minimum(ratios, ratios.nanquantile(0.98, 0)).square()
    # A standby member is asked about few rows, so its own spread counts as three more.
    prior = 3.0 * (asked.sum(0) < len(asked) / 2)
    return array(((squares.nansum(0) + prior) / (asked.sum(0) + prior) + 1e-12).sqrt())
