"""Refuses a covariate that comes in other units than it had in training.

A scenario changes a covariate too, but by no round factor, and not a hundredfold everywhere.
"""

from __future__ import annotations

import numpy as np

from ..data.covariates import Quantity
from ..data.points import array
from ..data.table import Table
from ..errors import UnitsError
from ..numerics.chunks import evenly
from .model import Model

COMPARED = 2000  # places
FEWEST = 10  # distinct values, to judge their spread by
MOST = 0.8  # of the samples; the rest may have been gaps, or have changed since
WHOLESALE = 30  # no scenario moves both the level and the spread by this factor
# Inches, feet, square feet, acres, miles, radians, and the powers of ten.
_FACTORS = np.array([2.54, 25.4, 3.2808, 10.764, 2.471, 1.6093, 57.296, *10.0 ** np.arange(1, 10)])
_TEMPERATURES = {"kelvin": (1, 273.15), "degrees Fahrenheit": (1.8, 32)}


def _agree(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether most are the same, to a hundredth of the spread."""
    spread = np.ptp(np.quantile(np.unique(b), [0.25, 0.75]))
    return bool(np.quantile(np.abs(a - b), MOST) < 0.01 * spread)


def _exactly(new: np.ndarray, old: np.ndarray) -> str:
    """At the samples themselves, a conversion shows as a known straight line."""

    def fits(a: np.ndarray, b: np.ndarray) -> bool:
        # Beside a wide spread any small shift agrees, so it must also explain the difference.
        left, whole = (np.quantile(np.abs(each), MOST) for each in (a - b, new - old))
        return _agree(a, b) and left < 0.05 * whole

    for factor in (*_FACTORS, *1 / _FACTORS):
        if fits(new / factor, old):
            return f"{factor:.4g} times those in training"
    for unit, (slope, offset) in _TEMPERATURES.items():
        if fits((new - offset) / slope, old):
            return f"in {unit}, but were in degrees Celsius in training"
        if fits(new * slope + offset, old):
            return f"in degrees Celsius, but were in {unit} in training"
    return ""


def _roughly(new: np.ndarray, nearest: np.ndarray, old: np.ndarray) -> str:
    def sizes(values: np.ndarray) -> np.ndarray:
        """The level and the spread."""
        low, high = np.quantile(values, [0.1, 0.9])
        return np.array([max(abs(low), abs(high)), high - low])

    level, low, high = np.median(new), old.min(), old.max()
    with np.errstate(divide="ignore", invalid="ignore"):
        # Places of one kind, such as a river's bank, differ from most samples but not from theirs.
        logs = np.log10([sizes(new) / sizes(each) for each in (nearest, old)])
    if len(np.unique(new)) < FEWEST:
        logs = np.zeros((1, 1)) if 2 * low - high <= level <= 2 * high - low else logs[:, :1]
    if np.isfinite(logs).all() and max(logs.min(), -logs.max()) > np.log10(WHOLESALE):
        return f"about {10 ** logs[0, 0].round():g} times those in training"
    return ""


def check_units(model: Model, table: Table) -> None:
    rows = np.flatnonzero(np.isfinite(table.coords).all(1))
    table, coding = table.take(rows[evenly(len(rows), COMPARED)]), model.encoding.coding
    if coding.spectrum:
        coding.spectrum.check_units(table)
    given = [
        each for each in coding.quantities if each.name in table.columns and len(each.knots) > 2
    ]
    if not (given and len(table)):
        return
    distance, nearest = model.sites.query(model.encoding.space.place(table.coords))
    x = array(model.panel.samples.points.x)
    for quantity in given:
        old = x[:, coding.spans[quantity.name].start] * quantity.spread + quantity.centre
        new = quantity.numbers(table.columns[quantity.name])
        known = ~np.isnan(new) & ~_is_code(quantity, new)
        same = known & (distance < 1e-5)
        found = ""
        if len(np.unique(new[same])) >= FEWEST:
            if _agree(new[same], old[nearest[same]]):
                continue
            found = _exactly(new[same], old[nearest[same]])
        if known.any() and (found := found or _roughly(new[known], old[nearest[known]], old)):
            raise UnitsError(f"The values of '{quantity.name}' are {found}.")


def _is_code(quantity: Quantity, values: np.ndarray) -> np.ndarray:
    """Values that are too large to be used, but many and various, are no code for missing data."""
    fill = quantity.is_fill(values)
    return fill & (len(np.unique(values[fill])) < FEWEST)
