"""A trend and a season in time, where the data show them.

They become columns beside the covariates, so every member can carry them on beyond the last date,
and let them vary from place to place.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..codec import stored

# A year, a week and a day in days; a year in months, weeks, quarters and years; a day in hours.
PERIODS = (365.25, 7.0, 1.0, 12.0, 52.18, 4.0, 24.0)
MOST_HARMONICS = 2  # enough for a season with a sharp peak and a long trough
FEWEST_CYCLES = 1.5  # with fewer, any slow wave would pass for a season
MOST_DATES = 2000
CARRIED = 0.5  # of the span: a trend is carried on for so long, and then holds its level


@stored("calendar", "first last trend period harmonics")
@dataclass(frozen=True)
class Calendar:
    first: float
    last: float
    trend: bool = False
    period: float = 0.0
    harmonics: int = 0

    @classmethod
    def learn(cls, time: np.ndarray, residual: np.ndarray) -> Calendar:
        """The form with the least BIC, on each date's mean of what place and covariates leave."""
        first, last = float(time.min()), float(time.max())
        bins = np.unique(
            ((time - first) / (last - first) * MOST_DATES).round(), return_inverse=True
        )[1]
        dates, means = (np.bincount(bins, each) / np.bincount(bins) for each in (time, residual))
        step, seasons = np.median(np.diff(dates)), [(0.0, 0)]
        for period, harmonics in product(PERIODS, range(1, MOST_HARMONICS + 1)):
            if FEWEST_CYCLES * period <= last - first and period > 2.5 * harmonics * step:
                seasons.append((period, harmonics))
        forms = [cls(first, last, trend, *each) for trend in (False, True) for each in seasons]
        forms = [each for each in forms if not each.width or 3 * (each.width + 2) <= len(dates)]
        return min(forms, key=lambda form: form._criterion(dates, means))

    def _criterion(self, dates: np.ndarray, means: np.ndarray) -> float:
        """Each date is first freed of the one before, or a slow wander would pass for a trend."""
        table = np.column_stack([means, np.ones(len(dates)), self.columns(dates)])

        def squares(memory: float) -> float:
            fresh = np.vstack([table[:1] * np.sqrt(1 - memory**2), table[1:] - memory * table[:-1]])
            fitted = fresh[:, 1:] @ np.linalg.lstsq(fresh[:, 1:], fresh[:, 0], rcond=None)[0]
            return float(np.square(fresh[:, 0] - fitted).sum()) + 1e-12

        least = min(map(squares, (0, 0.3, 0.55, 0.75, 0.9, 0.97)))
        return len(dates) * np.log(least) + self.width * np.log(len(dates))

    @property
    def width(self) -> int:
        return self.trend + 2 * self.harmonics

    def columns(self, time: np.ndarray) -> np.ndarray:
        """Each with a variance of about 1 over the span."""
        share = ((time - self.first) / (self.last - self.first)).clip(-CARRIED, 1 + CARRIED)
        angles = [2 * np.pi * time * (k + 1) / self.period for k in range(self.harmonics)]
        waves = [2**0.5 * wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        return np.reshape(
            [*[12**0.5 * (share - 0.5)] * self.trend, *waves], (self.width, len(time))
        ).T

    def __str__(self) -> str:
        season = [f"a season that repeats every {self.period:g}"] * bool(self.harmonics)
        return " and ".join([*["a trend"] * self.trend, *season])
