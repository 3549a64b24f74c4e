"""Held-out predictions and everything that is reported about them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module

import numpy as np

from ..data.points import array
from ..ensemble.model import Model
from ..kinds import Kind
from ..progress import Progress
from ..storage.description import Description
from ..storage.held_out import CalibrationCurve, HeldOut
from ..targets.scores import LEVELS
from ..training.fitting import Fit
from .autocorrelation import losh, morans_i, neighbour_weights
from .importance import Importance
from .methods import OURS
from .summary import rival_scores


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
    model: Model  # the one that is explained
    explained: str = ""  # which model that is, if not the one that was trained on every row
    ratios: dict[str, float] = field(default_factory=dict)  # a ratio study, by result

    def __post_init__(self) -> None:
        weights = neighbour_weights(self.place)
        self.residual = self.residuals()
        self.morans_i, self.morans_p = morans_i(self.residual, weights)
        self.losh = losh(self.quantity(), weights)

    def residuals(self) -> np.ndarray:
        return self.observed - self.mean

    def quantity(self) -> np.ndarray:
        """The target as a number."""
        return self.observed

    @cached_property
    def calibration(self) -> CalibrationCurve | None:
        """Of the central intervals, from 98% down to 2%."""
        lower, observed = np.arange(len(LEVELS) // 2), self.observed[:, None]
        low, high = self.quantiles[:, lower], self.quantiles[:, len(LEVELS) - 1 - lower]
        seen = ((low <= observed) & (observed <= high)).mean(0)
        return CalibrationCurve(1 - 2 * LEVELS[lower], seen, np.full(len(lower), len(observed)))

    def to_save(self, ids: np.ndarray | None) -> HeldOut:
        """`ids` are those of the table's rows. A number's 99 quantiles would swell the file."""
        ids = np.arange(len(self.suspect)) if ids is None else ids
        return HeldOut(
            self.folds,
            self.fold,
            ids[self.rows],
            self.observed,
            self.mean,
            self.quantiles[:, : 0 if self.model.blend.target.is_quantity else None],
            self.calibration,
            self.importance,
            ids[self.suspect],
        )

    def predictions(self) -> dict[str, np.ndarray]:
        return {
            "pred_mean": self.mean,
            "pred_var": self.variance,
            "pred_sd": np.sqrt(self.variance),
            **{f"pred_q{percent}": self.quantiles[:, percent - 1] for percent in (5, 50, 95)},
        }

    def columns(self) -> dict[str, np.ndarray]:
        """For every row of the table, with NaN in those that were not held out."""
        held = self.predictions() | {
            "residual": self.residual,
            "fold": self.fold,
            "losh": self.losh,
        }
        columns = np.full((len(held), len(self.suspect)), np.nan)
        columns[:, self.rows] = list(held.values())
        return dict(zip(held, columns, strict=True)) | {"suspect": self.suspect.astype(float)}


def evaluation_class(kind: Kind) -> type[Evaluation]:
    module, _, name = kind.evaluation.partition(".")
    return getattr(import_module(f".{module}", __package__), name)


def evaluate_fit(
    fit: Fit, description: Description, with_importance: bool, progress: Progress
) -> Evaluation:
    """From the folds that training held out by itself."""
    model, held = fit.model, fit.model.held
    importance = Importance(model.encoding.coding.names, len(fit.folds))
    for number, fold in enumerate(fit.folds if with_importance else []):
        part = progress.part(number / len(fit.folds), (number + 1) / len(fit.folds))
        importance.add(fit.model_without(fold), fold.query, model.y[fold.rows], part)
    folds = (
        f"Training held out {len(held):,} of the {len(model.y):,} rows, at random, in "
        f"{len(fit.folds)} {'fold' if len(fit.folds) == 1 else 'folds'}; rows at one location "
        "stayed together. The scores describe new places among the samples, not places far from "
        "them. The same rows also calibrate its intervals or probabilities, so here those are "
        "close to the mark by design: Validate gives a fully independent check."
    )
    mean, quantiles = model.blend.target.answer(fit.out_of_fold)
    first, *others = description.kind.rivals
    scores = {OURS: description.scores, first: description.linear_scores}
    if "OLS" in others:  # a target of 0 and 1 is a number too
        scores["OLS"] = rival_scores(fit, "OLS")
    return evaluation_class(description.kind)(
        description,
        folds,
        fit.survey.rows[held],
        np.concatenate(
            [np.full(len(fold.rows), number) for number, fold in enumerate(fit.folds, 1)]
        ),
        model.coords[held],
        array(model.panel.samples.points.place)[held],
        fit.survey.observed[held],
        mean,
        fit.out_of_fold.variance,
        quantiles,
        scores,
        importance.percentages() if with_importance else {},
        fit.survey.suspect,
        model,
    )


def _from_errors(model: Model) -> HeldOut:
    """All that a model of format 1 kept."""
    held, observed = model.held, model.y[model.held]
    folds = f"Training held out {len(held):,} of the {len(model.y):,} rows, at random."
    none, fold = np.zeros((len(held), 0)), np.ones(len(held))
    mean = observed - model.errors
    return HeldOut(folds, fold, model.ids[held], observed, mean, none, None, {}, held[:0])


def saved_evaluation(model: Model, description: Description, saved: HeldOut | None) -> Evaluation:
    """Enough for a report. It has no variances, and no quantiles of a number."""
    saved, held = saved or _from_errors(model), model.held
    evaluation = evaluation_class(description.kind)(
        description,
        saved.folds,
        held,
        saved.fold,
        model.coords[held],
        array(model.panel.samples.points.place)[held],
        saved.observed,
        saved.mean,
        np.full(len(held), np.nan),
        saved.probabilities,
        {OURS: description.scores, description.kind.rivals[0]: description.linear_scores},
        saved.importance,
        np.zeros(len(model.y), dtype=bool),
        model,
    )
    evaluation.calibration = saved.calibration
    return evaluation
