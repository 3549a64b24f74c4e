"""The network for classes: the paper's weights, as a vote among the samples.

    vote(q, class) = Σ weight(q, i) [sample i is of that class]
    p(q, class) ∝ trend(q, class) ((1 + mass vote / expected vote) / (1 + mass)) ** gain

The trend is what the covariates say, and the expected vote is what they say of the same samples.
The mass and the gain come from the context. One set of weights serves all the classes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from ...codec import stored
from ...data.points import Estimate, Points, Samples
from ...progress import Progress
from ...targets.classes import Indicators
from ...targets.scales import Bounds
from ..base import Learner, Plan, Trained
from ..network.encoder import HIDDEN
from ..network.head import CONTEXT
from ..network.layers import zeroed
from ..network.member import Network, NetworkPredictor
from ..network.module import Weighting
from ..network.pairs import Neighbourhood
from ..network.training import Run, effort, fit_in_step
from ..network.weights import PAIR
from .inputs import as_estimate, indicators_of
from .regression import Logistic

MASS = 2.0  # at the start, the neighbours count twice as much as the covariates
LEAST_EXPECTED = 0.01  # so that one sample of a rare class cannot carry the vote
SUMMARIES = 3  # how concentrated the weights and the vote are, and the sparsity
TREND_PACE = 0.3  # slower than the weights, or the trend would learn the samples by heart


@dataclass
class Vote:
    logits: Tensor
    weights: Tensor
    gates: Tensor


class Voting(Weighting):
    scale: Indicators
    logistic: Logistic

    def __init__(self, member: ClassNetwork) -> None:
        settings = replace(member.settings, weighting="mean")
        super().__init__(member.layout, settings, member.scale, 1)
        del self.head
        self.trend = zeroed(nn.Linear(HIDDEN, len(self.scale.shares)))
        self.trust = nn.Sequential(
            nn.Linear(HIDDEN + PAIR + SUMMARIES, CONTEXT), nn.SiLU(), zeroed(nn.Linear(CONTEXT, 2))
        )

    def forward(
        self, query: Points, hidden: Tensor, own: Tensor, around: Neighbourhood, shown: Tensor
    ) -> Any:
        classes, trend = self.scale.inverse(around.z), self.logistic.logits(query)

        def share_of_own_class(shares: Tensor) -> Tensor:
            return 4 * (classes * shares[:, None]).sum(-1) - 2

        # The pathways read numbers: how usual each sample's class is here, and for the covariates.
        nearby = (around.near[:, None] @ classes)[:, 0] / (around.near.sum(1, keepdim=True) + 1e-6)
        pairs = self._pairs(query, own, replace(around, z=share_of_own_class(nearby)), shown)
        pairs = replace(pairs, residual=share_of_own_class(trend.softmax(-1)))
        features, gates = self.gate(pairs, hidden)
        weights, pooled = self.weights(pairs, features, self.aggregation.prior(pairs))
        vote, expected = (
            (weights[:, None] @ each)[:, 0]
            for each in (classes, self.logistic.logits(around.points).softmax(-1))
        )
        summaries = [each.square().sum(-1, keepdim=True) for each in (weights, vote)]
        trust = self.trust(torch.cat([hidden, pooled, *summaries, pairs.sparsity], -1))
        mass, gain = (3 * (trust / 3).tanh()).exp().chunk(2, -1)
        surprise = (MASS * mass * vote.clamp(min=0) / (expected + LEAST_EXPECTED)).log1p()
        learned = gain * surprise + TREND_PACE * self.trend(hidden)
        return Vote(trend + pairs.support * learned, weights, gates)


@stored("class_network", "scale limits layout settings components weights shaper logistic")
@dataclass(frozen=True)
class ClassNetwork(Network):
    logistic: Logistic | None = None

    def new_module(self) -> Voting:
        return Voting(self)

    def bind(self, samples: Samples) -> VotingPredictor:
        module = self.fitted_module()
        module.logistic = self.logistic  # type: ignore[assignment]
        return VotingPredictor(self, module, samples)


class VotingPredictor(NetworkPredictor):
    def estimate(self, query: Points) -> Estimate:
        return as_estimate(_logits(self, query).softmax(-1))

    def influence(self, query: Points) -> sparse.csr_array:
        return self.attention(query)


def _logits(predictor: NetworkPredictor, query: Points) -> Tensor:
    return torch.cat([cast(Vote, each).logits for each in predictor.outputs(query)])


class VotingRun(Run):
    def __init__(self, member: Any, module: Any, samples: Samples, held: Samples) -> None:
        module.logistic = Logistic.learn(samples, member.scale)
        super().__init__(replace(member, logistic=module.logistic), module, samples, held)

    def loss(self, output: Any, z: Tensor) -> Tensor:
        return nn.functional.cross_entropy(output.logits, self.predictor.member.scale.inverse(z))

    @torch.no_grad()
    def check(self) -> float:
        self.predictor.refresh()
        logits = _logits(self.predictor, self.held.points)
        return float(nn.functional.cross_entropy(logits, self.held.y.long()))


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    settings, scale = plan.settings, indicators_of(plan)
    logistic = Logistic.learn(plan.samples, scale)
    blank = ClassNetwork(scale, Bounds(), plan.layout, settings, 1, {}, None, logistic)
    folds = [(plan.without(mask), plan.without(~mask)) for mask in plan.paired]
    (steps, batch), roster = effort(plan), []
    for part in progress.split(settings.recipe.networks):
        fits, final = fit_in_step(blank, folds, steps, batch, rng, part, VotingRun)
        roster.append(Trained(fits, final, stopped_early=True, local=True))
    return roster


LEARNER = Learner("Training the network", _fit, time=4, leads=True)
