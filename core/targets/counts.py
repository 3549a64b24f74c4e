"""Counts: Poisson events at a rate that is itself uncertain, a negative binomial."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy import special
from torch import Tensor

from ..codec import stored
from ..data.points import Estimate, Query, Samples
from ..data.table import Table
from ..errors import InputError
from ..numerics import TINY
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior
from ..progress import Progress
from ..settings import Settings
from .base import Target, read_numbers
from .distribution import Distribution, keys_of
from .scales import Bounds, Scale

_DOUBT = (
    1e-3,
    5,
)  # the rate's spread over its mean; beyond these the gamma function loses its digits


@dataclass
class NegativeBinomial(Distribution):
    """The variance is mean + mean² / size."""

    size: np.ndarray
    exposure: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.mean + self.mean**2 / self.size

    @property
    def rate(self) -> np.ndarray:
        return self.mean / self.exposure

    def _parameters(self) -> tuple[np.ndarray, np.ndarray]:
        return self.size[:, None], (self.size / (self.size + self.mean))[:, None]

    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        from scipy.stats import nbinom  # slow to import, and only counts need it

        return nbinom.ppf(levels, *self._parameters())

    def _cdf(self, values: np.ndarray) -> np.ndarray:
        size, success = self._parameters()
        return np.where(
            values < 0, 0, special.betainc(size, np.floor(values + 1e-9).clip(0) + 1, success)
        )

    def exceedance(self, threshold: float) -> np.ndarray:
        """The probability that a new count, over its exposure, passes the threshold."""
        return 1 - self.cdf(threshold * self.exposure)

    def underlying(self) -> Rate:
        return Rate(self.rate, self.keys, self.size)

    def per_exposure(self) -> dict[str, np.ndarray]:
        return {"pred_rate": self.rate}


@dataclass
class Rate(Distribution):
    """The gamma distribution of the underlying rate, for places whose exposure is not given."""

    size: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.mean**2 / self.size

    def underlying(self) -> Rate:
        return self

    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        return special.gammaincinv(self.size[:, None], levels) * (self.mean / self.size)[:, None]

    def _cdf(self, values: np.ndarray) -> np.ndarray:
        return special.gammainc(
            self.size[:, None], values.clip(0) * (self.size / self.mean)[:, None]
        )


@stored("counts", "scale bounds log_share_beyond_poisson")
@dataclass(frozen=True)
class Counts(Target):
    """The members model the rate. Their spread includes the Poisson noise, which this distribution
    adds by itself, so only a share of it is doubt about the rate."""

    beyond_poisson: Profile = field(default_factory=lambda: Profile.constant(0))

    censorable, is_measured, link = False, False, "log"

    @classmethod
    def read(cls, name: str, cells: np.ndarray, table: Table) -> np.ndarray:
        return read_numbers(name, cells)

    @classmethod
    def check(cls, name: str, values: np.ndarray) -> None:
        super().check(name, values)
        if (odd := (values < 0) | (values % 1 != 0)).any():
            raise InputError(
                f"Counts are whole numbers from 0 up, but '{name}' holds {values[odd][0]:g}."
            )

    @classmethod
    def learn(
        cls, samples: Samples, scale: Scale, settings: Settings, progress: Progress
    ) -> Counts:
        return cls(scale, Bounds(0.0))

    def priors(self) -> dict[str, Prior]:
        return {"beyond_poisson": Prior(-0.5, 2.0)}

    def tuned(self, values: dict[str, Tensor], near: Profile) -> Counts:
        return replace(self, beyond_poisson=near.times(values["beyond_poisson"]))

    def _size(self, estimate: Estimate, query: Query) -> Tensor:
        doubt = self.beyond_poisson(query.distance).exp() * estimate.sd
        return (doubt / (self.scale.slope(estimate.mean) * estimate.mean)).clamp(*_DOUBT) ** -2

    def loss(self, estimate: Estimate, query: Query, y: Tensor, usual_sd: Tensor) -> Tensor:
        exposure = torch.as_tensor(query.exposure)
        size, mean = self._size(estimate, query), estimate.mean * exposure
        counts = torch.distributions.NegativeBinomial(size, logits=(mean / size).log())
        return -counts.log_prob((y * exposure).round())

    def distribution(self, estimate: Estimate, query: Query) -> Distribution:
        rate, size = estimate.mean.numpy(), self._size(estimate, query).numpy()
        if query.exposure is None:
            return Rate(rate, keys_of(query), size)
        exposure = query.exposure.numpy()
        return NegativeBinomial(rate * exposure, keys_of(query), size, exposure)

    def scores(
        self, observed: np.ndarray, mean: np.ndarray, quantiles: np.ndarray, exposure: np.ndarray
    ) -> dict[str, float]:
        """R² is the rate's, weighted by exposure: of the counts, exposure alone explains most."""
        rate = observed / exposure
        error, total = (
            float(np.average((rate - each) ** 2, weights=exposure))
            for each in (mean / exposure, observed.sum() / exposure.sum())
        )
        of_rate = {"r2": 1 - error / (total + TINY), "rate_rmse": error**0.5}
        return super().scores(observed, mean, quantiles, exposure) | of_rate
