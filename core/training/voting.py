"""Stages 4 and 5 for a target of classes: the held-out rows, and the vote that they calibrate."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ..data.encoding import Encoding
from ..data.points import Estimate, Query, array
from ..ensemble.queries import Queries, as_measured
from ..ensemble.voting import ClassModel, Vote, Voters
from ..members.base import Plan, Trained
from ..numerics.chunks import evenly
from ..numerics.distances import FADED, support_at
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior, Priors, most_probable
from ..numerics.ridge import ridge
from ..sizes import CALIBRATED
from ..targets.classes import Classes
from .evidence import ROWS_PER_SITE
from .fitting import Fit
from .holding_out import Fold
from .survey import Survey

PARTS = 4  # a row's vote is calibrated on the other three
FLOOR = 0.05  # where a rough probability starts to bend, for a class that holds all the rows
FEW_CLASSES = 20  # the commonest say well enough which covariates matter


def _fold(plan: Plan, roster: list[Trained], number: int, queries: Queries) -> Fold:
    mask, members = plan.held[number], [each.for_fold(number, len(plan.held)) for each in roster]
    panel, rows = Voters(members, plan.without(mask)), np.flatnonzero(mask)
    query = Queries(queries.encoding, panel, queries.effects).of_points(
        as_measured(plan.samples[rows]), np.ones(len(rows))
    )
    asked = torch.ones(len(rows), len(roster), dtype=torch.bool)
    return Fold(panel, rows, query, asked, panel.estimates(query.points, asked, False))


def calibrate(
    plan: Plan, roster: list[Trained], members: Estimate, query: Query, y: Tensor
) -> Vote:
    count, target = len(roster), cast(Classes, plan.target)
    knots = plan.layout.reach * torch.linspace(1, FADED, 97).double()
    nearness = Profile(knots, support_at(knots, plan.layout.reach))
    far = torch.tensor([not each.local for each in roster]).double()
    far = (far if far.any() else 1 - far) / max(far.sum() or count, 1)
    priors = Priors(
        share=Prior(0, 1.2, count),
        floor=Prior(np.log(FLOOR), 1.0),
        power=Prior(0, 0.3),
        slope=Prior(0, 1.5),
        favour=Prior(0, 0.2),
    )

    def vote_with(values: dict[str, Tensor]) -> Vote:
        shares = torch.lerp(far, values["share"].softmax(0), nearness.values[:, None])
        floor, power = values["floor"].exp(), values["power"].exp()
        return Vote(
            target,
            Profile(knots, shares),
            nearness,
            floor,
            power,
            values["slope"],
            values["favour"],
        )

    rows = evenly(len(y), CALIBRATED)
    members, query, y = members[rows], query[rows], y[rows]

    def loss(values: dict[str, Tensor]) -> Tensor:
        estimate = vote_with(values)(members, query)
        return target.loss(estimate, query, y, estimate.sd).mean()

    if not plan.settings.recipe.tuned:
        return vote_with(priors.values(torch.zeros(priors.size).double()))
    effective = min(len(rows), ROWS_PER_SITE * len(query.points.site.unique()))
    return vote_with(most_probable(priors, loss, effective))


def _effects(plan: Plan) -> np.ndarray:
    """For each column of x: the length of its slopes on the indicators."""
    z = plan.target.scale.forward(plan.samples.y)
    common = z.var(0).argsort(descending=True)[:FEW_CLASSES]
    return array(
        torch.stack([ridge(plan.samples.points.x, z[:, k])[1:] for k in common]).norm(dim=0)
    )


def finish(survey: Survey, encoding: Encoding, plan: Plan, roster: list[Trained]) -> Fit:
    panel = Voters([each.final for each in roster], plan.samples)
    queries = Queries(encoding, panel, _effects(plan))
    folds = [_fold(plan, roster, number, queries) for number in range(len(plan.held))]
    held = np.concatenate([fold.rows for fold in folds])
    members, query = (
        Estimate.joined([f.estimates for f in folds]),
        Query.joined([f.query for f in folds]),
    )
    y, part = torch.tensor(survey.y[held]), array(query.points.site) % PARTS
    vote: Any = calibrate(plan, roster, members, query, y)
    # A row's own class must not choose the vote that predicts it.
    estimate = vote(members, query)
    for each in np.unique(part) if len(np.unique(part)) > 1 else ():
        own, others = np.flatnonzero(part == each), np.flatnonzero(part != each)
        without = calibrate(plan, roster, members[others], query[others], y[others])
        estimate.mean[own] = without(members[own], query[own]).mean
    model = ClassModel(
        plan.settings,
        encoding,
        panel,
        vote,
        queries.effects,
        plan.layout.reach,
        survey.table.coords,
        np.asarray(survey.table.ids),
        held,
        1 - array(estimate.mean)[np.arange(len(y)), y.long()],
    )
    return Fit(model, survey, folds, vote.target.distribution(estimate, query))
