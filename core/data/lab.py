"""Lab data: values known only to lie beyond a limit, and each reading's own error."""

from __future__ import annotations

import re

import numpy as np

from ..errors import InputError
from ..progress import Progress
from . import columns

BELOW, ABOVE = -1, 1
FEWEST_MEASURED = 8  # with fewer, the limits would decide the scale and the range
_SIGN = re.compile(r"\s*([<≤＜]|[>≥＞])=?\s*(?=[-+−.,\d])")


def without_signs(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells with `<0.4` as `0.4`, and on which side of its number each value lies.
    Classes such as `<5`, `5-10` and `>10` stay as they are."""
    side = np.zeros(len(cells), dtype=np.int8)
    if not columns.is_text(cells):
        return cells, side
    bare = cells.copy()
    for row, sign in enumerate(map(_SIGN.match, cells)):
        if sign:
            bare[row], side[row] = sign.string[sign.end() :], BELOW if sign[1] in "<≤＜" else ABOVE
    return (bare, side) if side.any() and columns.holds_numbers(bare) else (cells, 0 * side)


def check_censored(name: str, side: np.ndarray, progress: Progress) -> None:
    measured = int((side == 0).sum())
    if measured < FEWEST_MEASURED:
        raise InputError(
            f"'{name}' has {measured or 'no'} measured values; the rest are censored, as in <0.4. "
            f"Training needs {FEWEST_MEASURED}. To map which side of a limit a place lies on, set "
            "the distribution to Classes."
        )
    progress.note(
        f"{len(side) - measured:,} values of '{name}' are known only to lie beyond a limit. They "
        "are inferred from their limits, neighbours and covariates. Scores and residuals use one "
        "plausible value for each."
    )


def checked_errors(name: str, errors: np.ndarray, progress: Progress) -> np.ndarray:
    if (errors < 0).any():
        raise InputError(
            f"The error field '{name}' holds {errors[errors < 0][0]:g}. It is a standard "
            "deviation, and cannot be negative."
        )
    if empty := int(np.isnan(errors).sum()):
        progress.note(f"'{name}' is empty in {empty:,} rows. Those readings count as exact.")
    return np.nan_to_num(errors)
