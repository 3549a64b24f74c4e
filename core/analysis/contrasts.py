"""Differences between a model's predictions, and their standard errors.

With its parameters held, a prediction is a weighted sum of the samples' values, and so is any
difference or average of predictions. Its variance has three parts:

    Σ weight(i)² noise(i)                       as in GWR
    + the global regression's, for what those weights leave to a trend that is held fixed
    + the variance between the members
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from ..data.points import Query, array
from ..ensemble.model import Model
from ..numerics.chunks import evenly
from ..numerics.neighbours import Search
from ..numerics.ridge import with_intercept
from ..sizes import REGRESSED

LOCAL_ROWS = 60  # enough for a local variance to about a fifth
NOISE_KNOWN_AT = 4000  # samples; any other takes the noise of the nearest of them


@dataclass(frozen=True)
class Contrast:
    """Each field has a row for each value."""

    value: np.ndarray  # (rows, 1)
    weights: sparse.csr_array  # of the samples
    design: np.ndarray  # what it would be of each coefficient of a linear model
    dissent: np.ndarray  # each member's departure from it, times the root of the member's share

    @classmethod
    def of_mean(cls, model: Model, query: Query) -> Contrast:
        members, shares = model.estimates(query), array(model.blend.shares(query.distance))
        means = array(members.mean)
        return cls(
            array(model.blend(members, query).mean)[:, None],
            model.influence(query, members),
            array(with_intercept(query.points.x)),
            np.sqrt(shares) * (means - (shares * means).sum(1, keepdims=True)),
        )

    def __sub__(self, other: Contrast) -> Contrast:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Contrast(*(mine - theirs for mine, theirs in pairs))

    def combined(self, matrix: np.ndarray | sparse.sparray) -> Contrast:
        """One new row for each of the matrix's."""
        return Contrast(*(sparse.csr_array(matrix) @ each for each in vars(self).values()))

    def times(self, factors: np.ndarray) -> Contrast:
        return self.combined(sparse.diags_array(np.asarray(factors, dtype=float)))


class Errors:
    """The noise comes from the held-out errors, so it is a little overstated."""

    def __init__(self, model: Model) -> None:
        self.model, points = model, model.panel.samples.points[model.held]
        self._held = Search(array(points.place), array(points.site))

    def nearby(self, place: np.ndarray) -> sparse.csr_array:
        """(places, held-out rows): weights that fall with distance, and sum to 1."""
        index, taper, _ = self._held.tapered(place, LOCAL_ROWS)
        weight = (taper + 1e-12) / (taper + 1e-12).sum(1, keepdims=True)
        entries = np.arange(len(place)).repeat(index.shape[1]), index.ravel()
        return sparse.csr_array((weight.ravel(), entries), (len(place), len(self.model.held)))

    @cached_property
    def noise(self) -> np.ndarray:
        """Each sample's variance. It is smoothed on the target's scale, where it is more even."""
        model, samples = self.model, self.model.panel.samples
        scale, y, relative = model.blend.target.scale, samples.y.cpu(), array(samples.points.noise)
        fitted = y[model.held] - torch.tensor(model.errors)
        squared = array(scale.forward(y[model.held]) - scale.forward(fitted)) ** 2
        place, site = array(samples.points.place), array(samples.points.site)
        known = evenly(len(place), NOISE_KNOWN_AT)
        local = self.nearby(place[known]) @ (squared / relative[model.held])
        nearest = Search(place[known], site[known]).nearest(place, 1)[1][:, 0]
        return local[nearest] * relative / array(scale.slope(y)) ** 2

    @cached_property
    def _design(self) -> np.ndarray:
        return array(with_intercept(self.model.panel.samples.points.x))

    @cached_property
    def _global_covariance(self) -> np.ndarray:
        rows = evenly(len(self._design), REGRESSED)
        design = self._design[rows]
        inverse = np.linalg.pinv(design.T @ design, 1e-9, hermitian=True)
        return inverse @ (design.T * self.noise[rows]) @ design @ inverse

    def _unreached(self, contrast: Contrast) -> np.ndarray:
        return contrast.design - contrast.weights @ self._design

    def variance(self, contrast: Contrast) -> np.ndarray:
        left = self._unreached(contrast)
        of_trend = (left @ self._global_covariance * left).sum(1).clip(0)
        return contrast.weights.power(2) @ self.noise + of_trend + (contrast.dissent**2).sum(1)

    def covariance(self, contrast: Contrast, dissent: bool = False) -> np.ndarray:
        """Between the rows. By default, only what the noise alone would cause."""
        left, weights = self._unreached(contrast), contrast.weights
        if weights.nnz > weights.shape[0] * weights.shape[1] / 10:
            weights = weights.toarray()  # a dense product is then many times faster
        total = weights * self.noise @ weights.T + left @ self._global_covariance @ left.T
        return np.asarray(total) + dissent * contrast.dissent @ contrast.dissent.T
