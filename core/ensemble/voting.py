"""A model of classes: the members' probabilities, pooled and calibrated.

    pool = Σ share(member) p(member)
    p ∝ pool ** power × exp(slope pool) × overall ** favour

Held-out rows lie among the samples, and say nothing of places far from them. There the vote fades
to the plain mean of the members that follow the covariates and the overall shares.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..codec import stored
from ..data.points import Estimate, Points, Query
from ..errors import InputError
from ..members.classes.inputs import as_estimate
from ..numerics.interpolation import Profile
from ..targets.categorical import indicators
from ..targets.classes import Classes
from .model import Model
from .panel import Panel
from .queries import Queries

# A mean of softmaxes over an unknown logit is about the softmax of the mean logit, divided by
# sqrt(1 + π variance / 8). Near even odds, a unit of the indicators' scale is two of a logit.
GAP_DOUBT = np.pi / 2


def positive(rough: Tensor, floor: Tensor) -> Tensor:
    """Kriging can go below zero, and a forest can reach it. Both bend smoothly above it."""
    lifted = (rough + (rough.square() + floor.square()).sqrt()) / 2
    return lifted / lifted.sum(-1, keepdim=True)


@stored("vote", "target shares nearness floor power slope favour")
@dataclass(frozen=True)
class Vote:
    target: Classes
    shares: Profile  # of the members: near the samples at its start, and far from them at its end
    nearness: Profile
    floor: Tensor | float
    power: Tensor | float
    slope: Tensor | float
    favour: Tensor | float  # for the common classes

    def asked(self, query: Query) -> Tensor:
        return self.shares(query.distance) > 0

    def __call__(self, members: Estimate, query: Query) -> Estimate:
        floor, power, slope, favour = map(
            torch.as_tensor, (self.floor, self.power, self.slope, self.favour)
        )
        overall = torch.tensor(self.target.scale.shares)
        plain = positive(members.mean, floor * overall.sqrt())
        pool = self.shares.values[0] @ plain
        near = (power * pool.log() + slope * pool + favour * overall.log()).softmax(-1)
        far = self.shares.values[-1] @ plain
        pooled = torch.lerp(far, near, self.nearness(query.distance)[:, None])
        sure = (1 + GAP_DOUBT * query.gap[:, None]).rsqrt()
        return as_estimate(torch.lerp(overall.log(), pooled.log(), sure).softmax(-1))


@stored("voters", "members samples")
@dataclass(frozen=True)
class Voters(Panel):
    @torch.no_grad()
    def _estimates(self, points: Points, asked: Tensor, shaped: bool) -> Estimate:
        """(rows, members, classes). Where a member is not asked, it gives the overall shares."""
        scale: Any = self.members[0].scale
        means = torch.tensor(scale.shares).repeat(*asked.shape, 1)
        for column, predictor in enumerate(self.predictors):
            if len(rows := asked[:, column].nonzero()[:, 0]):
                means[rows, column] = predictor.estimate(points[rows]).mean.cpu()
        return as_estimate(means)


@stored(
    "class_model", "settings encoding panel blend effects reach coordinates ids held_out errors"
)
@dataclass(frozen=True)
class ClassModel(Model):
    """Its `errors` are one minus the held-out probability of each row's own class."""

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.encoding, self.panel, self.effects)

    def mean(self, query: Query) -> Tensor:
        """Of two classes, the probability of the second."""
        probabilities = self.distribution(query).probabilities
        if probabilities.shape[1] > 2:
            raise InputError("This needs a model of numbers, but this one predicts classes.")
        return torch.tensor(probabilities[:, 1])

    def squared_errors(self, query: Query, y: np.ndarray) -> np.ndarray:
        probabilities = self.distribution(query).probabilities
        return np.square(probabilities - indicators(y, probabilities.shape[1])).sum(1)

    @torch.no_grad()
    def influence(self, query: Query, members: Estimate | None = None) -> sparse.csr_array:
        """(queries, samples): the weight on each sample's class, before the calibration."""
        shares = self.blend.shares(query.distance).numpy()
        parts = (
            predictor.influence(query.points) * share[:, None]
            for predictor, share in zip(self.panel.predictors, shares.T, strict=True)
            if share.any()
        )
        return sparse.csr_array(sum(parts))
