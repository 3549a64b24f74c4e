"""Kriging: the solve with equal weights, and a kernel learned by marginal likelihood."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .. import sizes
from ..codec import stored
from ..data.points import Points, Rows, Samples, array
from ..data.pools import Pools
from ..numerics.optimiser import Adam, then_slowing
from ..numerics.solve import System
from ..progress import Progress
from ..targets.scales import Scale
from .base import Learner, Parameters, Plan, Trained, averaged
from .kernel import Kernel, KernelForm
from .patches import Patches, all_round
from .solver import KrigingPredictor
from .trend import Trend, linear_inputs

RATE = 0.2  # the parameters are logs, and must be able to travel a few units in a few dozen steps
SCATTERED = 0.6  # of the blocks for one large system; the others are patches, which show short lags
THINNED = 0.5  # of the graded patches, which then show the long lags


@stored("kriging", "kernel trend detrended patch_size graded pools log_parameters variance_patch")
@dataclass(frozen=True)
class Kriging:
    form: KernelForm
    trend: Trend
    detrended: bool  # if not, one system of all the rows learns the slopes itself
    patch_size: int
    graded: bool  # see `patches.py`
    pools: int  # the most rows that stand for one site's readings; 0 for all of them
    parameters: Parameters
    variance_patch: int = 0  # its size, if the variance has patches of its own; see `solver.py`

    @classmethod
    def untrained(
        cls, form: KernelForm, trend: Trend, samples: Samples, wide: bool = False
    ) -> Kriging:
        pools = sizes.pools(len(samples), bool(form.covariates or form.coded), form.timed)
        rows = len(Pools(samples.points, pools, form.timed).points)
        size = sizes.patch_size(rows, bool(form.covariates), form.timed, wide)
        detrended = len(trend.coefficients) > 1 and (size < rows or not form.covariates)
        graded = not (form.timed or form.covariates and (wide or size == rows))
        apart = size > sizes.EXACT_VARIANCE and form.covariates > 0 and not form.classic
        return cls(form, trend, detrended, size, graded, pools, {}, sizes.VARIANCE_PATCH * apart)

    @property
    def name(self) -> str:
        return "trees with kriging" if self.trend.trees else "kriging"

    @property
    def scale(self) -> Scale:
        return self.trend.scale

    def offset(self, points: Points) -> Tensor:
        return self.trend(points) if self.detrended else torch.zeros_like(points.noise)

    def pooled(self, samples: Samples) -> Pools:
        points = samples.points
        if points.error is not None:
            # Near zero a curved scale is steep, and a reading may be there by its error alone.
            slope = self.scale.slope(torch.maximum(samples.y, points.error.sqrt()))
            points = replace(points, error=points.error * slope**2)
        return Pools(points, self.pools, self.form.timed)

    def bind(self, samples: Samples) -> KrigingPredictor:
        tensor = samples.points.tensor
        log = {name: tensor(value) for name, value in self.parameters.items()}
        kernel = Kernel(self.form, log, tensor(self.trend.coefficients[1:]))
        pools = self.pooled(samples)
        place, site = array(pools.points.place), array(pools.points.site)
        patches = Patches(place, site, self.patch_size, self.graded)
        small = Patches(place, site, self.variance_patch, False) if self.variance_patch else None
        return KrigingPredictor(kernel, self.scale, self.offset, patches, small, samples, pools)


def fit_kriging(
    runs: list[tuple[Kriging, Samples]],
    steps: int,
    budget: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Kriging]:
    """Trains each member on its samples, side by side. A step computes about `budget` kernel
    values."""
    form, size = runs[0][0].form, runs[0][0].patch_size
    pooled = [member.pooled(samples) for member, samples in runs]
    fewest = min(len(each.points) for each in pooled)
    rows = min(size, fewest, int((budget / len(runs)) ** 0.5))
    count = int(np.clip(budget / len(runs) / rows**2, 1, 2 * fewest / rows)) if size < fewest else 1
    blocks = [_blocks(run[0], e, rows, count, rng) for run, e in zip(runs, pooled, strict=True)]
    # One table of all the runs' rows, so that a step takes its blocks in one go.
    starts = np.cumsum([0, *(len(each.points) for each in pooled[:-1])])[:, None, None]
    tables = [_training_rows(*run, each) for run, each in zip(runs, pooled, strict=True)]
    table = _TrainingRows.joined(tables)
    space, tensor = pooled[0].points.place[:, : form.dimensions], runs[0][1].points.tensor
    priors = form.priors(all_round(array(space), array(pooled[0].points.site)))
    slopes = tensor(np.stack([member.trend.coefficients[1:] for member, _ in runs]))
    offsets = slopes.new_zeros(len(runs), priors.size, requires_grad=True)
    optimiser = Adam([offsets], RATE)
    # The blocks stand for all the rows, so the prior weighs as it would beside all of them.
    # But each block shows the same few regions again, so there the prior counts for each.
    regional = [name.startswith("regional") for name in priors.names]
    prior_weight = tensor(np.where(regional, count**0.5, min(1, rows * count / fewest)))
    dtype = torch.float64 if form.classic else torch.float32
    for step in range(steps):
        index, present = map(np.stack, zip(*map(next, blocks), strict=True))
        drawn = table[tensor(index + starts)]
        kernel = Kernel(form, priors.values(offsets[:, None]), slopes[:, None])
        features = kernel.features(drawn.points, drawn.x)
        root = (features["noise"][..., 0].rsqrt() * tensor(present)).to(dtype)
        system = System(kernel.among(features, features, dtype), root)
        loss = system.log_loss(drawn.z.to(dtype))
        (loss.sum() + priors.penalty(offsets * prior_weight.sqrt()).sum()).backward()
        optimiser.step(then_slowing(step, steps))
        progress.done((step + 1) / steps)
    return [
        replace(member, parameters=priors.arrays(row))
        for (member, _), row in zip(runs, offsets, strict=True)
    ]


@dataclass(frozen=True)
class _TrainingRows(Rows):
    points: Points
    x: Tensor  # what the effects are linear in
    z: Tensor  # the residual on the scale


def _training_rows(member: Kriging, samples: Samples, pools: Pools) -> _TrainingRows:
    z = pools.mean(member.scale.forward(samples.y) - member.offset(samples.points))
    return _TrainingRows(pools.points, linear_inputs(pools.points, member.scale), z)


def _blocks(
    member: Kriging, pools: Pools, rows: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Endless batches of blocks, as rows and which of them count: patches, and random subsets where
    all rows will be solved at once."""
    place = array(pools.points.place)
    patches = Patches(place, array(pools.points.site), rows, member.graded)
    while True:
        if member.patch_size >= len(place) and (
            rng.random() < SCATTERED or rows > 0.7 * len(place)
        ):
            index = rng.permutation(len(place))[None, :rows]
            present = np.ones(index.shape, dtype=bool)
        elif member.graded and not patches.whole and rng.random() < THINNED:
            index = patches.thinned(place[rng.integers(len(place), size=count)], rng)
            present = np.ones(index.shape, dtype=bool)
        else:
            index, present = patches.around(place[rng.integers(len(place), size=count)])
        yield index, present


def train_kernels(
    plan: Plan,
    form: KernelForm,
    masks: list[np.ndarray],
    trends: list[Trend],
    budget: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Trained:
    """`trends` has one for each mask of held-out rows, and a last one for all rows."""
    rows, recipe = len(plan.samples), plan.settings.recipe
    wide = rows <= recipe.kriging_rows and not form.classic
    final = Kriging.untrained(form, trends[-1], plan.samples, wide)
    members = [replace(final, trend=trend) for trend in trends[:-1]]
    runs = [(member, plan.without(mask)) for member, mask in zip(members, masks, strict=True)]
    fits = fit_kriging(runs, recipe.kernel_steps, budget, rng, progress)
    return Trained(fits, replace(final, parameters=averaged([each.parameters for each in fits])))


def on_linear_trend(
    plan: Plan, form: KernelForm, scale: Scale, rng: np.random.Generator, progress: Progress
) -> Trained:
    rows, masks = len(plan.samples), plan.for_kernels
    trends = [Trend.linear(run, scale) for run in (*map(plan.without, masks), plan.samples)]
    budget = sizes.kernel_budget(plan.settings.recipe, rows)
    return train_kernels(plan, form, masks, trends, budget, rng, progress)


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    rows, recipe, form = len(plan.samples), plan.settings.recipe, KernelForm.of(plan.layout)
    in_gaps = plan.has_gaps and not (form.covariates or form.timed)
    scales = plan.scales[: recipe.kernel_scales if rows <= sizes.SMALL or in_gaps else 1]
    first, *others = (
        on_linear_trend(plan, form, scale, rng, part)
        for scale, part in zip(scales, progress.split(len(scales)), strict=True)
    )
    others = [replace(each, standby=rows > sizes.SMALL) for each in others]
    # With many rows and covariates, small patches cost much and add little to the network.
    many = rows > recipe.kriging_rows and form.covariates > 0 and not form.timed
    return [replace(first, anchor=True, standby=many and plan.settings.has_network), *others]


LEARNER = Learner("Fitting the kernel", _fit, time=2)
