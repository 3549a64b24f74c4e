"""Values that the other rows make implausible, such as a no-data code or a slipped decimal point.

A value is suspect only if all three hold:

1. It is cut off: at least twice as far from the median as the next value on its side.
2. Its neighbours and covariates miss it by far more than the tail of their other errors allows.
3. Nothing confirms it: no neighbour leans its way, and no covariate singles it out.

Errors are measured on a scale that grows as a log in the tails, so a heavy tail passes as it is.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..numerics.chunks import evenly
from . import columns

CUT = 2
FEW_VALUES, CUT_AMONG_FEW = 8, 50  # so few say nothing of a tail, and 1, 10, 100 may be levels
MOST_SHARE = 0.02  # of the distinct values; more that lie apart are a group of their own
BEYOND_TAIL = 9  # mean excesses: an exponential tail gives that once in thousands of tables
CONFIRMING = 20  # a neighbour with at least this part of the excess confirms it
NEIGHBOURS = 8
JUDGED = 5000  # rows, enough to measure a tail
MOST_COLUMNS = 50  # of covariates, in a rough prediction


def rough_predictions(
    values: np.ndarray, place: np.ndarray, x: np.ndarray, known: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """Of the `asked` rows, from the `known` ones: a regression on the neighbours and covariates.
    Most of the `asked` should be `known`; none is its own neighbour."""
    count = min(NEIGHBOURS + 1, len(known))
    around = known[KDTree(place[known], balanced_tree=False).query(place[asked], count)[1]]
    others = around != asked[:, None]
    nearby = (values[around] * others).sum(1) / others.sum(1)
    x = x[asked, : min(MOST_COLUMNS, len(asked) // 5)]
    design, fitted = np.column_stack([np.ones(len(asked)), nearby, x]), np.isin(asked, known)
    return design @ np.linalg.lstsq(design[fitted], values[asked[fitted]], rcond=1e-6)[0]


def _tamed(values: np.ndarray) -> np.ndarray:
    """Near the middle as they are, and as their log far out."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return 0 * values
    middle = np.median(distinct)
    return np.arcsinh((values - middle) / (4 * np.median(np.abs(distinct - middle))))


def _excess(values: np.ndarray) -> np.ndarray:
    """For a value that is cut off: its distance from the median over that of the furthest value
    that is not, with the sign of its side. Zero for all others."""
    distinct, excess = np.unique(values[~np.isnan(values)]), np.zeros(len(values))
    if len(distinct) < 3:
        return excess
    middle, most = np.median(distinct), max(3, int(MOST_SHARE * len(distinct)))
    for side in (1, -1):
        far, ratio = np.sort(side * (distinct - middle))[::-1], CUT
        if len(distinct) < FEW_VALUES:
            far, ratio = np.maximum(far, np.diff(distinct).min()), CUT_AMONG_FEW
        far = far[far > 0][: most + 1]
        if len(cuts := np.flatnonzero(far[:-1] > ratio * far[1:])):
            ratios = side * (values - middle) / far[cuts[-1] + 1]
            excess[ratios > ratio] = side * ratios[ratios > ratio]
    # Zero often means "none", which is no mistake however far out it lies.
    return np.where(values == 0, 0, excess)


class Screen:
    """The columns of one table, the target's among them. Text columns can only confirm."""

    def __init__(
        self, numbers: dict[str, np.ndarray], classes: list[np.ndarray], place: np.ndarray
    ) -> None:
        self.numbers, self.classes, self.place = numbers, classes, place
        self.excess = {name: _excess(values) for name, values in numbers.items()}

    def suspects(self, name: str, explained_by: list[str]) -> np.ndarray:
        values, excess = self.numbers[name], self.excess[name]
        suspect, rows = columns.lone_negative_code(values), np.flatnonzero(excess)
        known = np.flatnonzero((excess == 0) & ~np.isnan(values))
        if not len(rows) or len(known) <= NEIGHBOURS:
            return suspect
        # One verdict for each value, from a few of the rows that hold it.
        holders = [rows[values[rows] == value][:100] for value in np.unique(values[rows])]
        usual, tamed = known[evenly(len(known), JUDGED)], _tamed(values)
        asked = np.concatenate([usual, *holders])
        x = np.zeros((len(values), 0))
        if explained_by:
            x = np.column_stack([_tamed(self.numbers[each]) for each in explained_by])
        x, errors = np.nan_to_num(x).clip(-2, 2), np.zeros(len(values))
        errors[asked] = abs(tamed[asked] - rough_predictions(tamed, self.place, x, known, asked))
        tail = np.sort(errors[usual])[::-1][: max(6, len(usual) // 10)]
        for held in sorted(holders, key=lambda held: np.median(errors[held])):
            # A heavy tail may show only among the very largest errors.
            usual_step = max((each[:-1] - each[-1]).mean() for each in (tail[:6], tail))
            if (error := np.median(errors[held])) <= tail[0] + BEYOND_TAIL * usual_step:
                tail = -np.sort(-np.append(tail, error))
            elif not self._confirmed(name, held):
                suspect |= values == values[held[0]]
        return suspect

    def _confirmed(self, name: str, held: np.ndarray) -> bool:
        """Rows with the very same value confirm nothing: a no-data code repeats itself."""
        values, excess, row = self.numbers[name], self.excess[name], held[0]
        others = np.flatnonzero((values != values[row]) & ~np.isnan(values))
        lean = np.sign(excess[row]) * (values - np.median(values[others]))
        near = others[KDTree(self.place[others], balanced_tree=False).query(self.place[held], 3)[1]]
        strong = max(np.quantile(lean[others], 0.95), lean[row] / CONFIRMING)
        if np.mean(((lean[near] >= strong) & (lean[near] < CONFIRMING * lean[row])).any(1)) >= 0.5:
            return True
        for other, column in self.numbers.items():
            sizes = np.abs([excess[row], self.excess[other][row]])
            if column[row] != values[row] and sizes.min() > 0 and sizes.max() < CONFIRMING:
                return True  # as a mansion's size confirms its price
        groups = (each == each[row] for each in (*self.classes, *self.numbers.values()))
        return any(
            group.any()
            and np.mean(excess[group] != 0) >= 0.5
            and np.ptp(values[group & (excess != 0)]) > 0
            and np.abs(excess[group]).max() < CONFIRMING**2
            for group in groups
        )
