"""Where a prediction lies outside the training data."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..data.points import Query, array
from ..ensemble.model import Model
from ..numerics.chunks import evenly

COMPARED = 5000  # samples, enough to outline the covariates' cloud
MOST_COLUMNS = 6  # in more dimensions every place is far from every sample
FAR = 1.65  # in reaches
MARGIN = 0.05  # of a covariate's range


class Applicability:
    """0 inside; 1 far from every sample; 2 covariates unlike the samples'; 3 both.

    Covariates are unlike the samples' if one is outside its range, a class is unknown, or the
    weightiest few are further from every sample than the samples ever are from each other.
    """

    def __init__(self, model: Model) -> None:
        self.model, x = model, array(model.panel.samples.points.x)
        self.low, self.high = (
            x.min(0) - MARGIN * np.ptp(x, axis=0),
            x.max(0) + MARGIN * np.ptp(x, axis=0),
        )
        self.columns = np.argsort(-np.abs(model.effects))[:MOST_COLUMNS]
        self.weight = np.sqrt(np.abs(model.effects[self.columns]))
        if len(self.columns):
            self.tree = KDTree(np.unique(self._weighted(x[evenly(len(x), COMPARED)]), axis=0))
            self.limit = 1.5 * np.quantile(
                self.tree.query(self.tree.data, [2])[0], 0.99, method="higher"
            )

    def _weighted(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.columns] * self.weight

    def __call__(self, query: Query) -> np.ndarray:
        x = array(query.points.x)
        unusual = ((x < self.low) | (x > self.high)).any(1) | array(query.new_class)
        if len(self.columns):
            unusual |= self.tree.query(self._weighted(x))[0] > self.limit
        return (query.distance.numpy() > FAR * self.model.reach) + 2.0 * unusual
