"""The log scale for a peer, where the training rows show that it helps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sklearn.model_selection import KFold

from ..core.targets.scores import LEVELS, score
from .datasets import Rows
from .peers import Answer, Method

TRIAL_ROWS = 1500  # enough to tell the scales apart, and few enough for exact kriging
# The probability that lies nearest to each quantile. The outer two also stand for the tails.
SHARES = np.diff(np.r_[0, (LEVELS[1:] + LEVELS[:-1]) / 2, 1])


def on_log_scale(method: Method) -> Method:
    """Logs the target and the positive covariates. The mean is that of the whole distribution
    taken back, since the exponential of the mean log is only a median."""

    def logged(train: Rows, test: Rows) -> Answer:
        lowest = train.covariates.drop(columns=list(train.categorical)).min()

        def with_logs(rows: Rows) -> Rows:
            logs = {
                name: np.log(rows.covariates[name].clip(lower=floor))
                for name, floor in lowest[lowest > 0].items()
            }
            return replace(rows, covariates=rows.covariates.assign(**logs))

        known = replace(with_logs(train), y=np.log(train.y))
        # Rounded, so that a quantile at a cap or a whole class comes back equal to it.
        quantiles = np.exp(method(known, with_logs(test))[1]).round(6)
        return quantiles @ SHARES, quantiles

    return logged


def log_helps(judge: Method, train: Rows) -> bool:
    """Whether the log scale lowers the judge's CRPS, over three folds of the training rows."""
    if train.y.min() <= 0:
        return False
    rows = train.take(np.random.default_rng(0).permutation(len(train.y))[:TRIAL_ROWS])
    folds = [(rows.take(kept), rows.take(held)) for kept, held in KFold(3).split(rows.y)]
    plain, logged = (
        sum(score(held.y, *method(kept, held))["crps"] for kept, held in folds)
        for method in (judge, on_log_scale(judge))
    )
    return logged < plain
