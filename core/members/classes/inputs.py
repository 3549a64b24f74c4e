"""What the learners of classes share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ...codec import stored
from ...data.points import Estimate, Points, array
from ...targets.classes import UNSEEN, Indicators
from ..base import Plan

MOST_CODES = 48  # of one covariate; kriging and the network still tell the rarer ones apart


def indicators_of(plan: Plan) -> Indicators:
    return cast(Indicators, plan.target.scale)


def as_estimate(probabilities: Tensor) -> Estimate:
    """Its spread is that of the indicators."""
    probabilities = probabilities.double()
    return Estimate(probabilities, (1 - probabilities.square().sum(-1)).clamp(min=0).sqrt())


def with_every_class(
    x: np.ndarray, y: Tensor, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, classes and weights, with a light row in the middle for each class that has none."""
    absent = np.setdiff1d(np.arange(classes), array(y))
    weight = np.r_[np.ones(len(x)), np.full(len(absent), UNSEEN)]
    return (
        np.vstack([x, np.tile(x.mean(0), (len(absent), 1))]),
        np.r_[array(y), absent].astype(int),
        weight,
    )


@stored("design", "columns codes")
@dataclass(frozen=True)
class Design:
    """The covariates as plain columns: normal scores, and 0/1 for each common code."""

    columns: np.ndarray
    codes: np.ndarray

    @classmethod
    def learn(cls, points: Points) -> Design:
        pairs = [
            (column, code + 1)
            for column, codes in enumerate(array(points.codes).T)
            for code in np.argsort(-np.bincount(codes)[1:], kind="stable")[:MOST_CODES]
        ]
        return cls(*np.array(pairs, dtype=np.int64).reshape(-1, 2).T.copy())

    def __call__(self, points: Points) -> Tensor:
        chosen = points.codes[..., points.tensor(self.columns)] == points.tensor(self.codes)
        return torch.cat([points.ranks, chosen], -1)
