"""Stage 1: which rows can be trained on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import limits
from ..data import columns
from ..data.encoding import numeric_extras
from ..data.strays import strays
from ..data.table import Context, Table
from ..errors import InputError
from ..progress import Progress
from ..settings import Settings
from ..targets import target_class


@dataclass(frozen=True)
class Survey:
    rows: np.ndarray  # the usable rows' positions in the table that was given
    table: Table  # of those rows
    observed: np.ndarray  # their target, as numbers

    @property
    def ids(self) -> np.ndarray:
        return self.rows if self.table.ids is None else self.table.ids

    @property
    def exposure(self) -> np.ndarray:
        return self.table.extras.get("exposure", np.ones(len(self.rows)))

    @property
    def y(self) -> np.ndarray:
        """What the members learn: the target for each unit of exposure."""
        return self.observed / self.exposure


def usable_rows(
    table: Table, target: np.ndarray, context: Context, settings: Settings, progress: Progress
) -> Survey:
    name, kind = context.target, target_class(settings.distribution)
    limits.check(len(table), limits.ROWS, "rows", "Train on a sample of them.")
    _check_roles(table, context, settings)
    y, table = kind.read(name, target, table), numeric_extras(table, context.extra_names)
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
    kind.check(name, y)
    survey = Survey(rows, table.take(rows), y)
    if np.ptp(survey.y) == 0:
        raise InputError(f"'{name}' is in proportion to the exposure, so its rate is constant.")
    return survey


def _check_roles(table: Table, context: Context, settings: Settings) -> None:
    if context.target in table.columns:
        raise InputError(
            f"The target '{context.target}' is also among the covariates. Leave it out."
        )
    if settings.lstm and settings.lstm_order == "field" and "order" not in table.extras:
        raise InputError("The LSTM is set to scan by a field, but no order field is given.")
