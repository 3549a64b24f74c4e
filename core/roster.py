"""Which members a model gets, and their training on each fold."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from .data.scales import Scale
from .distributions import diffusion
from .distributions.mixture import Mixture
from .members import regression
from .members.base import Member
from .members.gwr import fit_gwr
from .members.kernel import KernelForm
from .members.kriging import Kriging, fit_kriging
from .members.trend import Trend, boosted_trends
from .network.encoder import Layout
from .network.member import Network
from .network.training import fit_network
from .plan import Plan
from .progress import SILENT, Progress


@dataclass
class Trained:
    folds: list[Any]  # for each fold, a member that never saw it
    final: Member
    standby: bool = False  # takes no share, but takes over far from the samples


@dataclass(eq=False)
class _Job:
    stage: str
    time: float  # relative to the others
    fit: Callable[[Plan, np.random.Generator, Progress], Trained | None]


def _mean(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        return {key: _mean([value[key] for value in values]) for key in values[0]}
    return np.asarray(np.mean(values, 0))


def _trained(plan: Plan, fits: list[Any], final: Any = None) -> Trained:
    """The final member takes the mean of the fits' parameters, so it has learned from every row."""
    names = [name for name, value in vars(fits[0]).items() if isinstance(value, (dict, np.ndarray))]
    averaged = replace(
        final or fits[0], **{name: _mean([getattr(f, name) for f in fits]) for name in names}
    )
    together = -(-len(plan.held) // len(fits))
    return Trained([fits[fold // together] for fold in range(len(plan.held))], averaged)


def _jobs(plan: Plan) -> list[_Job]:
    settings, form, jobs = plan.settings, plan.form, []
    if settings.preset == "gwr":
        jobs.append(_Job("Choosing the bandwidth", 1, _fit_gwr))
    elif settings.blend or settings.is_classic:
        small = len(plan.samples) <= regression.MOST_ROWS
        for scale in plan.scales[: 2 if small and plan.effort.trees else 1]:
            jobs.append(_Job("Fitting the kernel", 1, partial(_fit_kriging, scale)))
        if form.covariates and not settings.is_classic:
            if plan.effort.trees:
                jobs.append(_Job("Boosting a trend", 1, _fit_trees))
            if small and form.covariates <= regression.MOST_COVARIATES:
                jobs.append(_Job("Fitting local regression", 0.5, _fit_regression))
    if settings.has_network:
        jobs += [_Job("Training the network", 6, _fit_network) for _ in range(plan.effort.networks)]
    return jobs


def fit_members(
    plan: Plan, lanes: int, rng: np.random.Generator, progress: Progress
) -> tuple[list[Trained], diffusion.Diffusion | None]:
    """With several `lanes`, the other members train while the network does."""
    jobs, diffuses = _jobs(plan), plan.settings.distribution == "diffusion"
    # Each job has its own random numbers, so that the result does not depend on the lanes.
    rngs = {job: np.random.default_rng(rng.integers(2**63)) for job in jobs}
    shares_time = lanes > 1 and plan.settings.has_network
    with ThreadPoolExecutor(lanes) as pool:
        aside = {
            job: pool.submit(job.fit, plan, rngs[job], SILENT)
            for job in jobs
            if shares_time and job.fit is not _fit_network
        }
        watched = [job for job in jobs if job not in aside]
        edges = np.cumsum([0, *(job.time for job in watched), 2 * diffuses])
        edges = edges / edges[-1]
        fitted = {
            job: job.fit(plan, rngs[job], progress.part(edges[i], edges[i + 1], job.stage))
            for i, job in enumerate(watched)
        }
        fitted |= {job: future.result() for job, future in aside.items()}
    roster = [each for job in jobs if (each := fitted[job])]
    if not diffuses:
        return roster, None
    network = next(each for each in roster if each.final.name == "network")
    return roster, _fit_diffusion(
        plan, network, rng, progress.part(edges[-2], 1, "Training the diffusion model")
    )


def _fit_gwr(plan: Plan, rng: np.random.Generator, progress: Progress) -> Trained:
    runs = [*map(plan.without, plan.held), plan.samples]
    fits = [fit_gwr(run, plan.scales[0], plan.settings, plan.encoding.space.unit) for run in runs]
    return Trained(fits[:-1], fits[-1])


def _train_kernels(
    plan: Plan,
    form: KernelForm,
    masks: list[np.ndarray],
    trends: list[Trend],
    budget: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Trained:
    rows = len(plan.samples)
    wide = rows <= plan.effort.kriging_rows and not form.classic
    *members, final = (Kriging.untrained(form, trend, rows, wide) for trend in trends)
    runs = [(member, plan.without(mask)) for member, mask in zip(members, masks, strict=True)]
    return _trained(plan, fit_kriging(runs, plan.effort.kernel_steps, budget, rng, progress), final)


def _fit_kriging(scale: Scale, plan: Plan, rng: np.random.Generator, progress: Progress) -> Trained:
    masks = plan.held if len(plan.samples) < 500 else plan.paired
    trends = [Trend.linear(run, scale) for run in (*map(plan.without, masks), plan.samples)]
    budget = plan.effort.kernel_budget // (1 if len(plan.samples) <= 2500 else 3)
    trained = _train_kernels(plan, plan.form, masks, trends, budget, rng, progress)
    # With many rows and covariates, small patches cost much and add little to the network.
    many = len(plan.samples) > plan.effort.kriging_rows and plan.form.covariates > 0
    return replace(trained, standby=many and plan.settings.has_network and not plan.form.timed)


def _fit_trees(plan: Plan, rng: np.random.Generator, progress: Progress) -> Trained | None:
    trends = boosted_trends(
        plan.samples, plan.paired, plan.scales[0], plan.effort.trees, rng, progress.part(0, 0.7)
    )
    if not trends:
        return None
    form, budget = replace(plan.form, covariates=0), plan.effort.kernel_budget // 8
    return _train_kernels(plan, form, plan.paired, trends, budget, rng, progress.part(0.7, 1))


def _fit_regression(plan: Plan, rng: np.random.Generator, progress: Progress) -> Trained:
    plain, runs = (
        Scale.learn("plain", plan.samples.y.cpu().numpy()),
        list(map(plan.without, plan.held)),
    )
    return _trained(
        plan, regression.fit_regression(runs, plain, plan.effort.kernel_steps, rng, progress)
    )


def _fit_network(plan: Plan, rng: np.random.Generator, progress: Progress) -> Trained:
    form, classes = plan.form, [len(each.labels) for each in plan.encoding.coding.coded]
    layout = Layout(
        form.covariates,
        classes,
        form.dimensions + form.timed,
        form.timed,
        form.spacing,
        plan.reach,
    )
    blank = Network(
        plan.scales[0],
        plan.bounds.reached_by(plan.samples.y.cpu().numpy()),
        layout,
        plan.settings,
        {},
    )
    folds = [(plan.without(mask), plan.without(~mask)) for mask in plan.paired]
    steps = plan.effort.network_steps(plan.settings, len(plan.samples), len(folds))
    batch = int(np.clip(len(plan.samples) / 12, 96, plan.effort.batch))
    return _trained(plan, fit_network(blank, folds, steps, batch, rng, progress))


def _fit_diffusion(
    plan: Plan, network: Trained, rng: np.random.Generator, progress: Progress
) -> diffusion.Diffusion:
    rows = plan.samples[rng.permutation(len(plan.samples))[: diffusion.MOST_ROWS]]
    with torch.no_grad():
        # Training rows carry their site, so each is predicted from the others.
        details = network.final.bind(plan.samples).estimate(rows.points).details
    mean, sd = Mixture(*details["mixture"].unbind(1)).moments()
    residual = (network.final.scale.forward(rows.y).float() - mean) / sd
    steps = int(np.clip(len(rows) / 4, 100, 1500))
    return diffusion.fit_diffusion(details["context"], residual, steps, rng, progress)
