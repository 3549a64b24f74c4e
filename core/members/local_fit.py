"""What every predictor of the GWR family shares: a global regression that local ones correct, and
the way from their coefficients to a prediction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..data.points import Estimate, Points, Samples, array
from ..numerics.ridge import with_intercept
from ..numerics.solve import normal_matrices
from ..targets.scales import Scale
from .abilities import FitStatistics
from .bandwidths import KERNELS
from .base import in_units
from .families import LONGEST_STEP, NEWTON_STEPS, SETTLED, Family


def newton(
    family: Family, design: Tensor, y: Tensor, weight: Tensor, start: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A regression for each row of `weight`, held faintly to `start`. Gives the coefficients, their
    normal matrices, and each sample's variance function."""
    fits, penalty = start.repeat(len(weight), 1), torch.full_like(start, family.penalty)
    for _ in range(NEWTON_STEPS if family.link else 1):
        mean = family.mean(fits @ design.T)
        variance = family.variance(mean)
        normal = normal_matrices(design, weight * variance, penalty)
        slope = (weight * (y - mean)) @ design - penalty * (fits - start)
        step = torch.linalg.solve_ex(normal, slope[..., None])[0][..., 0]
        length = ((step @ design.T).abs() * (weight > 0)).amax(1, keepdim=True)
        fits = fits + step * ((LONGEST_STEP / length).clamp(max=1) if family.link else 1)
        if length.max() < SETTLED:
            break
    return fits, normal, variance


class LocalFit(ABC):
    """A combination of the local coefficients is given as (queries, steps, 1 + columns of x)."""

    multiscale = False

    def __init__(self, family: Family, scale: Scale, kernel: str, samples: Samples) -> None:
        self.family, self.scale, self.samples = family, scale, samples
        self.kernel_of = KERNELS[kernel][0]
        self.design, self.z = with_intercept(samples.points.x), family.response(samples, scale)
        self.precision = family.precision(samples)
        self.start = torch.zeros_like(self.design[0])
        self.start[0] = family.centre(float(self.precision @ self.z / self.precision.sum()))
        weight = self.precision if family.link else torch.ones_like(self.z)
        fits, normal, _ = newton(family, self.design, self.z, weight[None], self.start)
        self.global_fit, self._global_normal = fits[0], normal[0]
        self.residual = self.z - family.mean(self.design @ self.global_fit)

    @abstractmethod
    def _combine(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Each combination's value, and its variance over that of the noise."""

    @abstractmethod
    def _weights(self, query: Points) -> sparse.csr_array:
        """The change in the fit at each place for a unit change in each sample's response."""

    @abstractmethod
    def attention(self, query: Points) -> sparse.csr_array: ...

    @abstractmethod
    def _widths(self, place: np.ndarray) -> np.ndarray:
        """(places, 1 + columns of x): the bandwidths as distances."""

    @cached_property
    def noise(self) -> float:
        """Its variance on the member's scale. With a link, the mean settles it."""
        return 1.0 if self.family.link else self._estimated_noise()

    @abstractmethod
    def _estimated_noise(self) -> float: ...

    @property
    def _unknown(self) -> float:
        """Where the local rows say nothing, a coefficient may differ from the global one by as much
        as the residuals do, or by a unit of the link. This is that variance, over the noise's."""
        return 1.0 if self.family.link else float(self.residual.var()) / self.noise

    def _centre(self, query: Points) -> tuple[Tensor, Tensor, Tensor]:
        """The local fit on the member's scale, the noise's spread, and the leverage."""
        centre, leverage = self._combine(query, with_intercept(query.x)[:, None])
        return centre[:, 0], torch.full_like(centre[:, 0], self.noise**0.5), leverage[:, 0]

    def estimate(self, query: Points) -> Estimate:
        centre, noise, leverage = self._centre(query)
        if not self.family.link:
            return Estimate(self.scale.expectation(centre, noise), (1 + leverage).sqrt())
        # A rate that runs on beyond every sample's would explode.
        mean = self.family.mean(centre).clamp(max=2 * float(self.samples.y.max()))
        variance = self.family.variance(mean)
        spread = (variance / self.family.exposure + variance**2 * leverage.clamp(max=1)).sqrt()
        return Estimate(mean, spread * self.scale.slope(mean))

    def influence(self, query: Points) -> sparse.csr_array:
        weights, (centre, noise, _) = self._weights(query), self._centre(query)
        if not self.family.link:
            return in_units(weights, self.scale, centre, noise, self.samples.y)
        slope = array(self.family.variance(self.family.mean(centre)))
        return sparse.csr_array(weights * slope[:, None])

    def effects(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        value, variance = self._combine(query, steps)
        if self.family.link:
            return value, variance.sqrt()
        slope = self.scale.expectation_slope(*self._centre(query)[:2])[:, None]
        return slope * value, slope * (self.noise * variance).sqrt()

    def local_fit(self, query: Points) -> tuple[sparse.csr_array, np.ndarray]:
        return self.attention(query), self._errors

    @cached_property
    def _errors(self) -> np.ndarray:
        return array(self.samples.y - self.estimate(self.samples.points).mean)

    def kernels(self, place: np.ndarray, distance: np.ndarray) -> np.ndarray:
        relative = distance[..., None] / self._widths(place)[:, None]
        return self.kernel_of(torch.from_numpy(relative)).numpy()

    def _statistics(self, deviance: float, parameters: float) -> FitStatistics:
        """From a deviance on the member's scale."""
        family, size = self.family, 1 if self.family.link else self.scale.spread**2
        level = family.mean(self.start[:1]).expand_as(self.z)
        null = family.deviance(self.z, level, self.precision)
        aicc = family.aicc(deviance * size, parameters, len(self.z))
        return FitStatistics(parameters, deviance * size, aicc, 1 - deviance / null)

    def global_model(self) -> tuple[np.ndarray, np.ndarray, FitStatistics]:
        normal = array(self._global_normal) - self.family.penalty * np.eye(len(self.start))
        inverse = np.linalg.pinv(normal, 1e-10, hermitian=True)
        rank = round(float(np.trace(inverse @ normal)))
        deviance = self.family.deviance(self.z, self.z - self.residual, self.precision)
        noise = 1 if self.family.link else deviance / max(len(self.z) - rank, 1)
        return array(self.global_fit), inverse * noise, self._statistics(deviance, rank)
