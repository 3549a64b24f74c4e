"""A short kriging fit that settles two things before the members train: the target's scale, and how
far time counts against space."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ..data.points import array
from ..data.scales import POWERS, Scale
from ..distributions.levels import MOST_LEVELS
from ..errors import InputError
from ..progress import Progress
from ..settings import Settings
from .base import Samples
from .kernel import KernelForm
from .kriging import Kriging, fit_kriging
from .trend import Trend

PACE_STEPS, BUDGET = 40, 100_000
MOST_ROWS = 1200
SKEWED = 0.4


def candidate_scales(y: np.ndarray, settings: Settings) -> list[Scale]:
    if settings.target_scale != "automatic":
        if settings.target_scale != "plain" and y.min() < 0:
            raise InputError(
                f"The {settings.target_scale} scale needs a target that is never negative."
            )
        return [Scale.learn(settings.target_scale, y)]
    skew = np.mean(((y - y.mean()) / y.std()) ** 3)
    as_given = (
        settings.is_classic
        or settings.weighting == "mean"
        or settings.distribution in ("none", "gaussian")
    )
    curved = not as_given and y.min() >= 0 and skew > SKEWED and len(np.unique(y)) > MOST_LEVELS
    return [Scale.learn(name, y) for name in (POWERS if curved else ["plain"])]


def rank_scales(
    samples: Samples,
    scales: list[Scale],
    form: KernelForm,
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Scale]:
    """Best first, by leave-one-out RMSE times CRPS in the target's own units."""
    if len(scales) == 1:
        return scales
    members = [
        Kriging.untrained(form, Trend.linear(samples, scale), len(samples)) for scale in scales
    ]
    size = members[0].patch_size if len(samples) <= MOST_ROWS else 80
    members = fit_kriging(
        [(replace(m, patch_size=size), samples) for m in members], steps, BUDGET, rng, progress
    )
    place = array(samples.points.place)
    centres = place[
        rng.integers(len(place), size=max(1, 2 * MOST_ROWS // size) if size < len(samples) else 1)
    ]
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
    samples: Samples, scale: Scale, form: KernelForm, rng: np.random.Generator, progress: Progress
) -> float:
    """The factor on the time axis that makes the kernel's main term equally wide in time and
    space."""
    member = Kriging.untrained(form, Trend.linear(samples, scale), len(samples))
    (member,) = fit_kriging([(member, samples)], PACE_STEPS, BUDGET, rng, progress)
    values = form.priors().values(torch.tensor(member.offsets))
    sizes = torch.cat([values["space"], values["smooth"]])
    weights = sizes.softmax(0) if not form.classic else torch.tensor([1.0, 0.0]).to(sizes)
    return float((weights @ values["time_rates"][:2]).exp())
