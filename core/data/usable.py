"""Which rows can be trained on."""

from __future__ import annotations

import numpy as np

from .. import limits
from ..errors import InputError
from ..progress import Progress
from ..settings import Settings
from . import columns
from .encoding import numeric_extras
from .strays import strays
from .table import Context, Table


def usable_rows(
    table: Table, target: np.ndarray, context: Context, settings: Settings, progress: Progress
) -> tuple[np.ndarray, Table, np.ndarray]:
    """The usable rows' positions, the table cut down to them, and their target as numbers."""
    name = context.target
    limits.check(len(table), limits.ROWS, "rows", "Train on a sample of them.")
    _check_roles(table, context, settings)
    if not columns.holds_numbers(target):
        raise InputError(f"The target '{name}' holds text. Choose a field of numbers.")
    y, table = columns.as_numbers(name, target), numeric_extras(table, context.extra_names)
    if (fill := columns.likely_fill(y)).any():
        progress.note(f"'{name}' holds {y[fill][0]:g}, a likely no-data value. It counts as empty.")
    causes = {
        "no geometry": ~np.isfinite(table.coords).all(1),
        "lying far from all the others, as a failed geocode does": strays(
            table.coords, context.geographic
        ),
        f"an empty or infinite '{name}'": np.isnan(y) | fill,
    }
    for role, values in table.extras.items():
        field = context.extra_names.get(role, role)
        if role == "exposure":
            causes[f"an empty, zero or negative '{field}'"] = ~(values > 0)
        else:
            causes[f"an empty '{field}'"] = np.isnan(values)
    usable, reasons = np.ones(len(y), dtype=bool), []
    for cause, affected in causes.items():
        if count := int((affected & usable).sum()):
            reasons.append(
                f"{count:,} {'row is' if count == 1 else 'rows are'} left out for {cause}."
            )
            progress.note(reasons[-1])
        usable &= ~affected
    rows = np.flatnonzero(usable)
    if len(rows) < limits.FEWEST_ROWS:
        raise InputError(
            f"Only {len(rows)} rows are usable, and training needs {limits.FEWEST_ROWS}. "
            f"{' '.join(reasons)}".strip()
        )
    y = y[rows]
    if np.ptp(y) <= 1e-13 * np.abs(y).max():
        raise InputError(
            f"The target '{name}' is constant ({y[0]:g}), so there is nothing to learn."
        )
    if settings.distribution == "counts" and (odd := (y < 0) | (y % 1 != 0)).any():
        raise InputError(f"Counts are whole numbers from 0 up, but '{name}' holds {y[odd][0]:g}.")
    return rows, table.take(rows), y


def _check_roles(table: Table, context: Context, settings: Settings) -> None:
    if context.target in table.columns:
        raise InputError(
            f"The target '{context.target}' is also among the covariates. Leave it out."
        )
    if "exposure" in table.extras and settings.distribution != "counts":
        raise InputError("An exposure goes with counts: set the distribution to Counts.")
    if settings.lstm and settings.lstm_order == "field" and "order" not in table.extras:
        raise InputError("The LSTM is set to scan by a field, but no order field is given.")
