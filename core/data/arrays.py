"""Python's arrays, data frames and dicts as a `Table`."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .table import Table


def _is_gap(cell: Any) -> bool:
    return cell is None or str(cell) in ("nan", "NaT", "<NA>")


def as_column(values: Any, name: str, rows: int) -> np.ndarray:
    cells = np.asarray(values)
    if cells.ndim == 0:
        cells = np.full(rows, cells)
    if cells.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{name} has the shape {cells.shape}, but there are {rows} coordinates.")
    cells = cells.reshape(rows)
    if cells.dtype.kind == "M":
        return (cells - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    if all(isinstance(cell, Real) or _is_gap(cell) for cell in cells):
        return np.array([np.nan if _is_gap(cell) else cell for cell in cells], dtype=float)
    return np.array(["" if _is_gap(cell) else str(cell) for cell in cells], dtype=object)


def as_table(X: Any, coords: ArrayLike, names: list[str] | None, **extras: Any) -> Table:
    """`names` are for the columns of a bare array."""
    places = np.asarray(coords, dtype=float)
    if places.ndim != 2 or places.shape[1] != 2:
        raise InputError(f"coords must have the shape (rows, 2), not {places.shape}.")
    if unknown := extras.keys() - {"time", "exposure", "order", "error"}:
        raise TypeError(f"Unexpected keyword argument '{unknown.pop()}'.")
    if X is None:
        X = {}
    if not hasattr(X, "items"):
        matrix = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if names is None:
            names = [f"x{column}" for column in range(matrix.shape[1])]
        if len(names) != matrix.shape[1]:
            raise InputError(
                f"X has {matrix.shape[1]} columns, but the model was fitted to {len(names)}."
            )
        X = dict(zip(names, matrix.T, strict=True))
    return Table(
        places,
        {
            str(name): as_column(values, f"The column '{name}'", len(places))
            for name, values in X.items()
        },
        {role: as_column(v, role, len(places)) for role, v in extras.items() if v is not None},
    )
