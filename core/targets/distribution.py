"""What every predictive distribution can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..data.points import Query, array
from ..errors import InputError


def _scramble(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def row_keys(rows: np.ndarray) -> np.ndarray:
    """A number for each row that depends on its contents, not on its position."""
    bits = np.ascontiguousarray(rows, dtype=np.float32).view(np.uint32).astype(np.uint64)
    return _scramble(
        bits + (np.arange(1, bits.shape[1] + 1, dtype=np.uint64) << np.uint64(32))
    ).sum(1)


def keys_of(query: Query) -> np.ndarray:
    return row_keys(np.hstack([array(query.points.place), array(query.points.x)]))


def uniforms(keys: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Random numbers in (0, 1) that are the same for a key in any order, batch or tile."""
    stream = np.random.default_rng(seed).integers(2**63, size=count, dtype=np.uint64)
    return ((_scramble(keys[:, None] + stream) >> np.uint64(12)) + 0.5) / 2.0**52


@dataclass
class Distribution(ABC):
    """One distribution for each row, as `DeepGNNWR.predict_distribution` gives them.

    Rows come first in every result: `quantile([0.05, 0.95])` is (rows, 2). Each row's is a
    marginal distribution, so their intervals cannot be added up over an area; simulate for that.
    """

    mean: np.ndarray
    keys: np.ndarray

    @property
    @abstractmethod
    def variance(self) -> np.ndarray: ...

    @abstractmethod
    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        """Quantiles at (rows, k) probabilities."""

    @abstractmethod
    def _cdf(self, values: np.ndarray) -> np.ndarray:
        """Probabilities at (rows, k) values."""

    @property
    def expected_rmse(self) -> float:
        """The RMSE to expect of the mean, over all the rows."""
        return float(np.sqrt(self.variance.mean()))

    def quantile(self, p: ArrayLike) -> np.ndarray:
        """(rows,) for one probability, and (rows, k) for k of them."""
        levels = np.asarray(p, dtype=float)
        if not np.all((levels > 0) & (levels < 1)):
            raise InputError(f"A quantile's probability must lie between 0 and 1, not {levels}.")
        values = self.at_levels(np.tile(levels.ravel(), (len(self.mean), 1)))
        return values if levels.ndim else values[:, 0]

    def cdf(self, y: ArrayLike) -> np.ndarray:
        """P(Y <= y), for one value, one for each row, or (rows, k) of them."""
        values = np.asarray(y, dtype=float)
        if values.ndim == 2:
            return self._cdf(np.broadcast_to(values, (len(self.mean), values.shape[1])).copy())
        return self._cdf(np.broadcast_to(values, self.mean.shape)[:, None].copy())[:, 0]

    def exceedance(self, threshold: float) -> np.ndarray:
        return 1 - self.cdf(threshold)

    @property
    def probabilities(self) -> np.ndarray:
        """(rows, classes), for a target of classes or of a few levels."""
        raise InputError("This model predicts a number, so it has no classes.")

    def underlying(self) -> Distribution:
        """For counts: that of the rate behind them, without the chance in any one count."""
        raise InputError("Only a model of counts has an underlying rate. Untick that option.")

    def per_exposure(self) -> dict[str, np.ndarray]:
        """More columns, for a model that was trained with an exposure."""
        return {}

    def sample(self, n: int, seed: int = 0) -> np.ndarray:
        """(rows, n) draws, independent between rows."""
        return self.at_levels(uniforms(self.keys, n, seed))
