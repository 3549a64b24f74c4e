"""Trains one network for each fold, in step, and stops them all when the held-out loss is lowest.

They start from the same parameters and stay close, so their average is one network that has
learned from every row and predicts at the cost of one.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ..data.neighbours import adjacent_order
from ..data.points import array
from ..distributions.mixture import Mixture
from ..members.base import Samples
from ..members.optimiser import Adam, one_cycle
from ..members.trend import Trend
from ..progress import Progress
from .losses import loss
from .member import Network, NetworkPredictor
from .module import Weighting

GROUP = 8  # adjacent rows share neighbours, so a batch of small groups encodes fewer samples
MOST_CHECKS = 10
PATIENCE = 3
MOST_CHECKED = 1000


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, with a backward pass that is faster, and on a CPU repeatable."""
    return table.take_along_dim(index.reshape(-1, 1), 0).unflatten(0, index.shape)


class _Run:
    def __init__(
        self, member: Network, module: Weighting, samples: Samples, held: Samples, rate: float
    ) -> None:
        self.held = held[np.arange(0, len(held), -(-len(held) // MOST_CHECKED))]
        if member.settings.weighting == "solve":
            module.slopes.copy_(torch.tensor(Trend.linear(samples, member.scale).coefficients))
        self.predictor = NetworkPredictor(member, module, samples)
        self.limits = member.scale.of_bounds(member.limits)
        self.optimiser = Adam(module.parameters(), rate, 0.05)
        self.adjacent = samples.points.tensor(adjacent_order(array(samples.points.place)))
        self.waiting = np.zeros(0, dtype=np.int64)

    def _draw(self, count: int, rng: np.random.Generator) -> Tensor:
        """The next groups of a pass over all the rows."""
        total = len(self.adjacent)
        if len(self.waiting) < count:
            starts = rng.permutation(-(-total // GROUP)) * GROUP + rng.integers(GROUP)
            self.waiting = np.r_[self.waiting, (starts[:, None] + np.arange(GROUP)).ravel() % total]
        drawn, self.waiting = self.waiting[: min(count, total)], self.waiting[min(count, total) :]
        return self.adjacent[torch.as_tensor(drawn)]

    def step(self, batch: int, factor: float, rng: np.random.Generator) -> float:
        predictor, rows = self.predictor, self._draw(batch, rng)
        module, points = predictor.module, predictor.samples.points
        query = points[rows]
        around = predictor.neighbourhood(query, predictor.shown[rows, 1:])
        distinct, position = torch.cat([rows[:, None], around.index], 1).unique(return_inverse=True)
        hidden, shown = module.encoder(points[distinct])
        shown = _rows(shown, position)
        output = module(
            query,
            _rows(hidden, position[:, 0]),
            shown[:, 0],
            around,
            shown[:, 1:],
        )
        value = loss(output.mixture, predictor.z[rows], self.limits, predictor.member.settings)
        value.backward()
        nn.utils.clip_grad_norm_(self.optimiser.parameters, 1.0, foreach=True)
        self.optimiser.step(factor)
        return value.item()

    @torch.no_grad()
    def check(self) -> float:
        member = self.predictor.member
        self.predictor.refresh()
        mixture = Mixture(*self.predictor.estimate(self.held.points).details["mixture"].unbind(1))
        z = member.scale.forward(self.held.y).float()
        if len(z) < 500:
            # Calibration will mend the overall spread, so too narrow a one is no reason to stop.
            return min(
                float(loss(replace(mixture, sd=mixture.sd * f), z, self.limits, member.settings))
                for f in (0.8, 1, 1.25, 1.6)
            )
        return float(loss(mixture, z, self.limits, member.settings))

    def snapshot(self) -> Network:
        state = self.predictor.module.state_dict()
        return replace(
            self.predictor.member, parameters={k: array(v).copy() for k, v in state.items()}
        )


def fit_network(
    blank: Network,
    folds: list[tuple[Samples, Samples]],
    steps: int,
    batch: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Network]:
    """`blank` is the network to train, without parameters; a fold is (samples, held-out rows)."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        start = Weighting(blank.layout, blank.settings, blank.scale)
    runs = [_Run(blank, copy.deepcopy(start), samples, held, 0.01) for samples, held in folds]
    best, lowest, since = [run.snapshot() for run in runs], math.inf, 0
    # A check is worth its time only where the rows are few enough to be seen many times.
    checks = int(np.clip(max(steps / 40, steps * batch / len(folds[0][0])), 2, MOST_CHECKS))
    recent: list[float] = []
    for step in range(1, steps + 1):
        recent += [run.step(batch, one_cycle(step - 1, steps), rng) for run in runs]
        progress.done(step / steps)
        if step * checks // steps == (step - 1) * checks // steps:
            continue
        held_out = float(np.mean([run.check() for run in runs]))
        progress.loss(step, float(np.mean(recent)), held_out)
        recent, since = [], since + 1
        if held_out < lowest:
            best, lowest, since = [run.snapshot() for run in runs], held_out, 0
        elif since >= PATIENCE:
            break
    return best
