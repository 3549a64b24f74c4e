"""A target with only a few values, such as grades or presence and absence."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Estimate, Query, Samples, array
from ..data.suspects import JUDGED
from ..numerics.chunks import evenly
from ..numerics.interpolation import Profile
from ..numerics.neighbours import Search
from ..numerics.priors import Prior
from ..progress import Progress
from ..settings import Settings
from .base import Target
from .categorical import both_sides, class_columns, class_scores
from .classes import Classes
from .distribution import Distribution, keys_of
from .scales import Bounds, Scale

MOST_LEVELS = 12  # the months, or a wind scale; with more, a smooth curve does as well
ROWS_PER_LEVEL = 8  # with fewer, repeats may be chance
# Of the rows with another level among their eight nearest, about a third have it as the very
# nearest if the samples were placed regardless of their value.
MIXING = 0.12
_LEAST_WEIGHT = -30.0  # as a log: no level is ruled out, so one odd row cannot decide the fit


def are_grades(samples: Samples, progress: Progress) -> bool:
    """Whether the values seen are all that the target can take. They are not for the vertices of
    contours, which were placed by their value: there, no row lies next to one of another level."""
    y, place, site = array(samples.y), array(samples.points.place), array(samples.points.site)
    count = len(np.unique(y))
    if count > min(MOST_LEVELS, len(y) / ROWS_PER_LEVEL):
        return False
    rows = evenly(len(y), JUDGED)
    differs = y[Search(place, site, 1).nearest(place[rows], 8, site[rows])[1]] != y[rows, None]
    grades = count == 2 or differs[:, 0].sum() > MIXING * differs.any(1).sum()
    progress.note(
        f"The target has only {count} values, so each gets a probability of its own. For values "
        "between them, choose another distribution."
        if grades
        else f"The target's {count} values lie apart from each other, as contours do, so values "
        "between them are predicted too."
    )
    return bool(grades)


@dataclass
class Discrete(Distribution):
    levels: np.ndarray
    probability: np.ndarray

    @property
    def probabilities(self) -> np.ndarray:
        return self.probability

    @property
    def variance(self) -> np.ndarray:
        return (self.probability * (self.levels - self.mean[:, None]) ** 2).sum(1)

    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        passed = self.probability.cumsum(1)[:, None, :-1] < levels[..., None]
        return self.levels[passed.sum(-1)]

    def _cdf(self, values: np.ndarray) -> np.ndarray:
        return ((self.levels <= values[..., None]) * self.probability[:, None]).sum(-1).clip(0, 1)


@stored("levels", "scale bounds levels popularity tail")
@dataclass(frozen=True)
class Levels(Target):
    """A bell curve's weights on the observed values, tilted until the mean is the blend's:

    log p(level) = popularity - |gap / sd| ** (2 tail) / 2 + tilt * (level - mean)
    """

    levels: np.ndarray
    popularity: Tensor | float = 0.0
    tail: Tensor | float = 1.0

    bounded_errors = True

    def priors(self) -> dict[str, Prior]:
        return {"popularity": Prior(0, 2.0, len(self.levels)), "tail": Prior(0, 0.3)}

    def tuned(self, values: dict[str, Tensor], near: Profile) -> Levels:
        return replace(self, popularity=values["popularity"], tail=values["tail"].exp())

    def _log_probability(self, estimate: Estimate) -> Tensor:
        levels, mean = torch.tensor(self.levels), estimate.mean[:, None]
        gap = (self.scale.forward(levels) - self.scale.forward(mean)) / estimate.sd[:, None]
        bell = -((gap.square() + 1e-9) ** torch.as_tensor(self.tail)) / 2
        base = torch.as_tensor(self.popularity) + bell.clamp(min=_LEAST_WEIGHT)
        # In the target's own units, since it is there that the mean must agree.
        above = (levels - mean) / (levels[-1] - levels[0])
        with torch.no_grad():
            tilt = torch.zeros_like(mean)  # by bisection, of its asinh so that any size is reached
            for step in 8 * 0.5 ** np.arange(24):
                excess = ((base + tilt.sinh() * above).softmax(1) * above).sum(1, keepdim=True)
                tilt -= step * excess.sign()
        # One Newton step carries the gradient of the solution.
        weight = (base + tilt.sinh() * above).softmax(1)
        variance = (weight * above**2).sum(1, keepdim=True).detach() + 1e-12
        tilt = tilt.sinh() - (weight * above).sum(1, keepdim=True) / variance
        return (base + tilt * above).log_softmax(1)

    def loss(self, estimate: Estimate, query: Query, y: Tensor, usual_sd: Tensor) -> Tensor:
        level = torch.searchsorted(torch.tensor(self.levels), y)
        return -self._log_probability(estimate).gather(1, level[:, None])[:, 0]

    def distribution(self, estimate: Estimate, query: Query) -> Discrete:
        probability = self._log_probability(estimate).exp().numpy()
        return Discrete(estimate.mean.numpy(), keys_of(query), self.levels, probability)


@stored("presence", "scale bounds levels popularity tail")
@dataclass(frozen=True)
class Presence(Levels):
    """A 0/1 target: a number, whose mean is the probability of 1, and two classes as well."""

    link, has_classes = "logit", True

    @classmethod
    def labels_in(cls, cells: np.ndarray) -> list[str]:
        return ["0", "1"]

    @classmethod
    def check(cls, name: str, values: np.ndarray) -> None:
        Classes.check(name, values)

    @classmethod
    def learn(
        cls, samples: Samples, scale: Scale, settings: Settings, progress: Progress
    ) -> Target:
        return cls(scale, Bounds(0.0, 1.0), np.array([0.0, 1.0]))

    def scores(
        self, observed: np.ndarray, mean: np.ndarray, quantiles: np.ndarray, exposure: np.ndarray
    ) -> dict[str, float]:
        numbers = super().scores(observed, mean, quantiles, exposure)
        return class_scores(observed, both_sides(mean)) | numbers

    def columns(
        self, predicted: Distribution, quantiles: list[float], threshold: float | None
    ) -> dict[str, np.ndarray]:
        numbers = super().columns(predicted, quantiles, threshold)
        return numbers | class_columns(both_sides(predicted.mean), self.labels_in(self.levels))
