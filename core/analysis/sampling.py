"""Where to sample next.

Each place of the map has a doubt: its predicted variance or, with a threshold, the variance
p (1 - p) of being above it. A new sample settles a share of that doubt, the square of the
correlation between its error and the place's. The samples are chosen to settle most in all.

For the RMSE, the choice weighs places by kriging's own variance instead. The predicted one follows
the predicted level, which in a gap is a guess: one that is thought to be low would stay unsampled.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.special import ndtri, owens_t

from .. import limits
from ..data.points import Points, Query, array
from ..ensemble.model import Model
from ..errors import InputError
from ..numerics import TINY
from ..numerics.neighbours import adjacent_order
from ..progress import SILENT, Progress
from ..targets.classes import Classes
from ..targets.distribution import Distribution
from ..targets.levels import Presence
from .correlation import ErrorCorrelation
from .design import Design
from .sampling_plan import SamplingPlan

PREDICTED = 10_000  # places of a map: their mean doubt is the whole map's to about a percent
WEIGHED = 2000  # of those, which stand for the map while the samples are chosen
TRIED = 1500  # candidates: some forty across a map, far closer than the new samples will lie
EVEN_SHARE = 0.2  # of the candidates are spread evenly, and the rest by their doubt
EVEN_ODDS = 0.25  # the doubt between two classes that are equally likely
SURE = 1e-3  # the doubt of a place that is on the other side once in a thousand times


@dataclass
class _Places:
    """At most PREDICTED of the rows of a query, in an order that keeps neighbours together."""

    rows: np.ndarray
    points: Points
    predicted: Distribution
    doubt: np.ndarray

    @classmethod
    def of(cls, model: Model, query: Query, threshold: float | None) -> _Places:
        rows = np.random.default_rng(0).permutation(len(query))[:PREDICTED]
        rows = rows[adjacent_order(array(query.points.place)[rows])]
        predicted = model.distribution(some := query[rows])
        if threshold is None:
            return cls(rows, some.points, predicted, predicted.variance)
        above = predicted.exceedance(threshold).clip(0, 1)
        return cls(rows, some.points, predicted, above * (1 - above))


def _drawn(weights: np.ndarray, count: int, start: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows at even steps through the weights, and the share of them all that each stands for."""
    shares = (weights + TINY) / (weights + TINY).sum()
    if len(weights) <= count:
        return np.arange(len(weights)), shares
    steps = shares.cumsum().searchsorted((np.arange(count) + start) / count)
    rows, times = np.unique(steps, return_counts=True)
    return rows, times / count


def _tried(doubt: np.ndarray, count: int) -> np.ndarray:
    weights = EVEN_SHARE + (1 - EVEN_SHARE) * doubt / (doubt.mean() + TINY)
    return _drawn(weights, max(TRIED, int(np.ceil(count / EVEN_SHARE)) + 1), 0.5)[0]


def _wrong_side(doubt: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """The chance that a place will be mapped on the wrong side of the threshold, once this share
    of its variance is explained. It is exact for normal errors."""
    rarer = 2 * doubt / (1 + np.sqrt((1 - 4 * doubt).clip(0)))
    return 2 * owens_t(ndtri(rarer.clip(TINY)), np.sqrt((1 - settled) / (settled + TINY)))


@torch.no_grad()
def next_samples(
    model: Model,
    area: Query,
    count: int,
    threshold: float | None = None,
    candidates: Query | None = None,
    progress: Progress = SILENT,
) -> SamplingPlan:
    """`area` holds the places of the map. They are also the candidates, unless others are given."""
    _check(model, count, len(area if candidates is None else candidates), threshold)
    count, mapped = int(count), _Places.of(model, area, threshold)
    if threshold is not None and mapped.doubt.max() < SURE:
        raise InputError(
            f"The model is already sure on which side of {threshold:g} the whole map lies: it "
            f"predicts from {mapped.predicted.mean.min():.3g} to {mapped.predicted.mean.max():.3g}."
            " Check the threshold's units, or clear it."
        )
    offered = mapped if candidates is None else _Places.of(model, candidates, threshold)
    progress.done(0.4)
    tried, (weighed, weights) = _tried(offered.doubt, count), _drawn(mapped.doubt, WEIGHED, 0.2)
    correlation = ErrorCorrelation(
        model, Points.joined([offered.points[tried], mapped.points[weighed]])
    )
    errors = correlation.at(offered.points[tried])
    if has_classes := isinstance(model.blend.target, (Classes, Presence)):
        # A class that is all but certain tells little when it is seen: as if it were noisier.
        errors = errors.noisier((offered.doubt[tried] / EVEN_ODDS).clip(SURE, 1))
    among = correlation.among(errors)
    over_map = correlation.at(mapped.points[weighed])
    if threshold is None and not has_classes:
        weights = weights / (mapped.doubt[weighed] + TINY) * array(over_map.sd) ** 2
    reach = correlation.between(errors, over_map) * np.sqrt(weights)
    chosen = Design(among, reach @ reach.T).best(count, progress.part(0.6, 0.9))

    # The choice favours the places that were weighed, so others tell what it is worth.
    judged, weights = _drawn(mapped.doubt, WEIGHED, 0.7)
    reach = correlation.between(errors[chosen], correlation.at(mapped.points[judged]))
    news = solve_triangular(np.linalg.cholesky(among[np.ix_(chosen, chosen)]), reach, lower=True)
    settled = np.vstack([np.zeros(len(judged)), np.square(news).cumsum(0)]).clip(0, 1)
    left = mapped.doubt.mean() * (1 - settled) @ weights
    if threshold is not None:
        doubt = mapped.doubt[judged] + TINY
        measure, expected = "wrong_side", _wrong_side(doubt, settled) / doubt @ weights
        expected *= _wrong_side(mapped.doubt, np.zeros(1)).mean() / expected[0]
    elif model.blend.target.is_quantity:
        measure, expected = "rmse", np.sqrt(left)
    else:
        measure, expected = "brier", 2 * left
    return SamplingPlan(offered.rows[tried[chosen]], expected, measure)


def _check(model: Model, count: int, candidates: int, threshold: float | None) -> None:
    if count < 1 or count != int(count):
        raise InputError(f"The number of new samples must be a whole number from 1, not {count}.")
    limits.check(count, limits.NEW_SAMPLES, "new samples", "Plan them in rounds.")
    if count > candidates:
        raise InputError(
            f"There are {candidates:,} places to choose from, too few for {count:,} new samples. "
            "Ask for fewer, or give more candidates or smaller cells."
        )
    if threshold is not None and not model.blend.target.is_quantity:
        raise InputError("A model of classes has no threshold. Clear it.")
    if threshold is not None and not np.isfinite(threshold):
        raise InputError(f"The threshold must be a number, not {threshold}.")


class Sampling:
    """The estimator's method for it."""

    model_: Model
    query: Any

    def sampling(
        self,
        X: Any,
        coords: Any = None,
        count: int = 20,
        *,
        threshold: float | None = None,
        candidates: ArrayLike | None = None,
        **extras: Any,
    ) -> SamplingPlan:
        """Which of these places to sample next, to cut the error over them all. With a
        `threshold`, to settle where the target is above it. `candidates` are the rows that can be
        sampled, as numbers or as a mask; by default, all. The rest is as in `predict`."""
        area = self.query(X, coords, **extras)
        if candidates is None:
            return next_samples(self.model_, area, count, threshold)
        try:
            rows = np.unique(np.arange(len(area))[np.asarray(candidates)])
        except IndexError:
            raise InputError(
                f"Give the candidates as row numbers under {len(area)}, or as a mask that long."
            ) from None
        plan = next_samples(self.model_, area, count, threshold, area[rows])
        return replace(plan, rows=rows[plan.rows])
