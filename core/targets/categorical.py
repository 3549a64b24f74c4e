"""Probabilities of classes: as a distribution, as columns, and scored."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..labels import CLASS, CONFIDENCE, class_codes, is_zero_one, probability_name
from .distribution import Distribution, uniforms

LEAST_SCORED = 1e-4  # in the log loss, so that a forest's zero does not make it infinite


@dataclass
class Categorical(Distribution):
    """`probabilities` is (rows, classes), in the order of `labels`. `mean` is the likeliest class's
    position, or for two classes the probability of the second."""

    labels: list[str]
    table: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, keys: np.ndarray, labels: list[str]) -> Categorical:
        mean = table[:, 1] if len(labels) == 2 else table.argmax(1).astype(float)
        return cls(mean, keys, labels, table)

    @property
    def probabilities(self) -> np.ndarray:
        return self.table

    @property
    def variance(self) -> np.ndarray:
        """Half the chance that two draws differ: for two classes, p (1 - p)."""
        return (1 - np.square(self.table).sum(1)) / 2

    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        """Class codes. More than two classes have no order, so a draw takes one level for each of
        them, and the class with the greatest probability over -log(level) wins (Gumbel's trick)."""
        codes = np.array(class_codes(self.labels), dtype=float)
        if len(codes) == 2:
            return codes[(levels > self.table[:, :1]).astype(int)]
        waits = -np.log(levels.reshape(len(levels), -1, len(codes)))
        return codes[(self.table[:, None] / waits).argmax(-1)]

    def sample(self, n: int, seed: int = 0) -> np.ndarray:
        """(rows, n) class codes, independent between rows."""
        width = len(self.labels) if len(self.labels) > 2 else 1
        return self.at_levels(uniforms(self.keys, n * width, seed))

    def quantile(self, p: ArrayLike) -> np.ndarray:
        return self._cdf(np.asarray(p))

    def _cdf(self, values: np.ndarray) -> np.ndarray:
        raise InputError("Classes have no order, and so no quantiles. Use their probabilities.")


def class_columns(probabilities: np.ndarray, labels: list[str]) -> dict[str, np.ndarray]:
    columns = {
        CLASS: np.array(class_codes(labels), dtype=float)[probabilities.argmax(1)],
        CONFIDENCE: probabilities.max(1),
        **dict(zip(map(probability_name, labels), probabilities.T, strict=True)),
    }
    return columns | ({"pred_mean": probabilities[:, 1]} if is_zero_one(labels) else {})


def both_sides(second: np.ndarray) -> np.ndarray:
    """The probabilities of two classes, from the mean of a 0/1 target."""
    return np.column_stack([1 - second, second]).clip(0, 1)


def indicators(observed: np.ndarray, classes: int) -> np.ndarray:
    return observed[:, None] == np.arange(classes)


def area_under_curve(present: np.ndarray, probability: np.ndarray) -> float:
    """The chance that a row of the class gets a higher probability than one of another class."""
    others = np.sort(probability[~present])
    own = probability[present]
    below = others.searchsorted(own, "left") + others.searchsorted(own, "right")  # a tie is half
    return float(below.mean() / (2 * len(others)))


def class_scores(observed: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Brier's score is summed over the classes. AUC is that of each class against the rest,
    weighted by its rows."""
    truth = indicators(observed, probabilities.shape[1])
    shares = truth.mean(0)
    ranked = np.flatnonzero((shares > 0) & (shares < 1))
    areas = [area_under_curve(truth[:, each], probabilities[:, each]) for each in ranked]
    return {
        "brier": float(np.square(probabilities - truth).sum(1).mean()),
        "log_loss": float(-np.log(probabilities[truth].clip(LEAST_SCORED)).mean()),
        "accuracy": float((probabilities.argmax(1) == observed).mean()),
        "auc": float(shares[ranked] @ areas) if areas else 0.5,
    }
