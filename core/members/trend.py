"""The global trend that a solve corrects: a ridge regression, and optionally boosted trees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.points import Points, array
from ..data.scales import Scale
from ..progress import Progress
from ..storage.codec import storable
from .base import Samples
from .trees import Booster, Trees

MOST_ROWS = 100_000
MOST_BOOSTED_ROWS = 40_000
PATIENCE = 15


def ridge(x: Tensor, y: Tensor) -> Tensor:
    """The intercept, then the slopes; the penalty is chosen by generalised cross-validation."""
    stride = -(-len(y) // MOST_ROWS)
    x, y = x[::stride].double(), y[::stride].double()
    centred, target = x - x.mean(0), y - y.mean()
    values, vectors = torch.linalg.eigh(centred.T @ centred)
    projected = vectors.T @ (centred.T @ target)
    shrink = 1 / (values + torch.logspace(-1, 4, 11).to(y)[:, None])
    errors = target @ target - (projected**2 * shrink * (2 - values * shrink)).sum(1)
    freedom = (len(y) - 1 - (values * shrink).sum(1)).clamp(min=1)
    slopes = vectors @ (projected * shrink[(errors / freedom**2).argmin()])
    return torch.cat([(y.mean() - x.mean(0) @ slopes)[None], slopes])


def linear(coefficients: Tensor, x: Tensor) -> Tensor:
    return coefficients[0] + x.to(coefficients) @ coefficients[1:]


def with_intercept(x: Tensor) -> Tensor:
    return torch.nn.functional.pad(x.double(), (1, 0), value=1.0)


def linear_inputs(points: Points, scale: Scale) -> Tensor:
    """What effects are linear in. On a curved scale a far-out covariate would be amplified, so
    there its normal score, which is close to its log, stands in for it."""
    return (
        points.x if scale.name == "plain" else torch.lerp(points.x, points.ranks, 1 - scale.power)
    )


@storable
@dataclass
class Trend:
    scale: Scale
    coefficients: np.ndarray
    trees: Trees | None = None

    @classmethod
    def linear(cls, samples: Samples, scale: Scale) -> Trend:
        return cls(
            scale, array(ridge(linear_inputs(samples.points, scale), scale.forward(samples.y)))
        )

    def __call__(self, points: Points) -> Tensor:
        value = linear(points.tensor(self.coefficients), linear_inputs(points, self.scale))
        return value + self.trees(points) if self.trees else value


def boosted_trends(
    samples: Samples,
    held: list[np.ndarray],
    scale: Scale,
    most: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Trend]:
    """One for each mask of held-out rows, and a last one for all rows; none if trees do not
    help."""

    def start(mask: np.ndarray) -> tuple[Trend, Booster]:
        kept = rng.permutation(np.flatnonzero(~mask))[:MOST_BOOSTED_ROWS]
        trend, rows = Trend.linear(samples[kept], scale), samples[np.r_[kept, np.flatnonzero(mask)]]
        return trend, Booster(rows.points, scale.forward(rows.y) - trend(rows.points), len(kept))

    runs = [start(mask) for mask in held]
    errors = [sum(booster.held_out_error() for _, booster in runs)]
    while len(errors) <= min(most, int(np.argmin(errors)) + PATIENCE):
        for _, booster in runs:
            booster.grow(rng)
        errors.append(sum(booster.held_out_error() for _, booster in runs))
        progress.done(len(errors) / (most + 1))
    count = int(np.argmin(errors))
    if errors[count] > 0.97 * errors[0]:
        return []
    runs.append(runs[0] if len(held) == 1 else start(np.zeros(len(samples), dtype=bool)))
    while len(runs[-1][1].grown) < count:
        runs[-1][1].grow(rng)
    return [Trend(scale, trend.coefficients, booster.trees(count)) for trend, booster in runs]
