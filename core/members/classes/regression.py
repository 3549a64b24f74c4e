"""Multinomial logistic regression: what the covariates say everywhere, far from the samples too."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from ...codec import stored
from ...data.points import Estimate, Points, Samples, array
from ...numerics.chunks import evenly
from ...progress import Progress
from ...targets.categorical import indicators
from ...targets.classes import Indicators
from ..base import Learner, Plan, Trained
from .inputs import Design, as_estimate, indicators_of

LOGIT_SPREAD = 2.0  # the prior's, for all the covariates together
FITTED = 20_000  # rows enough for a global regression, at a cost that grows with the classes
STEPS = 60  # a penalised fit has all but settled by then


@stored("logistic", "scale design coefficients")
@dataclass(frozen=True)
class Logistic:
    scale: Indicators
    design: Design
    coefficients: np.ndarray  # (1 + columns, classes), on top of the log of the overall shares

    name = "logistic model"

    @classmethod
    def learn(cls, samples: Samples, scale: Indicators) -> Logistic:
        samples = samples[evenly(len(samples), FITTED)]
        design, truth = (
            Design.learn(samples.points),
            indicators(array(samples.y), len(scale.shares)),
        )
        x = array(design(samples.points)).astype(float)
        centre, shape = x.mean(0), (1 + x.shape[1], truth.shape[1])
        # In units of the prior's spread, in which the penalty is the same for all.
        unit = np.r_[1, np.full(x.shape[1], LOGIT_SPREAD / np.sqrt(max(x.var(0).sum(), 1)))]
        x = np.column_stack([np.ones(len(x)), x - centre]) * unit

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            log = log_softmax(np.log(scale.shares) + x @ flat.reshape(shape), 1)
            slope = (x.T @ (np.exp(log) - truth)).ravel()
            return flat @ flat / 2 - log[truth].sum(), flat + slope

        start, options = np.zeros(np.prod(shape)), {"maxfun": STEPS, "ftol": 1e-6}
        best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        coefficients = best.x.reshape(shape) * unit[:, None]
        coefficients[0] -= centre @ coefficients[1:]
        return cls(scale, design, coefficients)

    def logits(self, points: Points) -> Tensor:
        level = points.tensor(np.log(self.scale.shares) + self.coefficients[0]).float()
        return level + self.design(points) @ points.tensor(self.coefficients[1:]).float()

    def bind(self, samples: Samples) -> LogisticPredictor:
        return LogisticPredictor(self, len(samples))


@dataclass(frozen=True)
class LogisticPredictor:
    member: Logistic
    samples: int

    def estimate(self, query: Points) -> Estimate:
        return as_estimate(torch.softmax(self.member.logits(query), -1))

    def influence(self, query: Points) -> sparse.csr_array:
        return sparse.csr_array((len(query), self.samples))


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    if not (plan.layout.covariates or plan.layout.classes):
        return []
    runs = (*map(plan.without, plan.held), plan.samples)
    *fits, final = (Logistic.learn(samples, indicators_of(plan)) for samples in runs)
    return [Trained(fits, final)]


LEARNER = Learner("Fitting the regression", _fit, time=0.3)
