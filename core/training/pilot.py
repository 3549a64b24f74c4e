"""A short kriging fit that settles two things before the members train: the target's scale, and how
far time counts against space."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from .. import sizes
from ..data.points import Samples, array
from ..errors import InputError
from ..members.base import Layout
from ..members.kernel import KernelForm
from ..members.kriging import Kriging, fit_kriging
from ..members.trend import Trend
from ..progress import Progress
from ..settings import Settings
from ..targets.base import Target
from ..targets.levels import MOST_LEVELS
from ..targets.limits import SKEWED, is_amount
from ..targets.scales import POWERS, Scale

PACE_STEPS, BUDGET = 40, 100_000  # a fifth of a member's work: only a rough answer is needed


def candidate_scales(y: np.ndarray, kind: type[Target], settings: Settings) -> list[Scale]:
    never_negative = min(y.min(), settings.minimum or 0) >= 0
    if settings.target_scale != "automatic":
        if settings.target_scale != "plain" and not never_negative:
            raise InputError(
                f"The {settings.target_scale} scale needs a target that is never negative."
            )
        return [Scale.learn(settings.target_scale, y)]
    skew = np.mean(((y - y.mean()) / y.std()) ** 3)
    may_curve = settings.recipe.tuned and kind.may_curve and settings.weighting != "mean"
    curved = may_curve and never_negative and skew > SKEWED and len(np.unique(y)) > MOST_LEVELS
    return [Scale.learn(name, y) for name in (POWERS if curved else ["plain"])]


def rank_scales(
    samples: Samples,
    scales: list[Scale],
    layout: Layout,
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Scale]:
    """Best first, by leave-one-out RMSE times CRPS in the target's own units."""
    if len(scales) == 1:
        return scales
    if not is_amount(samples):
        return scales[:1]
    form, count = KernelForm.of(layout), len(samples)
    members = [Kriging.untrained(form, Trend.linear(samples, each), samples) for each in scales]
    if count > sizes.PILOT:
        patched = {"patch_size": sizes.COVARIATE_PATCH, "detrended": form.covariates > 0}
        members = [replace(each, **patched, pools=sizes.POOLS) for each in members]  # type: ignore[arg-type]
    members = fit_kriging([(each, samples) for each in members], steps, BUDGET, rng, progress)
    size = members[0].patch_size
    chosen = rng.integers(count, size=max(1, 2 * sizes.PILOT // size) if size < count else 1)
    centres = array(samples.points.place)[chosen]
    levels = torch.linspace(0.05, 0.95, 10).to(samples.y)
    scores = []
    for member in members:
        y, centre, sd = member.bind(samples).leave_one_out(centres)
        scale = member.scale
        error = y[:, None] - scale.inverse(
            centre[:, None] + sd[:, None] * torch.special.ndtri(levels)
        ).clamp(min=0)
        crps = torch.maximum(levels * error, (levels - 1) * error).mean()
        scores.append(float(crps * (scale.expectation(centre, sd) - y).square().mean().sqrt()))
    return [scales[rank] for rank in np.argsort(scores)]


def time_pace(
    samples: Samples,
    scale: Scale,
    layout: Layout,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> float:
    """The factor on the time axis that makes the kernel's main term equally wide in time and
    space."""
    form = replace(KernelForm.of(layout), classic=not settings.recipe.tuned)
    member = Kriging.untrained(form, Trend.linear(samples, scale), samples)
    (member,) = fit_kriging([(member, samples)], PACE_STEPS, BUDGET, rng, progress)
    log = member.parameters
    weights = [1, 0] if form.classic else np.exp([log["space"][0], log["smooth"][0]])
    return float(np.exp(np.average(log["time_rates"][:2], weights=weights)))
