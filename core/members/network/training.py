"""Trains one network for each fold, in step, and stops them all when the held-out loss is lowest.

They start from the same parameters and stay close, so their average is one network that has
learned from every row and predicts at the cost of one. Where they have drifted apart, the average
can be worse than any of them, which no held-out score would show; then one of them serves alone.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ... import sizes
from ...data.points import Samples, array
from ...numerics.chunks import evenly, pieces_needed
from ...numerics.neighbours import adjacent_order
from ...numerics.optimiser import Adam, one_cycle
from ...progress import Progress
from ...targets.base import ShaperFit
from ...targets.mixture import Mixture
from ...targets.scales import Bounds
from ..base import Learner, Plan, Trained, averaged
from ..trend import Trend
from .losses import loss
from .member import Network, NetworkPredictor
from .module import Output, Weighting

RATE, DECAY = 0.01, 0.05  # a high rate, since there are only tens to hundreds of steps
GROUP = 8  # adjacent rows share neighbours, so a batch of small groups encodes fewer samples
MOST_CHECKS, PATIENCE = 10, 3
MOST_CHECKED = 1000  # rows, enough to tell a gain from chance
CHANCE = 0.01  # of the loss on those rows
SEEN_AGAIN = 100_000  # with fewer rows each is drawn several times, so its neighbours are kept
MOST_SHAPED = 50_000  # rows, more than a shaper's steps can draw on


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, with a backward pass that is faster, and on a CPU repeatable."""
    return table.take_along_dim(index.reshape(-1, 1), 0).unflatten(0, index.shape)


class Run:
    """One fold's training."""

    def __init__(self, member: Network, module: Weighting, samples: Samples, held: Samples) -> None:
        self.held = held[evenly(len(held), MOST_CHECKED)]
        if module.aggregation.detrends:
            module.slopes.copy_(torch.tensor(Trend.linear(samples, member.scale).coefficients))
        self.predictor = NetworkPredictor(member, module, samples)
        self.optimiser = Adam(module.parameters(), RATE, DECAY)
        self.adjacent = samples.points.tensor(adjacent_order(array(self.predictor.points.place)))
        self.waiting, points = np.zeros(0, dtype=np.int64), self.predictor.points
        self.nearby = self.predictor.nearby(points) if len(points) < SEEN_AGAIN else ()

    @cached_property
    def limits(self) -> Bounds:
        return self.predictor.member.scale.of_bounds(self.predictor.member.limits)

    def loss(self, output: Output, z: Tensor) -> Tensor:
        return loss(output.mixture, z, self.limits, self.predictor.member.settings)

    def _draw(self, count: int, rng: np.random.Generator) -> Tensor:
        """The next groups of a pass over all the rows."""
        total = len(self.adjacent)
        if len(self.waiting) < count:
            starts = rng.permutation(pieces_needed(total, GROUP)) * GROUP + rng.integers(GROUP)
            self.waiting = np.r_[self.waiting, (starts[:, None] + np.arange(GROUP)).ravel() % total]
        drawn, self.waiting = self.waiting[: min(count, total)], self.waiting[min(count, total) :]
        return self.adjacent[torch.as_tensor(drawn)]

    def step(self, batch: int, factor: float, rng: np.random.Generator) -> float:
        predictor, rows = self.predictor, self._draw(batch, rng)
        module, points = predictor.module, predictor.points
        query = points[rows]
        nearby = [each[array(rows)] for each in self.nearby]
        around = predictor.neighbourhood(query, predictor.shown[rows, 1:], nearby)
        distinct, position = torch.cat([rows[:, None], around.index], 1).unique(return_inverse=True)
        hidden, shown = module.encode(points[distinct])
        shown = _rows(shown, position)
        output = module(
            query,
            _rows(hidden, position[:, 0]),
            shown[:, 0],
            around,
            shown[:, 1:],
        )
        value = self.loss(output, predictor.z[rows])
        value.backward()
        nn.utils.clip_grad_norm_(self.optimiser.parameters, 1.0, foreach=True)
        self.optimiser.step(factor)
        return value.item()

    @torch.no_grad()
    def check(self) -> float:
        member = self.predictor.member
        self.predictor.refresh()
        mixture = Mixture.joined(
            [each.mixture for each in self.predictor.outputs(self.held.points)]
        )
        z = member.scale.forward(self.held.y).float()
        if len(z) < 500:
            # Calibration will mend the overall spread, so too narrow a one is no reason to stop.
            return min(
                float(loss(replace(mixture, sd=mixture.sd * f), z, self.limits, member.settings))
                for f in (0.8, 1, 1.25, 1.6)
            )
        return float(loss(mixture, z, self.limits, member.settings))

    def check_of(self, network: Network) -> float:
        network.load_into(self.predictor.module)
        return self.check()

    def snapshot(self) -> Network:
        state = self.predictor.module.state_dict()
        return replace(
            self.predictor.member, parameters={k: array(v).copy() for k, v in state.items()}
        )


def fit_in_step(
    blank: Network,
    folds: list[tuple[Samples, Samples]],
    steps: int,
    batch: int,
    rng: np.random.Generator,
    progress: Progress,
    new_run: type[Run] = Run,
) -> tuple[list[Network], Network]:
    """Each fold's network, and the final one. `blank` is the network to train, without parameters;
    a fold is (samples, held-out rows)."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        start = blank.new_module()
    runs = [new_run(blank, copy.deepcopy(start), samples, held) for samples, held in folds]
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
    average = replace(blank, parameters=averaged([each.parameters for each in best]))
    drifted = len(runs) > 1 and np.mean([run.check_of(average) for run in runs]) > lowest + CHANCE
    return best, best[0] if drifted else average


def _with_shaper(
    network: Network, samples: Samples, fit: ShaperFit, rng: np.random.Generator, progress: Progress
) -> Network:
    rows = samples[rng.permutation(len(samples))[:MOST_SHAPED]]
    with torch.no_grad():
        # Training rows carry their site, so each is predicted from the others.
        outputs = list(network.bind(samples).outputs(rows.points))
    mean, sd = Mixture.joined([each.mixture for each in outputs]).moments()
    residual = (network.scale.forward(rows.y).float() - mean) / sd
    context = torch.cat([each.context for each in outputs])
    return replace(network, shaper=fit(context, residual, rng, progress))


def effort(plan: Plan) -> tuple[int, int]:
    """The steps of each run, and the rows in each step."""
    recipe, rows, sites = (
        plan.settings.recipe,
        len(plan.samples),
        plan.samples.points.site.max() + 1,
    )
    steps = plan.settings.steps or sizes.network_steps(recipe, rows, int(sites), len(plan.paired))
    return steps, sizes.network_batch(recipe, rows)


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    settings, target = plan.settings, plan.target
    limits = target.bounds.reached_by(array(plan.samples.y))
    # Its encoder does not see the time: what it learned of each date would mislead on a later one.
    layout = replace(plan.layout, dimensions=plan.space.shape[1])
    blank = Network(plan.scales[0], limits, layout, settings, target.components, {})
    folds = [(plan.without(mask), plan.without(~mask)) for mask in plan.paired]
    (steps, batch), roster = effort(plan), list[Trained]()
    for part in progress.split(settings.recipe.networks):
        fit_shaper = None if roster else target.shaper_fit()  # the first one gives the shape
        training = part.part(0, 0.6 if fit_shaper else 1)
        fits, final = fit_in_step(blank, folds, steps, batch, rng, training)
        if fit_shaper:
            runs = [*zip(fits, (kept for kept, _ in folds), strict=True), (final, plan.samples)]
            parts = part.part(0.6, 1, "Training the diffusion model").split(len(runs))
            *fits, final = (
                _with_shaper(*run, fit_shaper, rng, each)
                for run, each in zip(runs, parts, strict=True)
            )
        trained = Trained(fits, final, stopped_early=True, cost=3, local=True)
        roster.append(replace(trained, always=settings.asks_for_network, shapes=not roster))
    return roster


LEARNER = Learner("Training the network", _fit, time=6, leads=True)
