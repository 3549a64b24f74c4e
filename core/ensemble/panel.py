"""The members, bound to their samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..codec import stored
from ..data.points import Estimate, Points, Samples, array
from ..members.abilities import Shaping
from ..members.base import Member, Predictor
from ..numerics.chunks import side_by_side
from ..numerics.neighbours import compact_groups
from ..targets.curve import SCORES

GROUP = 16_384  # places at a time: enough to share their patches, and few enough for the cache


def groups(points: Points, size: int = GROUP) -> list[np.ndarray]:
    """Places that lie together, and so share their samples' work."""
    return compact_groups(array(points.place), size * (16 if points.place.is_cuda else 1))


@stored("panel", "members samples")
@dataclass(frozen=True)
class Panel:
    members: list[Member]
    samples: Samples

    @cached_property
    def predictors(self) -> list[Predictor]:
        return [member.bind(self.samples) for member in self.members]

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(array(self.samples.points.place), balanced_tree=False)

    def able(self, ability: Any) -> Any:
        """The first predictor that has this one of `members.abilities`, or None."""
        return next((each for each in self.predictors if isinstance(each, ability)), None)

    def distance(self, points: Points) -> Tensor:
        return torch.tensor(self.tree.query(array(points.place))[0])

    def estimates(self, points: Points, asked: Tensor, shaped: bool) -> Estimate:
        """A column for each member, on the CPU. Where one is not `asked`, it says 0 ± 1."""
        if len(parts := groups(points)) == 1:
            return self._estimates(points, asked, shaped)
        each = side_by_side(lambda rows: self._estimates(points[rows], asked[rows], shaped), parts)
        return Estimate.joined(list(each))[np.concatenate(parts).argsort()]

    @torch.no_grad()
    def _estimates(self, points: Points, asked: Tensor, shaped: bool) -> Estimate:
        means, sds = torch.zeros(asked.shape).double(), torch.ones(asked.shape).double()
        shaper: Any = self.able(Shaping) if shaped else None
        shape = SCORES.float().repeat(len(points), 1) if shaper else None
        for column, predictor in enumerate(self.predictors):
            if len(rows := asked[:, column].nonzero()[:, 0]):
                ask = (
                    shaper.shaped_estimate if shaper and shaper is predictor else predictor.estimate
                )
                estimate = ask(points[rows]).to(means.device)
                means[rows, column], sds[rows, column] = estimate.mean, estimate.sd
                if shape is not None and estimate.shape is not None:
                    shape[rows] = estimate.shape.float()
        return Estimate(means, sds, shape)
