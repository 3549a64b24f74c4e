"""The family for counts: Poisson events at a rate that is itself uncertain, a negative binomial."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor

from ..data.scales import Scale
from ..members.priors import Prior
from ..storage.codec import storable
from .base import Distribution
from .family import Forecast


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
        """The probability that count / exposure passes the threshold."""
        return 1 - self.cdf(threshold * self.exposure)


@dataclass
class Rate(Distribution):
    """The gamma distribution of the underlying rate, for places whose exposure is not given."""

    size: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.mean**2 / self.size

    def at_levels(self, levels: np.ndarray) -> np.ndarray:
        return special.gammaincinv(self.size[:, None], levels) * (self.mean / self.size)[:, None]

    def _cdf(self, values: np.ndarray) -> np.ndarray:
        return special.gammainc(
            self.size[:, None], values.clip(0) * (self.size / self.mean)[:, None]
        )


@storable
@dataclass
class Counts:
    scale: Scale

    name = "counts"

    def priors(self) -> dict[str, Prior]:
        # The members' spread includes the Poisson noise, which this family adds by itself.
        return {"beyond_poisson": Prior(-0.5, 2.0)}

    def _size(self, values: dict[str, Tensor], forecast: Forecast) -> Tensor:
        share = (values["beyond_poisson"] * forecast.support).exp()
        relative = share * forecast.sd / (self.scale.slope(forecast.mean) * forecast.mean)
        return relative.clamp(1e-3, 5) ** -2

    def loss(self, values: dict[str, Tensor], forecast: Forecast, y: Tensor) -> Tensor:
        assert forecast.exposure is not None
        size, mean = self._size(values, forecast), forecast.mean * forecast.exposure
        counts = torch.distributions.NegativeBinomial(size, logits=(mean / size).log())
        return -counts.log_prob((y * forecast.exposure).round())

    def distribution(self, values: dict[str, Tensor], forecast: Forecast) -> Distribution:
        rate, size = forecast.mean.numpy(), self._size(values, forecast).numpy()
        if forecast.exposure is None:
            return Rate(rate, forecast.keys, size)
        exposure = forecast.exposure.numpy()
        return NegativeBinomial(rate * exposure, forecast.keys, size, exposure)
