"""Deep GNNWR as a benchmark method."""

from __future__ import annotations

from typing import Any

from ..core import DeepGNNWR
from ..core.targets.scores import LEVELS
from .datasets import Rows
from .peers import Answer, Method


def fitted(train: Rows, **settings: Any) -> DeepGNNWR:
    if train.exposure is not None:
        settings["distribution"] = "counts"
    return DeepGNNWR(**settings).fit(
        train.covariates,
        train.y,
        train.coords,
        categorical=train.categorical,
        geographic=train.geographic,
        time=train.time,
        exposure=train.exposure,
    )


def ours(**settings: Any) -> Method:
    def method(train: Rows, test: Rows) -> Answer:
        predicted = fitted(train, **settings).predict_distribution(
            test.covariates, test.coords, time=test.time, exposure=test.exposure
        )
        return predicted.mean, predicted.quantile(LEVELS)

    return method
