"""Stage 4, further: held-out rows predicted from as far off as the model will be used.

A fold leaves a row with its neighbours a step away, whereas a map's cell may lie deep in a gap, and
a forecast beyond the last date. So samples are also hidden in discs of many sizes, and after many
dates. The members stay as they were trained, and are asked only about rows that they never saw.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial import KDTree

from .. import sizes
from ..data.points import Estimate, Query, array
from ..ensemble.panel import Panel
from ..limits import FEWEST_ROWS
from ..members.base import Plan, Trained
from ..numerics.chunks import evenly
from ..numerics.distances import FADED
from .holding_out import Fold

MOST_HIDDEN = 0.4  # of the samples in one round; with more, the rest no longer show the survey
MOST_DISCS = 20  # of one size in one round
ORIGINS, HORIZON = 8, 0.25  # forecasts start from so many dates, and reach this share of the span


@dataclass(frozen=True)
class Round:
    rows: np.ndarray  # positions among all the samples
    hidden: np.ndarray  # a mask of the samples that were taken away
    query: Query
    estimates: Estimate


def _discs(
    tree: KDTree, centres: np.ndarray, radius: float, smallest: float, rng: np.random.Generator
) -> np.ndarray:
    """A disc of that radius, then ever more of ever smaller ones, so that all sizes count alike."""
    hidden, count = np.zeros(tree.n, dtype=bool), 1
    while radius > smallest:
        for inside in tree.query_ball_point(tree.data[rng.choice(centres, count)], radius):
            if hidden.sum() + (~hidden[inside]).sum() <= MOST_HIDDEN * tree.n:
                hidden[inside] = True
        radius, count = radius / 2, min(3 * count, MOST_DISCS)
    return hidden


def _round(
    plan: Plan, roster: list[Trained], fold: Fold, hidden: np.ndarray, asked: np.ndarray
) -> Round:
    panel = Panel(fold.panel.members, plan.without(hidden))
    asked = np.flatnonzero(asked)[evenly(asked.sum(), sizes.ASKED_IN_A_ROUND)]
    query = replace(fold.query[asked], distance=panel.distance(fold.query.points[asked]))
    local = torch.tensor([each.local and any(e.anchor for e in roster) for each in roster])
    wanted = ~local | (query.distance < FADED * plan.layout.reach)[:, None]
    return Round(
        fold.rows[asked], hidden, query, panel.estimates(query.points, wanted, plan.target.shaped)
    )


def in_gaps(plan: Plan, roster: list[Trained], folds: list[Fold]) -> Iterator[Round]:
    if not plan.has_gaps or plan.target.same_spread:
        return
    reach, widest = plan.layout.reach, plan.widest_gap
    tree, rng = KDTree(plan.space, balanced_tree=False), np.random.default_rng(plan.settings.seed)
    rounds = sizes.gap_rounds(tree.n)
    for number in range(rounds):
        fold, radius = folds[number % len(folds)], widest * 2 ** (0.3 - number / rounds)
        hidden = _discs(tree, fold.rows, radius, reach, rng)
        if hidden[fold.rows].any():
            yield _round(plan, roster, fold, hidden, hidden[fold.rows])


def ahead(plan: Plan, roster: list[Trained], folds: list[Fold]) -> Iterator[Round]:
    """Each row's time is then moved on, to lead the samples' last as it led its round's."""
    time = array(plan.samples.points.place[:, -1])
    dates = np.unique(time) if plan.layout.timed else np.zeros(0)
    later = dates[len(dates) // 2 - 1 : -1]
    for number, origin in enumerate(later[evenly(len(later), ORIGINS)]):
        fold, hidden = folds[number % len(folds)], time > origin
        asked = hidden & (time <= max(origin + HORIZON * np.ptp(dates), time[hidden].min()))
        if asked[fold.rows].any() and (~hidden).sum() >= FEWEST_ROWS:
            done = _round(plan, roster, fold, hidden, asked[fold.rows])
            place = done.query.points.place.clone()
            place[:, -1] += dates[-1] - origin
            yield replace(
                done, query=replace(done.query, points=replace(done.query.points, place=place))
            )
