"""Held-out predictions and everything that is reported about them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.points import array
from ..progress import Progress
from ..storage.description import Description
from ..targets.scores import SCORED_LEVELS
from ..training.fitting import Fit
from .autocorrelation import losh, morans_i, neighbour_weights
from .importance import Importance
from .methods import OURS


@dataclass
class Evaluation:
    description: Description
    folds: str  # in plain words
    rows: np.ndarray  # the held-out rows' positions in the table
    fold: np.ndarray
    coords: np.ndarray
    place: np.ndarray
    observed: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    quantiles: np.ndarray  # at SCORED_LEVELS
    scores: dict[str, dict[str, float]]  # by method
    importance: dict[str, float]
    suspect: np.ndarray  # for every row of the table

    def __post_init__(self) -> None:
        weights = neighbour_weights(self.place)
        self.residual = self.observed - self.mean
        self.morans_i, self.morans_p = morans_i(self.residual, weights)
        self.losh = losh(self.observed, weights)

    def columns(self) -> dict[str, np.ndarray]:
        """For every row of the table, with NaN in those that were not held out."""
        held = {
            "pred_mean": self.mean,
            "pred_var": self.variance,
            "pred_sd": np.sqrt(self.variance),
            **{f"pred_q{percent}": self.quantiles[:, percent - 1] for percent in (5, 50, 95)},
            "residual": self.residual,
            "fold": self.fold,
            "losh": self.losh,
        }
        columns = np.full((len(held), len(self.suspect)), np.nan)
        columns[:, self.rows] = list(held.values())
        return dict(zip(held, columns, strict=True)) | {"suspect": self.suspect.astype(float)}


def evaluate_fit(
    fit: Fit, description: Description, with_importance: bool, progress: Progress
) -> Evaluation:
    """From the folds that training held out by itself."""
    model, held = fit.model, fit.model.held
    importance = Importance(description.covariates, len(fit.folds))
    for number, fold in enumerate(fit.folds if with_importance else []):
        part = progress.part(number / len(fit.folds), (number + 1) / len(fit.folds))
        importance.add(fit.model_without(fold), fold.query, model.y[fold.rows], part)
    folds = (
        f"Training held out {len(held):,} of the {len(model.y):,} rows, at random, in "
        f"{len(fit.folds)} {'fold' if len(fit.folds) == 1 else 'folds'}; rows at one location "
        "stayed together. The scores describe new places among the samples, not places far from "
        "them. The same rows also set the width of the intervals, so their coverage here is "
        "close to the mark by design: Validate gives a fully independent check."
    )
    return Evaluation(
        description,
        folds,
        fit.survey.rows[held],
        np.concatenate(
            [np.full(len(fold.rows), number) for number, fold in enumerate(fit.folds, 1)]
        ),
        model.coords[held],
        array(model.panel.samples.points.place)[held],
        fit.survey.observed[held],
        fit.out_of_fold.mean,
        fit.out_of_fold.variance,
        fit.out_of_fold.quantile(SCORED_LEVELS),
        {OURS: description.scores, "OLS": description.linear_scores},
        importance.percentages() if with_importance else {},
        fit.survey.suspect,
    )
