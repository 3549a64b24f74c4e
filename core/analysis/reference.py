"""Samples as places to ask about, for what is said of a model as a whole."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ..data.points import Query, array
from ..ensemble.model import Model
from ..errors import InputError
from ..numerics import TINY
from ..numerics.chunks import evenly

CANDIDATES = 2000  # samples, enough to choose a few dozen from


def require_numbers(model: Model, what: str) -> None:
    if not model.blend.target.is_quantity:
        raise InputError(
            f"A model of classes has no {what}. To study one class, train on a field that is 1 "
            "for it and 0 for the others."
        )


def at_samples(model: Model, rows: np.ndarray) -> Query:
    """As new places, which may draw on the sample that lies there."""
    points = model.panel.samples.points[rows]
    new = {"site": torch.full_like(points.site, -1), "noise": torch.ones_like(points.noise)}
    return model.queries.of_points(replace(points, **new, error=None), None)


def typical_rows(model: Model, count: int) -> np.ndarray:
    """Samples whose means and spreads, in place, covariates and value, are those of all of them.
    Each in turn is the one that best makes up for those before it."""
    if count >= len(model.y):
        return np.arange(len(model.y))
    rows = evenly(len(model.y), max(CANDIDATES, 3 * count))
    samples = model.panel.samples[rows]
    value = model.blend.target.scale.forward(samples.y)[:, None]
    traits = np.hstack([array(e) for e in (samples.points.place, samples.points.ranks, value)])
    traits = np.hstack([traits, (traits - traits.mean(0)) ** 2])
    traits = (traits - traits.mean(0)) / (traits.std(0) + TINY)
    chosen, total = list[int](), np.zeros(traits.shape[1])
    for _ in range(count):
        misfit = np.square(total + traits).sum(1)
        misfit[chosen] = np.inf
        chosen.append(int(misfit.argmin()))
        total += traits[chosen[-1]]
    return rows[chosen]
