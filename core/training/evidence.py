"""All the held-out predictions in one table, each weighted by how much it adds to the others."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..data.points import Estimate, Query, Rows, Samples, array
from ..members.base import Plan
from ..numerics.distances import distances
from .holding_out import Fold
from .rehearsal import Round

ROWS_PER_SITE = 10  # more at one site tell no more about a new one
ALIKE = 0.7  # errors go together within this share of their distance from the samples


@dataclass(frozen=True)
class Evidence(Rows):
    samples: Samples
    query: Query
    members: Estimate
    weight: Tensor  # 1 for a row whose error is independent of all the others

    @classmethod
    def of(cls, plan: Plan, parts: list[Fold] | list[Round]) -> Evidence:
        samples = plan.samples[np.concatenate([each.rows for each in parts])].to(
            torch.device("cpu")
        )
        query = Query.joined([each.query for each in parts]).to(torch.device("cpu"))
        _, site, counts = np.unique(
            array(samples.points.site), return_inverse=True, return_counts=True
        )
        weight = torch.tensor(np.minimum(1, ROWS_PER_SITE / counts[site]))
        return cls(samples, query, Estimate.joined([each.estimates for each in parts]), weight)

    def without_shape(self) -> Evidence:
        return replace(self, members=replace(self.members, shape=None))

    def as_independent(self) -> Evidence:
        """Rows in the same gap, at about the same depth, count as one between them."""
        place, depth = self.query.points.place, self.query.distance.float()
        together = distances(place, place, torch.float32) <= ALIKE * depth[:, None] + 1e-6
        together &= (depth.log()[:, None] - depth.log()).abs() < np.log(2)
        return Evidence(
            self.samples, self.query, self.members, 1 / together.sum(1).clamp(min=1).double()
        )
