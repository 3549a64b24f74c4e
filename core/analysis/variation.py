"""Whether an effect varies over space by more than noise would make it, and how widely.

The effect is estimated at some of the samples. For a simple surface with the projection H:

    T = |(I - H) effects|²

If that surface were the truth, T would be a sum of squared normals with the covariance
(I - H) C (I - H), whose tail is taken from the scaled chi-square with its first three moments.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import chdtrc, stdtrit

from ..data.points import Points, array
from ..ensemble.model import Model
from ..numerics import TINY
from ..storage.findings import LEVEL

TESTED_AT = 320  # samples: enough to show a surface with a few dozen bumps
DEGREES = (0, 1, 2)  # of the simple surfaces: a constant, a plane, and one hill or saddle
REACHES = ("global", "regional", "regional")


class Surfaces:
    """Polynomials in space, which level off beyond the samples."""

    def __init__(self, model: Model) -> None:
        place = model.panel.tree.data
        self.dimensions = min(place.shape[1] - model.encoding.timed, 3)
        self.low, self.high = (each[: self.dimensions] for each in (place.min(0), place.max(0)))

    def __call__(self, points: Points, degree: int) -> np.ndarray:
        place = array(points.place)[:, : self.dimensions].clip(self.low, self.high)
        factors = np.column_stack([np.ones(len(place)), place])
        powers = combinations_with_replacement(range(factors.shape[1]), degree)
        return np.column_stack([factors[:, list(each)].prod(1) for each in powers])


def misfit_p(effects: np.ndarray, covariance: np.ndarray, basis: np.ndarray) -> float:
    """The chance that noise alone leaves so much that the basis cannot fit."""
    rest = np.eye(len(effects)) - basis @ np.linalg.pinv(basis, 1e-8)
    left, misfit = rest @ covariance @ rest, np.square(rest @ effects).sum()
    if misfit <= 1e-10 * (effects @ effects + np.trace(covariance)):
        return 1.0  # only rounding is left
    left, misfit = (each / max(np.trace(left), 1e-12 * misfit) for each in (left, misfit))
    second, third = np.square(left).sum() + 1e-30, (left @ left * left).sum() + 1e-45
    freedom = second**3 / third**2
    return float(chdtrc(freedom, max(freedom + (misfit - 1) * second / third, 0)))


@dataclass(frozen=True)
class Variation:
    p: float  # of the effect being the same everywhere
    degree: int | None  # of the simplest surface that fits, if any does

    @classmethod
    def of(cls, effects: np.ndarray, covariance: np.ndarray, bases: list[np.ndarray]) -> Variation:
        """`bases` has one for each of DEGREES."""
        chances = [misfit_p(effects, covariance, basis) for basis in bases]
        fitting = (degree for degree, p in zip(DEGREES, chances, strict=True) if p >= LEVEL)
        return cls(chances[0], next(fitting, None))

    @property
    def reach(self) -> str:
        return "local" if self.degree is None else REACHES[self.degree]


def independent_tests(covariance: np.ndarray) -> float:
    """How many separate tests these correlated ones amount to: (Σ √λ)² / Σ λ, over the
    eigenvalues of their correlations."""
    sd = np.sqrt(covariance.diagonal().clip(0)) + TINY
    values = np.linalg.eigvalsh(covariance / sd / sd[:, None]).clip(0)
    return max(1.0, float(np.sqrt(values).sum() ** 2 / (values.sum() + TINY)))


def critical_t(tests: float, rows: int) -> float:
    """Two-sided, with the level divided between the tests."""
    return float(stdtrit(rows - 1, 1 - LEVEL / max(tests, 1) / 2))
