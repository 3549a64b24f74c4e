"""Permutation importance on held-out rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ..data.points import Query
from ..ensemble.model import Model
from ..numerics import TINY
from ..progress import Progress

ROWS = 600  # predictions for each covariate, over all the folds
LOCATION = "(location)"


def _shuffled(model: Model, query: Query, name: str, donors: Query) -> Query:
    coding, mine, theirs = model.encoding.coding, query.points, donors.points
    if name == LOCATION:
        space = (
            torch.arange(mine.place.shape[1], device=mine.x.device)
            < mine.place.shape[1] - model.encoding.timed
        )
        points = replace(mine, place=torch.where(space, theirs.place, mine.place))
        return replace(query, points=points, distance=model.panel.distance(points))
    swap, coded = map(mine.tensor, coding.columns_of(name))
    points = replace(
        mine,
        x=torch.where(swap, theirs.x, mine.x),
        ranks=torch.where(swap, theirs.ranks, mine.ranks),
        codes=torch.where(coded, theirs.codes, mine.codes),
    )
    return replace(query, points=points)


class Importance:
    """Gathers, fold by fold, how much the RMSE rises when one covariate is shuffled between
    rows."""

    def __init__(self, names: list[str], folds: int) -> None:
        self.squared = dict.fromkeys([*names, LOCATION], 0.0)
        self.intact, self.rows, self.rng = 0.0, ROWS // folds + 1, np.random.default_rng(0)

    def add(self, model: Model, query: Query, y: np.ndarray, progress: Progress) -> None:
        rows = np.resize(self.rng.permutation(len(y)), self.rows)
        asked, donors = query[rows], query[self.rng.integers(len(y), size=self.rows)]

        def error(query: Query) -> float:
            return float(model.squared_errors(query, y[rows]).sum())

        self.intact += (intact := error(asked))
        for number, name in enumerate(self.squared, 1):
            used = name == LOCATION or name in model.encoding.coding.names
            self.squared[name] += error(_shuffled(model, asked, name, donors)) if used else intact
            progress.done(number / len(self.squared))

    def percentages(self) -> dict[str, float]:
        rises = {
            name: 100 * (np.sqrt(value / (self.intact + TINY)) - 1)
            for name, value in self.squared.items()
        }
        return dict(sorted(rises.items(), key=lambda item: -item[1]))
