"""Local ridge regression: the solve with a linear kernel, and weights learned from the data.

A sample's weight falls with its distance in space and in the covariates, and with its expected
noise. Each coefficient has its own penalty. All are trained on the leave-one-out error.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..chunks import chunks
from ..data.points import Points, array
from ..data.scales import Scale
from ..progress import Progress
from ..storage.codec import storable
from .base import Estimate, Links, Samples
from .kernel import distances
from .optimiser import Adam
from .priors import Prior, Priors
from .solve import linear_weights
from .trend import ridge

MOST_ROWS, MOST_COVARIATES = 1000, 40  # beyond these it costs much, and the others catch up
QUERIES = 128  # rows scored at each step


def _priors(p: int) -> Priors:
    return Priors(
        rate=Prior(0.0, 1.0),
        similarity=Prior(-1.0 - 0.5 * np.log(p), 0.35),
        similarities=Prior(0.0, 0.35, p),
        penalty=Prior(0.0, 1.5),
        penalties=Prior(0.0, 1.5, p),
        level=Prior(1.0, 0.5),
    )


@storable
@dataclass
class LocalRegression:
    scale: Scale
    offsets: np.ndarray
    trend: np.ndarray

    name, stops_early = "local regression", False

    def bind(self, samples: Samples) -> RegressionPredictor:
        tensor = samples.points.tensor
        return RegressionPredictor(self.scale, tensor(self.offsets), tensor(self.trend), samples)


def fit_regression(
    runs: list[Samples], scale: Scale, steps: int, rng: np.random.Generator, progress: Progress
) -> list[LocalRegression]:
    priors = _priors(runs[0].points.x.shape[1])
    trend = torch.stack([ridge(run.points.x, scale.forward(run.y)) for run in runs])
    offsets = trend.new_zeros(len(runs), priors.size, requires_grad=True)
    optimiser, rows = Adam([offsets], 0.15), min(map(len, runs))
    # The runs train side by side, so each gives the same number of rows.
    cut = [run[rng.permutation(len(run))[:rows]] for run in runs]
    stacked = Samples(
        Points.stack([run.points for run in cut]), torch.stack([run.y for run in cut])
    )
    for step in range(steps):
        asked = (slice(None), stacked.points.tensor(rng.permutation(rows)[:QUERIES]))
        predictor, query = (
            RegressionPredictor(scale, offsets, trend, stacked),
            stacked.points[asked],
        )
        weights, _ = predictor.weights(query, torch.float32)
        error = (weights @ predictor.z.float()[..., None])[..., 0] - predictor.z[asked]
        loss = rows / 2 * (error.square() / predictor.level(query) ** 0.5).mean(-1).log()
        (loss + priors.penalty(offsets)).sum().backward()
        optimiser.step(min(1, 2 * (1 - step / steps)))
        progress.done((step + 1) / steps)
    return [LocalRegression(scale, array(a), array(b)) for a, b in zip(offsets, trend, strict=True)]


class RegressionPredictor:
    def __init__(self, scale: Scale, offsets: Tensor, trend: Tensor, samples: Samples) -> None:
        self.scale, self.trend, self.samples = scale, trend, samples
        self.log = _priors(samples.points.x.shape[-1]).values(offsets[..., None, :])
        self.z = scale.forward(samples.y)
        self.proportional = scale.name == "plain" and bool(samples.y.min() >= 0)

    def level(self, points: Points) -> Tensor:
        """The trend as a multiple of the mean: a positive quantity is noisier where it is large."""
        trend = (points.x.double() @ self.trend[..., 1:, None])[..., 0] + self.trend[..., :1]
        if not self.proportional:
            return torch.ones_like(trend)
        return (1 + trend * self.scale.spread / self.scale.centre).clamp(min=0.2)

    def weights(self, query: Points, dtype: torch.dtype = torch.float64) -> tuple[Tensor, Tensor]:
        """Each sample's coefficient in each query's mean, and its normalised weight."""
        points, log = self.samples.points, self.log
        similarity, rate = (log["similarity"] + log["similarities"]).exp(), log["rate"].exp()
        unlike = distances(query.x * similarity, points.x * similarity, dtype)
        score = -unlike - distances(query.place * rate, points.place * rate, dtype)
        noise = (
            log["level"] * self.level(points).log()[..., None, :] + points.noise.log()[..., None, :]
        )
        score = (score - noise.to(dtype)).masked_fill(
            query.site[..., None] == points.site[..., None, :], -torch.inf
        )
        weight = score.softmax(-1) + 0.02 / score.shape[-1] * score.isfinite()
        design, asked = (
            torch.cat([torch.ones_like(x[..., :1]), x], -1).to(dtype) for x in (points.x, query.x)
        )
        slopes = (log["penalty"] + log["penalties"]).exp() / 100 + 1e-5
        penalty = torch.cat([torch.zeros_like(slopes[..., :1]), slopes], -1).to(dtype)
        return linear_weights(design, weight, penalty, asked), weight

    def estimate(self, query: Points) -> Estimate:
        parts = [self.weights(query[rows])[0] for rows in chunks(len(query), 512)]
        centre = torch.cat([weights @ self.z for weights in parts])
        leverage = torch.cat([weights.square().sum(1) for weights in parts])
        return Estimate(self.scale.inverse(centre), (1 + leverage).sqrt())

    def influence(self, query: Points) -> Links:
        weights = self.weights(query)[0]
        return Links(query.tensor(np.arange(len(self.z))).expand_as(weights), weights)
