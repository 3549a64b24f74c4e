"""Held-out predictions of classes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..storage.held_out import CalibrationCurve
from ..targets.categorical import both_sides, class_columns, indicators
from .evaluation import Evaluation

BINS = 10
FEWEST = 5  # predictions in a bin; fewer would only draw noise


@dataclass
class ClassEvaluation(Evaluation):
    """In place of quantiles it holds the probabilities. A residual is the probability that went to
    the wrong classes, and LOSH is that of the commonest class."""

    def residuals(self) -> np.ndarray:
        return 1 - self.probabilities[self.truth]

    def quantity(self) -> np.ndarray:
        return self.truth[:, self.truth.sum(0).argmax()].astype(float)

    @property
    def probabilities(self) -> np.ndarray:
        return self.quantiles

    @cached_property
    def truth(self) -> np.ndarray:
        return indicators(self.observed, len(self.description.labels))

    @cached_property
    def calibration(self) -> CalibrationCurve | None:
        """Over every row and class; of two classes, the second."""
        first = int(self.truth.shape[1] == 2)
        stated, truth = (each[:, first:].ravel() for each in (self.probabilities, self.truth))
        slot = np.clip(stated * BINS, 0, BINS - 1).astype(int)
        count = np.bincount(slot)
        kept = count >= min(FEWEST, count.max())
        stated, seen = (np.bincount(slot, each)[kept] / count[kept] for each in (stated, truth))
        return CalibrationCurve(stated, seen, count[kept])

    @property
    def confusion(self) -> np.ndarray:
        """(observed, likeliest): counts of rows."""
        likeliest = indicators(self.probabilities.argmax(1), self.truth.shape[1])
        return self.truth.T.astype(int) @ likeliest

    def predictions(self) -> dict[str, np.ndarray]:
        return class_columns(self.probabilities, self.description.labels)


@dataclass
class PresenceEvaluation(ClassEvaluation):
    """A 0/1 target is a number too, and keeps a number's columns and residuals."""

    residuals, quantity = Evaluation.residuals, Evaluation.quantity

    @property
    def probabilities(self) -> np.ndarray:
        return both_sides(self.mean)

    def predictions(self) -> dict[str, np.ndarray]:
        return Evaluation.predictions(self) | super().predictions()
