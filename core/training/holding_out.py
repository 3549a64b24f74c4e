"""Stage 4: what the members say of rows that they never saw."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..data.encoding import Encoding
from ..data.points import Estimate, Query
from ..ensemble.panel import Panel
from ..ensemble.queries import Queries, as_measured
from ..members.base import Plan, Trained


@dataclass(frozen=True)
class Fold:
    panel: Panel  # neither trained on these rows nor holding them as samples
    rows: np.ndarray  # positions among all the samples
    query: Query
    asked: Tensor
    estimates: Estimate


def hold_out(
    plan: Plan, roster: list[Trained], encoding: Encoding, effects: np.ndarray, exposure: np.ndarray
) -> list[Fold]:
    def fold(number: int, mask: np.ndarray) -> Fold:
        members = [each.for_fold(number, len(plan.held)) for each in roster]
        panel, rows = Panel(members, plan.without(mask)), np.flatnonzero(mask)
        points = as_measured(plan.samples[rows])
        error = None if points.error is None else points.error.cpu()
        points = replace(points, noise=torch.ones_like(points.noise), error=None)
        query = Queries(encoding, panel, effects).of_points(points, exposure[rows])
        query = replace(query, error=error)
        standby = torch.tensor([each.standby for each in roster])
        asked = ~standby | (query.distance > plan.layout.reach)[:, None]
        return Fold(
            panel, rows, query, asked, panel.estimates(query.points, asked, plan.target.shaped)
        )

    return [fold(*each) for each in enumerate(plan.held)]
