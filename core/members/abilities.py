"""What a predictor may do besides predicting. The analyses ask for these, never for a class."""

from __future__ import annotations

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse
from torch import Tensor

from ..data.points import Estimate, Points
from ..targets.scales import Scale
from .base import Predictor
from .families import Family
from .kernel import Kernel


@runtime_checkable
class Shaping(Protocol):
    def shaped_estimate(self, query: Points) -> Estimate:
        """The estimate, with a shape."""


@runtime_checkable
class Weighing(Protocol):
    def attention(self, query: Points) -> sparse.csr_array:
        """(queries, samples): the weights, none negative, that it gives the samples."""


@runtime_checkable
class Gated(Protocol):
    def gates(self, query: Points) -> dict[str, np.ndarray]:
        """Each pathway's share."""

    def without(self, pathway: str) -> Predictor:
        """Itself, with that pathway switched off."""

    def distant_weight(self, query: Points) -> np.ndarray:
        """The share of the weight on samples that were chosen for being alike, not near."""

    def traits(self, query: Points) -> np.ndarray:
        """A vector for each place; places with alike ones are treated alike."""


@runtime_checkable
class Correlating(Protocol):
    """Has a covariance function."""

    kernel: Kernel
    scale: Scale

    def features(self, points: Points) -> dict[str, Tensor]: ...

    def weights(self, query: Points) -> sparse.csr_array:
        """(queries, samples): the kriging weights."""


class FitStatistics(NamedTuple):
    parameters: float  # the hat matrix's trace
    deviance: float
    aicc: float
    explained: float  # the share of the deviance: R²


@runtime_checkable
class Regressing(Protocol):
    """Has local coefficients of its own: the intercept's, and then one for each column of x."""

    family: Family
    scale: Scale
    multiscale: bool

    def effects(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        """(queries, steps): the slope along each of (queries, steps, coefficients), and its
        standard error. It is the mean's slope or, with a link, the link's."""

    def jointly(self, query: Points, step: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """One combination of the coefficients at each place, and their covariance matrix."""

    def local_fit(self, query: Points) -> tuple[sparse.csr_array, np.ndarray]:
        """The samples' weights around each place, and the samples' errors."""

    def kernels(self, place: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """(places, distances, coefficients): the weight of a sample at each distance."""

    def bandwidths(self) -> np.ndarray:
        """Each coefficient's, in neighbours or as a distance between places."""

    def parameters(self) -> np.ndarray:
        """Each coefficient's effective number."""

    def statistics(self) -> FitStatistics: ...

    def global_model(self) -> tuple[np.ndarray, np.ndarray, FitStatistics]:
        """One regression for all the samples: its coefficients, their covariance, and its fit."""
