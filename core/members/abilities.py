"""What a predictor may do besides predicting. The analyses ask for these, never for a class."""

from __future__ import annotations

from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse
from torch import Tensor

from ..data.points import Estimate, Points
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

    def distant_weight(self, query: Points) -> np.ndarray:
        """The share of the weight on samples that were chosen for being alike, not near."""

    def traits(self, query: Points) -> np.ndarray:
        """A vector for each place; places with alike ones are treated alike."""


@runtime_checkable
class Correlating(Protocol):
    """Has a covariance function."""

    kernel: Kernel

    def features(self, points: Points) -> dict[str, Tensor]: ...

    def weights(self, query: Points) -> sparse.csr_array:
        """(queries, samples): the kriging weights."""


@runtime_checkable
class Regressing(Protocol):
    """Has local coefficients of its own."""

    def effects(self, query: Points, steps: Tensor) -> tuple[Tensor, Tensor]:
        """(queries, steps): the mean's slope along each of (queries, steps, 1 + columns of x),
        where the first column is the intercept's; and its standard error."""

    def local_fit(self, query: Points) -> tuple[sparse.csr_array, np.ndarray]:
        """The samples' weights around each place, and the samples' errors."""
