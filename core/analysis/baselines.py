"""Plain methods to set beside the model, on its own encoded covariates."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..data.points import Points, Samples, array
from ..members.classes.inputs import with_every_class
from ..members.classes.regression import Logistic
from ..numerics.chunks import evenly
from ..sizes import REGRESSED
from ..targets.base import Answer
from ..targets.classes import Indicators
from ..targets.scores import SCORED_LEVELS, gaussian_quantiles
from ..training.survey import Survey

Method = Callable[[Samples, Points], Answer]


def plain_method(name: str, survey: Survey) -> Method:
    """By its key in `methods.py`."""
    classes = len(survey.labels)
    if survey.kind.learners:
        methods = {"LOGISTIC": logistic, "FOREST": class_forest}
        return partial(methods[name], classes=classes)
    return {"LOGISTIC": logistic_presence, "OLS": least_squares, "FOREST": random_forest}[name]


def _with_place(points: Points) -> np.ndarray:
    return np.hstack([array(points.x), array(points.place), array(points.codes)])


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

    samples = samples[evenly(len(samples), REGRESSED)]
    x, y = _with_place(samples.points), array(samples.y)
    forest = RandomForestRegressor(
        max_features=0.5, min_samples_leaf=2, oob_score=True, random_state=0, n_jobs=-1
    )
    mean = forest.fit(x, y).predict(_with_place(query))
    return mean, gaussian_quantiles(mean, np.sqrt(np.mean((y - forest.oob_prediction_) ** 2)))


def logistic(samples: Samples, query: Points, classes: int) -> Answer:
    fitted = Logistic.learn(samples, Indicators.of(samples.y, classes))
    probabilities = array(fitted.logits(query).double().softmax(-1))
    return probabilities[:, -1], probabilities


def logistic_presence(samples: Samples, query: Points) -> Answer:
    mean, _ = logistic(samples, query, 2)
    return mean, (1 - mean[:, None] < SCORED_LEVELS).astype(float)


def class_forest(samples: Samples, query: Points, classes: int) -> Answer:
    """On the covariates and the coordinates."""
    from sklearn.ensemble import RandomForestClassifier

    samples = samples[evenly(len(samples), REGRESSED)]
    forest = RandomForestClassifier(200, min_samples_leaf=2, random_state=0, n_jobs=-1)
    forest.fit(*with_every_class(_with_place(samples.points), samples.y, classes))
    probabilities = forest.predict_proba(_with_place(query))
    return probabilities[:, -1], probabilities
