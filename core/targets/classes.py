"""A target of classes, such as soil types. A row's value is its class's position in the labels."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from .. import limits
from ..codec import stored
from ..data import columns
from ..data.points import Estimate, Query, Samples
from ..data.table import Table
from ..errors import InputError
from ..progress import Progress
from ..settings import Settings
from .base import Answer, Target, refuse_exposure
from .categorical import Categorical, class_columns, class_scores
from .distribution import Distribution, keys_of
from .scales import Bounds, Scale

MOST_DISTINCT = 0.5  # classes for each row: with more, most classes have one row to learn from
RARE = 5  # rows; a class with fewer is missing from some folds
UNSEEN = 0.5  # Jeffreys' prior: the rows that each class has before any is counted
_NEGATIVE = re.compile(r"(no|non|not|none|absent|absence)(\b|_)", re.IGNORECASE)


def _sort_key(label: str) -> tuple[bool, float, list[str]]:
    """Numbers by size, and words by the alphabet. "No" comes first, so that of two classes the
    second is the one to map."""
    number = float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else np.inf
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", label)]
    return not _NEGATIVE.match(label), number, [part.casefold() for part in parts] + parts


@stored("indicators", "name shift top centre spread shares")
@dataclass(frozen=True)
class Indicators(Scale):
    """A 0/1 column for each class, centred, with variances that sum to 1."""

    shares: np.ndarray = field(default_factory=lambda: np.ones(1))

    @classmethod
    def of(cls, y: Tensor, classes: int) -> Indicators:
        counts = torch.bincount(y.long(), minlength=classes).cpu().numpy() + UNSEEN
        shares = counts / counts.sum()
        return cls("plain", 0.0, 1.0, 0.0, float(np.sqrt(1 - shares @ shares)), shares)

    def forward(self, y: Tensor) -> Tensor:
        chosen = torch.nn.functional.one_hot(y.long(), len(self.shares))
        return (chosen - y.new_tensor(self.shares)) / self.spread

    def inverse(self, z: Tensor) -> Tensor:
        return z * self.spread + z.new_tensor(self.shares)


@stored("classes", "scale bounds labels")
@dataclass(frozen=True)
class Classes(Target):
    """Its blend gives the probabilities themselves, so it has no parameters of its own."""

    scale: Indicators
    labels: list[str]

    may_curve = False
    is_quantity, is_measured, has_classes = False, False, True

    @classmethod
    def labels_in(cls, cells: np.ndarray) -> list[str]:
        """A word keeps its commonest spelling."""
        labels, position = columns.as_classes(cells)
        spelled: dict[int, str] = {}
        if columns.is_text(cells):
            counts = Counter(zip(position.tolist(), map(str.strip, cells), strict=True))
            spelled = dict(sorted(counts, key=lambda key: (counts[key], key)))
        names = (
            spelled[number] if spelled and re.search(r"[^\W\d]", label) else label
            for number, label in enumerate(labels)
        )
        return sorted(names, key=_sort_key)

    @classmethod
    def read(cls, name: str, cells: np.ndarray, table: Table) -> np.ndarray:
        refuse_exposure(table)
        return positions(cells, cls.labels_in(cells))

    @classmethod
    def check(cls, name: str, values: np.ndarray) -> None:
        count = len(np.unique(values))
        if count == 1:
            raise InputError(
                f"The target '{name}' has only one class, so there is nothing to tell apart. Add "
                "samples of another, such as places where it is absent."
            )
        if count > MOST_DISTINCT * len(values):
            raise InputError(
                f"The target '{name}' has {count:,} classes in {len(values):,} rows, like an id, "
                "free text or a measurement. Choose a field whose classes repeat, or for numbers "
                "another distribution."
            )
        limits.check(count, limits.TARGET_CLASSES, f"classes in '{name}'", "Merge the rare ones.")

    @classmethod
    def as_quantity(cls, samples: Samples) -> Samples:
        return replace(samples, y=(samples.y == samples.y.cpu().mode().values).double())

    @classmethod
    def learn(
        cls, samples: Samples, scale: Scale, settings: Settings, progress: Progress
    ) -> Target:
        if (settings.minimum, settings.maximum, scale.name) != (None, None, "plain"):
            raise InputError("Classes have no minimum, maximum or scale. Clear those settings.")
        return cls(Indicators.of(samples.y, 0), Bounds(), [])

    def labelled(self, labels: list[str], samples: Samples, progress: Progress) -> Target:
        counts = Counter(samples.y.long().tolist())
        if rare := [f"'{labels[n]}' ({counts[n]})" for n in sorted(counts) if counts[n] < RARE]:
            progress.note(
                f"These classes have few rows: {', '.join(rare)}. They are kept, but will seldom "
                "be the likeliest."
            )
        return replace(self, scale=Indicators.of(samples.y, len(labels)), labels=labels)

    def loss(self, estimate: Estimate, query: Query, y: Tensor, usual_sd: Tensor) -> Tensor:
        return -estimate.mean.gather(1, y.long()[:, None])[:, 0].log()

    def distribution(self, estimate: Estimate, query: Query) -> Categorical:
        return Categorical.of(estimate.mean.numpy(), keys_of(query), self.labels)

    @property
    def fields(self) -> int:
        return len(self.labels) if len(self.labels) > 2 else 1

    def answer(self, predicted: Distribution) -> Answer:
        return predicted.mean, predicted.probabilities

    def scores(
        self, observed: np.ndarray, mean: np.ndarray, quantiles: np.ndarray, exposure: np.ndarray
    ) -> dict[str, float]:
        return class_scores(observed, quantiles)

    def columns(
        self, predicted: Distribution, quantiles: list[float], threshold: float | None
    ) -> dict[str, np.ndarray]:
        if threshold is not None:
            raise InputError("A model of classes has no threshold. Clear it.")
        return class_columns(predicted.probabilities, self.labels)


def positions(cells: np.ndarray, labels: list[str]) -> np.ndarray:
    """Each cell's position among the labels, however it is spelled; NaN if it is not there."""
    found, position = columns.as_classes(cells)
    known = {label: n for n, label in enumerate(columns.as_classes(np.array(labels, object))[0])}
    return np.array([*(known.get(label, np.nan) for label in found), np.nan])[position]
