"""Plain methods to set beside the model, on its own encoded covariates."""

from __future__ import annotations

import numpy as np

from ..data.points import Points, Samples, array
from ..numerics.chunks import evenly
from ..sizes import REGRESSED
from ..targets.scores import gaussian_quantiles

Answer = tuple[np.ndarray, np.ndarray]  # the mean, and the quantiles at SCORED_LEVELS


def least_squares(samples: Samples, query: Points) -> Answer:
    samples = samples[evenly(len(samples), REGRESSED)]
    x, y = array(samples.points.x).astype(float), array(samples.y)
    centred, target = x - x.mean(0), y - y.mean()
    slopes, _, rank, _ = np.linalg.lstsq(centred, target, rcond=1e-6)
    sd = np.sqrt(np.square(target - centred @ slopes).sum() / max(len(y) - rank - 1, 1))
    mean = y.mean() + (array(query.x) - x.mean(0)) @ slopes
    return mean, gaussian_quantiles(mean, sd)


def random_forest(samples: Samples, query: Points) -> Answer:
    """On the covariates and the coordinates; its spread is its out-of-bag error."""
    from sklearn.ensemble import (
        RandomForestRegressor,  # slow to import, and only `validate` needs it
    )

    def inputs(points: Points) -> np.ndarray:
        return np.hstack([array(points.x), array(points.place), array(points.codes)])

    samples = samples[evenly(len(samples), REGRESSED)]
    x, y = inputs(samples.points), array(samples.y)
    forest = RandomForestRegressor(
        max_features=0.5, min_samples_leaf=2, oob_score=True, random_state=0, n_jobs=-1
    )
    mean = forest.fit(x, y).predict(inputs(query))
    return mean, gaussian_quantiles(mean, np.sqrt(np.mean((y - forest.oob_prediction_) ** 2)))
