"""Local ridge regression: the solve with a linear kernel, and weights learned from the data.

A sample's weight falls with its distance in space and in the covariates, and with its expected
noise. Each coefficient has its own penalty. All are trained on the leave-one-out error.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .. import sizes
from ..codec import stored
from ..data.points import Estimate, Points, Samples, array
from ..numerics.chunks import chunks
from ..numerics.distances import distances
from ..numerics.optimiser import Adam, then_slowing
from ..numerics.priors import Prior, Priors
from ..numerics.ridge import ridge
from ..numerics.solve import linear_weights
from ..progress import Progress
from ..targets.scales import Scale
from .base import Learner, Parameters, Plan, Trained, averaged
from .kernel import ELEMENTS

QUERIES = 128  # rows scored at each step
EVEN_WEIGHT = 0.02  # shared by all the samples, so that no local regression runs out of rows
LOWEST_LEVEL = 0.2  # of the mean: a trend near zero must not give a sample all the weight


def _priors(p: int) -> Priors:
    return Priors(
        rate=Prior(0.0, 1.0),
        similarity=Prior(-1.0 - 0.5 * np.log(p), 0.35),
        similarities=Prior(0.0, 0.35, p),
        penalty=Prior(0.0, 1.5),
        penalties=Prior(0.0, 1.5, p),
        level=Prior(1.0, 0.5),
    )


@stored("local regression", "scale log_parameters trend")
@dataclass(frozen=True)
class LocalRegression:
    scale: Scale
    parameters: Parameters
    trend: np.ndarray

    name = "local regression"

    def bind(self, samples: Samples) -> RegressionPredictor:
        tensor = samples.points.tensor
        log = {name: tensor(value) for name, value in self.parameters.items()}
        return RegressionPredictor(self.scale, log, tensor(self.trend), samples)


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    if (
        len(plan.samples) > sizes.SMALL
        or not 0 < plan.layout.covariates <= sizes.REGRESSION_COLUMNS
    ):
        return []
    runs, steps = list(map(plan.without, plan.for_kernels)), plan.settings.recipe.kernel_steps
    priors, scale = _priors(plan.layout.covariates), Scale.learn("plain", array(plan.samples.y))
    trend = torch.stack([ridge(run.points.x, scale.forward(run.y)) for run in runs])
    offsets = trend.new_zeros(len(runs), priors.size, requires_grad=True)
    optimiser, rows = Adam([offsets], 0.15), min(map(len, runs))
    # The runs train side by side, so each gives the same number of rows.
    stacked = Samples.joined([run[rng.permutation(len(run))[:rows]] for run in runs], torch.stack)
    for step in range(steps):
        asked = (slice(None), stacked.points.tensor(rng.permutation(rows)[:QUERIES]))
        predictor = RegressionPredictor(scale, priors.values(offsets), trend, stacked)
        query = stacked.points[asked]
        weights = predictor.coefficients(query, torch.float32)
        error = (weights @ predictor.z.float()[..., None])[..., 0] - predictor.z[asked]
        loss = rows / 2 * (error.square() / predictor.level(query) ** 0.5).mean(-1).log()
        (loss + priors.penalty(offsets)).sum().backward()
        optimiser.step(then_slowing(step, steps))
        progress.done((step + 1) / steps)
    fits = [
        LocalRegression(scale, priors.arrays(row), array(each))
        for row, each in zip(offsets, trend, strict=True)
    ]
    parameters = averaged([each.parameters for each in fits])
    return [Trained(fits, LocalRegression(scale, parameters, array(trend.mean(0))), cost=2)]


class RegressionPredictor:
    def __init__(
        self, scale: Scale, log: dict[str, Tensor], trend: Tensor, samples: Samples
    ) -> None:
        self.scale, self.trend, self.samples = scale, trend, samples
        self.log = {name: value[..., None, :] for name, value in log.items()}
        self.z = scale.forward(samples.y)
        self.proportional = bool(samples.y.min() >= 0)

    def level(self, points: Points) -> Tensor:
        """The trend as a multiple of the mean: a positive quantity is noisier where it is large."""
        trend = (points.x.double() @ self.trend[..., 1:, None])[..., 0] + self.trend[..., :1]
        if not self.proportional:
            return torch.ones_like(trend)
        return (1 + trend * self.scale.spread / self.scale.centre).clamp(min=LOWEST_LEVEL)

    def coefficients(self, query: Points, dtype: torch.dtype = torch.float64) -> Tensor:
        """Each sample's coefficient in each query's mean."""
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
        weight = score.softmax(-1) + EVEN_WEIGHT / score.shape[-1] * score.isfinite()
        design, asked = (
            torch.cat([torch.ones_like(x[..., :1]), x], -1).to(dtype) for x in (points.x, query.x)
        )
        slopes = (log["penalty"] + log["penalties"]).exp() / 100 + 1e-5
        penalty = torch.cat([torch.zeros_like(slopes[..., :1]), slopes], -1).to(dtype)
        return linear_weights(design, weight, penalty, asked)

    def estimate(self, query: Points) -> Estimate:
        def summed(query: Points) -> Tensor:
            weights = self.coefficients(query)
            return torch.stack([weights @ self.z, weights.square().sum(1)])

        parts = chunks(len(query), ELEMENTS // len(self.z))
        centre, leverage = torch.cat([summed(query[rows]) for rows in parts], 1)
        return Estimate(self.scale.inverse(centre), (1 + leverage).sqrt())

    def influence(self, query: Points) -> sparse.csr_array:
        return sparse.csr_array(array(self.coefficients(query)))


LEARNER = Learner("Fitting local regression", _fit, time=0.5)
