"""The columns that can be asked of a model for a table of places, such as one tile of a raster."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..analysis.applicability import Applicability
from ..analysis.class_simulation import ClassSimulation
from ..analysis.coefficients import LocalEffects
from ..analysis.contributions import Contributions
from ..analysis.interpretation import Interpretation
from ..analysis.simulation import Simulation
from ..data.columns import likely_fill
from ..data.covariates import Quantity
from ..data.points import Query
from ..data.table import Table
from ..ensemble.model import Model
from ..ensemble.panel import GROUP, groups
from ..numerics.chunks import side_by_side
from ..numerics.distances import FADED
from ..progress import SILENT, Progress

Columns = dict[str, np.ndarray]
Product = Callable[[Query], Columns]


def _predictions(
    model: Model,
    quantiles: Sequence[float] = (),
    threshold: float | None = None,
    applicability: bool = False,
    of_rate: bool = False,
) -> Product:
    judge = Applicability(model) if applicability else None

    def product(query: Query) -> Columns:
        predicted = model.distribution(query)
        columns = model.blend.target.columns(predicted, list(quantiles), threshold)
        if of_rate and threshold is not None:
            columns["p_exceed"] = predicted.underlying().exceedance(threshold)
        if "exposure" in model.encoding.extras:
            columns |= predicted.per_exposure()
        if judge:
            columns["outside"] = judge(query)
        return columns

    return product


def _realisations(model: Model, count: int, seed: int) -> Product:
    simulation = (ClassSimulation if model.blend.target.has_classes else Simulation)(
        model, count, seed
    )
    return lambda query: {
        f"sim_{n}": each for n, each in enumerate(simulation(query).T.astype(np.float32), 1)
    }


# How to prepare each product for a model, and how many places it takes at a time.
PRODUCTS: dict[str, tuple[Callable[..., Product], int]] = {
    "predictions": (_predictions, GROUP),
    "coefficients": (LocalEffects, 512),
    "contributions": (Contributions, 64),
    "interpretation": (Interpretation, 512),
    "realisations": (_realisations, 1024),
}


def _has_data(model: Model, table: Table, names: list[str], progress: Progress) -> np.ndarray:
    """Which rows are free of undeclared no-data values in these columns."""
    valid = np.ones(len(table), dtype=bool)
    for covariate in model.encoding.coding.singles:
        if covariate.name in names:
            values = table.columns[covariate.name]
            if isinstance(covariate, Quantity):
                fill = covariate.is_fill(values)
            else:
                fill = likely_fill(values, 0, 255)
                fill &= covariate.codes(np.where(fill, values, np.nan), SILENT) < 0
            if fill.any():
                progress.note(
                    f"'{covariate.name}' holds {values[fill][0]:g}, a likely no-data value. Those "
                    "cells stay empty."
                )
            valid &= ~fill
    return valid


def usable_rows(model: Model, table: Table, strict: list[str], progress: Progress) -> np.ndarray:
    has_data = _has_data(model, table, strict, progress)
    return np.flatnonzero(model.queries.predictable(table) & has_data)


def compute(
    model: Model, product: Product, group: int, table: Table, strict: list[str], progress: Progress
) -> Columns:
    """A row that cannot be predicted gets NaN."""
    rows = usable_rows(model, table, strict, progress)
    if not len(rows):
        # One made-up place tells the columns' names.
        extras = {
            role: np.array(model.encoding.extras[role][:1])
            for role in table.extras
            if role in model.encoding.extras
        }
        names = product(model.query(Table(model.coords[:1], {}, extras)))
        return {name: np.full(len(table), np.nan) for name in names}
    query, columns = model.query(table.take(rows), progress), {}
    if query.distance.min() > FADED * model.reach:
        progress.note(
            "Some places are far from every sample, in space or time, so their predictions say "
            "little."
        )
    batches = groups(query.points, group)
    answers = side_by_side(lambda some: product(query[some]), batches)
    for number, (some, answer) in enumerate(zip(batches, answers, strict=True), 1):
        for name, values in answer.items():
            if name not in columns:
                columns[name] = np.full(
                    len(table), np.nan, dtype=np.result_type(values, np.float32)
                )
            columns[name][rows[some]] = values
        progress.done(number / len(batches))
    return columns
