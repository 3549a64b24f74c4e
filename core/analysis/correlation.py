"""How a model's errors go together between places, from its kriging member's kernel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.points import Points, array
from ..ensemble.model import Model
from ..errors import InputError
from ..members.abilities import Correlating
from ..numerics.chunks import chunks
from ..numerics.solve import System

KNOWN = 1500  # samples in the one system: the nearest ones screen the others off
NEIGHBOURS = 16  # of each place, from which those samples are taken
BAND = 64  # rows of the kernel at a time, which stay in the cache


@dataclass
class Errors:
    """The kriging errors of new measurements at some places."""

    features: dict[str, Tensor]
    explained: Tensor  # its products are the covariance that the samples account for
    sd: Tensor

    def __getitem__(self, rows: np.ndarray) -> Errors:
        features = {name: values[rows] for name, values in self.features.items()}
        return Errors(features, self.explained[rows], self.sd[rows])

    def noisier(self, kept: np.ndarray) -> Errors:
        """With so much more noise that the old variance is this share of the new."""
        return Errors(self.features, self.explained, self.sd / self.sd.new_tensor(kept).sqrt())


class ErrorCorrelation:
    """`around` are the places that will be asked about."""

    def __init__(self, model: Model, around: Points) -> None:
        if not (kriging := model.panel.able(Correlating)):
            raise InputError(
                "What a new sample would tell is taken from kriging, which this model lacks. "
                "Train with the blend switched on, or with the kriging preset."
            )
        self.kriging, self.kernel = kriging, kriging.kernel
        self.known = kriging.features(model.panel.samples.points[_nearest_samples(model, around)])
        root = self.known["noise"][:, 0].rsqrt()
        self.whitener = System(self.kernel.lower_triangle(self.known), root).whitener

    def _prior(self, a: dict[str, Tensor], b: dict[str, Tensor]) -> Tensor:
        bands = chunks(len(a["noise"]), BAND)
        return torch.cat([self.kernel.between({k: a[k][rows] for k in a}, b) for rows in bands])

    def at(self, points: Points) -> Errors:
        features = self.kriging.features(points)
        explained = self._prior(features, self.known) @ self.whitener.mT
        signal = (self.kernel.variance(features) - explained.square().sum(1)).clamp(min=0)
        return Errors(features, explained, (signal + features["noise"][:, 0]).sqrt())

    def between(self, a: Errors, b: Errors) -> np.ndarray:
        """Two measurements never share their noise, even at one place."""
        covariance = self._prior(a.features, b.features) - a.explained @ b.explained.mT
        return array(covariance / a.sd[:, None] / b.sd)

    def among(self, errors: Errors) -> np.ndarray:
        correlation = self.between(errors, errors)
        np.fill_diagonal(correlation, 1)
        return correlation


def _nearest_samples(model: Model, around: Points) -> np.ndarray:
    """Every place's nearest sample, then its second nearest, and so on."""
    if len(model.y) <= KNOWN:
        return np.arange(len(model.y))
    nearest = model.panel.tree.query(array(around.place), NEIGHBOURS)[1]
    rows, first = np.unique(np.random.default_rng(0).permutation(nearest).T, return_index=True)
    return rows[first.argsort()[:KNOWN]]
