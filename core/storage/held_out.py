"""What a model predicted for the rows that its training held out. QGIS reads it without torch."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from ..codec import stored


@stored("calibration curve", "stated seen count")
@dataclass
class CalibrationCurve:
    """How often intervals held, or for classes how often probabilities came true."""

    stated: np.ndarray
    seen: np.ndarray
    count: np.ndarray  # of the cases behind each

    @property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """What chance alone allows: two standard errors either way."""
        chance = 2 * np.sqrt(self.stated * (1 - self.stated) / self.count)
        return self.stated - chance, self.stated + chance


@stored("held out", "folds fold ids observed mean probabilities calibration importance suspect_ids")
@dataclass
class HeldOut:
    """The rows are those of the model's `held`."""

    folds: str  # in plain words
    fold: np.ndarray
    ids: np.ndarray
    observed: np.ndarray
    mean: np.ndarray
    probabilities: np.ndarray  # (rows, classes); no columns for a number
    calibration: CalibrationCurve | None
    importance: dict[str, float]  # empty unless training was asked for it
    suspect_ids: np.ndarray

    @property
    def fingerprint(self) -> int:
        """The same for two models exactly if they were scored on the same rows in the same
        folds."""
        order = np.argsort(self.ids, kind="stable")
        return zlib.crc32(np.stack([self.ids, self.fold, self.observed])[:, order].tobytes())
