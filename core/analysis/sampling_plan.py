"""The next samples, in a form that QGIS can read without torch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..codec import sent
from ..kinds import Score

MEASURES = {
    "rmse": Score("Expected RMSE of the map", ""),
    "brier": Score("Expected Brier score of the map", ""),
    "wrong_side": Score("Share of the map on the wrong side", "", ".1%"),
}


@sent("SamplingPlan")
@dataclass
class SamplingPlan:
    rows: np.ndarray  # of the candidates, the most useful first
    expected: np.ndarray  # the map's error with none of them, with the first, the first two...
    measure: str  # of that error: a key of MEASURES

    @property
    def score(self) -> Score:
        return MEASURES[self.measure]

    @property
    def summary(self) -> str:
        before, after = map(self.score.show, self.expected[[0, -1]])
        added = f"{len(self.rows)} more sample" + "s" * (len(self.rows) > 1)
        return f"{self.score.label}: {before} now, and {after} with {added}."
