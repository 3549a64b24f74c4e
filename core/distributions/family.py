"""A family turns the blend's mean and spread into a distribution, with a few fitted parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from ..members.priors import Prior
from .base import Distribution


@dataclass
class Forecast:
    """What is known about each row before a family shapes it."""

    mean: Tensor
    sd: Tensor  # on the blend's scale
    support: Tensor
    shape: Tensor | None  # the network's standardised quantiles
    exposure: Tensor | None
    keys: np.ndarray


class Family(Protocol):
    @property
    def name(self) -> str: ...

    def priors(self) -> dict[str, Prior]: ...

    def loss(self, values: dict[str, Tensor], forecast: Forecast, y: Tensor) -> Tensor:
        """Each row's score: a negative log-likelihood, or an error in the units of `sd`."""

    def distribution(self, values: dict[str, Tensor], forecast: Forecast) -> Distribution: ...
