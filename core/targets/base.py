"""What a kind of target owns: reading the values, their scale, the distribution and the scores."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from torch import Tensor

from ..data import columns
from ..data.points import Estimate, Query, Samples
from ..data.table import Table
from ..data.target_cells import is_presence
from ..errors import InputError
from ..naming import quantile_name
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior
from ..progress import Progress
from ..settings import Settings
from .distribution import Distribution
from .scales import Bounds, Scale
from .scores import SCORED_LEVELS, score

# What is scored: the mean, and the quantiles at SCORED_LEVELS or the classes' probabilities.
Answer = tuple[np.ndarray, np.ndarray]


class Shaper(Protocol):
    def shape(self, context: Tensor) -> Tensor:
        """Standardised quantiles, from the network's summary of each place."""


ShaperFit = Callable[[Tensor, Tensor, np.random.Generator, Progress], Shaper]


@dataclass(frozen=True)
class Target(ABC):
    """The blend gives a mean and a spread; the target makes a distribution of them, with a few
    parameters of its own that are fitted on held-out rows."""

    scale: Scale
    bounds: Bounds

    may_curve: ClassVar[bool] = True  # whether a root or a log scale may be chosen for it
    components: ClassVar[int] = 3  # of the network's mixture: two modes and a tail
    shaped: ClassVar[bool] = False  # whether it takes a shape from the network
    same_spread: ClassVar[bool] = False
    bounded_errors: ClassVar[bool] = False  # then no row's error need be played down
    censorable: ClassVar[bool] = True  # whether rows on a limit stand for values beyond it
    link: ClassVar[str] = ""  # of its textbook regression: "log", "logit", or none
    is_measured: ClassVar[bool] = True  # whether a value can have an error, or be censored
    is_quantity: ClassVar[bool] = True  # if not, its values only name classes
    has_classes: ClassVar[bool] = False  # as a 0/1 target has too

    @classmethod
    def labels_in(cls, cells: np.ndarray) -> list[str]:
        """The classes, in order, if it has any. A row's value is a position among them."""
        return []

    @classmethod
    def read(cls, name: str, cells: np.ndarray, table: Table) -> np.ndarray:
        """The cells as numbers, with NaN for an empty one."""
        refuse_exposure(table)
        return read_numbers(name, cells)

    @classmethod
    def check(cls, name: str, values: np.ndarray) -> None:
        """Refuses usable values that this kind cannot take."""
        if np.ptp(values) <= 1e-13 * np.abs(values).max():
            raise InputError(
                f"The target '{name}' is constant ({values[0]:g}), so there is nothing to learn."
            )

    @classmethod
    def learn(
        cls, samples: Samples, scale: Scale, settings: Settings, progress: Progress
    ) -> Target:
        """The target before calibration. `scale` is the best one for the members."""
        raise NotImplementedError

    @classmethod
    def as_quantity(cls, samples: Samples) -> Samples:
        """With a number for the pilot to krige."""
        return samples

    def labelled(self, labels: list[str], samples: Samples, progress: Progress) -> Target:
        return self

    @property
    def fields(self) -> int:
        """How many random fields one realisation takes."""
        return 1

    def shaper_fit(self) -> ShaperFit | None:
        """What learns the network's shape, if that is not its mixture."""
        return None

    def priors(self) -> dict[str, Prior]:
        return {}

    def tuned(self, values: dict[str, Tensor], near: Profile) -> Target:
        """With these values for its priors. `near` falls from 1 to 0 away from the samples."""
        return self

    @abstractmethod
    def loss(self, estimate: Estimate, query: Query, y: Tensor, usual_sd: Tensor) -> Tensor:
        """Each row's score, on the scale of a negative log-likelihood. `usual_sd` is about the
        row's spread, but does not move with the parameters."""

    @abstractmethod
    def distribution(self, estimate: Estimate, query: Query) -> Distribution: ...

    def answer(self, predicted: Distribution) -> Answer:
        return predicted.mean, predicted.quantile(SCORED_LEVELS)

    def scores(
        self, observed: np.ndarray, mean: np.ndarray, quantiles: np.ndarray, exposure: np.ndarray
    ) -> dict[str, float]:
        """A value for each of the scores that its `Kind` lists."""
        return score(observed, mean, quantiles)

    def columns(
        self, predicted: Distribution, quantiles: list[float], threshold: float | None
    ) -> dict[str, np.ndarray]:
        """The fields or bands of a prediction. `quantiles` are percentages."""
        variance = predicted.variance
        columns = {"pred_mean": predicted.mean, "pred_var": variance, "pred_sd": np.sqrt(variance)}
        if quantiles:
            values = predicted.quantile(np.divide(quantiles, 100)).T
            columns |= zip(map(quantile_name, quantiles), values, strict=True)
        if threshold is not None:
            columns["p_exceed"] = predicted.exceedance(threshold)
        return columns


def refuse_exposure(table: Table) -> None:
    if "exposure" in table.extras:
        raise InputError("An exposure goes with counts: set the distribution to Counts.")


def read_numbers(name: str, cells: np.ndarray) -> np.ndarray:
    if columns.is_text(cells) and is_presence(cells):
        labels, position = columns.as_classes(cells)
        return np.array([*map(float, labels), np.nan])[position]
    if not columns.holds_numbers(cells):
        raise InputError(
            f"The target '{name}' holds text. Choose a field of numbers, or set the "
            "distribution to Classes."
        )
    return columns.as_numbers(name, cells)
