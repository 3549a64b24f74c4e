"""Values that the other rows make implausible, such as a no-data code or a slipped decimal point.

A value is suspect only if all three hold:

1. It is cut off: at least twice as far from the median as the next value on its side, and more
   among few values. A step of a ladder, such as 1, 10, 100, is not.
2. Its neighbours and covariates miss it by far more than the tail of their other errors allows, or
   it is written as a code is.
3. Nothing confirms it: no neighbour leans its way, and no covariate singles it out.

Errors are measured on a scale that grows as a log in the tails, so a heavy tail passes as it is.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.ndimage import maximum, minimum
from scipy.spatial import KDTree

from ..numerics.chunks import evenly
from ..numerics.neighbours import Search, rank_within
from . import columns

CUT, CUT_DOUBT = 2, 30  # the doubt is shared among the distinct values: 3 times among 30 of them
FEW_VALUES, CUT_AMONG_FEW = 8, 50  # so few say nothing of a tail
ALIKE = 0.05  # of their size; a coarse raster's few values can lie closer by chance
LADDER = 1.5  # times the usual step in logs; dilutions and cover classes rise by less
REPEATED_CUT = 10  # so far out, a measurement does not come twice to the last digit
MOST_SHARE = 0.02  # of the distinct values; more that lie apart are a group of their own
BEYOND_TAIL = 9  # mean excesses: an exponential tail gives that once in thousands of tables
CONFIRMING = 20  # a neighbour with at least this part of the excess confirms it
NEIGHBOURS = 8
JUDGED = 5000  # rows, enough to measure a tail
MOST_HOLDERS = 100  # rows, enough for a verdict on the value that they share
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


def _on_ladder(rising: np.ndarray, above: int) -> bool:
    """Whether a value, with so many `above` it, is a usual multiple of the one before."""
    rising = rising[: len(rising) - above]
    steps = np.abs(np.diff(np.log(np.abs(rising[np.sign(rising) * rising[-1] > 0]))))
    return len(steps) > 1 and steps[-1] < LADDER * np.median(steps[:-1])


def _excess(values: np.ndarray) -> np.ndarray:
    """For a value that is cut off: its distance from the median over that of the furthest value
    that is not, with the sign of its side. Zero for all others."""
    distinct, excess = np.unique(values[~np.isnan(values)]), np.zeros(len(values))
    if len(distinct) < 3:
        return excess
    middle, most = np.median(distinct), max(3, int(MOST_SHARE * len(distinct)))
    # A value that happens to lie beside the median is no measure for the next one.
    least, ratio = np.median(np.abs(distinct - middle)), CUT + CUT_DOUBT / len(distinct)
    if len(distinct) < FEW_VALUES:
        least, ratio = max(np.diff(distinct).min(), ALIKE * abs(middle)), CUT_AMONG_FEW
    for side in (1, -1):
        far = np.maximum(np.sort(side * (distinct - middle))[::-1][: most + 1], least)
        cuts = np.flatnonzero(far[:-1] > ratio * far[1:]).tolist()
        if cuts := [cut for cut in cuts if not _on_ladder(np.sort(side * distinct), cut)]:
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
        rows = rows[np.argsort(values[rows], kind="stable")]
        rows = rows[rank_within(values[rows]) < MOST_HOLDERS]
        holders = np.split(rows, np.flatnonzero(np.diff(values[rows])) + 1)
        usual, tamed = known[evenly(len(known), JUDGED)], _tamed(values)
        asked = np.concatenate([usual, rows])
        x = np.zeros((len(values), 0))
        if explained_by:
            x = np.column_stack([_tamed(self.numbers[each]) for each in explained_by])
        x, errors = np.nan_to_num(x).clip(-2, 2), np.zeros(len(values))
        errors[asked] = abs(tamed[asked] - rough_predictions(tamed, self.place, x, known, asked))
        tail = np.sort(errors[usual])[::-1][: max(6, len(usual) // 10)]
        missed = []
        for held in sorted(holders, key=lambda held: np.median(errors[held])):
            # A heavy tail may show only among the very largest errors.
            usual_step = max((each[:-1] - each[-1]).mean() for each in (tail[:6], tail))
            error = np.median(errors[held])
            repeats = abs(excess[held[0]]) > REPEATED_CUT and np.ptp(self.place[held], axis=0).any()
            is_code = repeats or columns.is_customary(values[held[0]])
            if is_code or error > tail[0] + BEYOND_TAIL * usual_step:
                missed.append(held)
            else:
                tail = -np.sort(-np.append(tail, error))
        if not missed:
            return suspect
        confirmed = np.zeros(len(values), dtype=bool)
        confirmed[rows] = self._neighbours_confirm(values, known, rows)
        confirmed[rows] |= self._columns_confirm(name, rows)
        wild = [values[held[0]] for held in missed if confirmed[held].mean() < 0.5]
        return suspect | np.isin(values, wild)

    def _neighbours_confirm(
        self, values: np.ndarray, known: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Rows with the very same value confirm nothing: a no-data code repeats itself."""
        both, same = np.concatenate([rows, known]), np.unique(values[rows], return_inverse=True)[1]
        search = Search(self.place[both], np.r_[same, len(rows) + np.arange(len(known))])
        near = both[search.nearest(self.place[rows], 3, same)[1]]
        low, middle, high = np.quantile(values[known], [0.05, 0.5, 0.95])
        own = values[rows, None] - middle
        lean, usual = (
            np.sign(own) * (values[near] - middle),
            np.where(own > 0, high - middle, middle - low),
        )
        strong = np.maximum(usual, abs(own) / CONFIRMING)
        return ((lean >= strong) & (lean < CONFIRMING * abs(own))).any(1)

    def _columns_confirm(self, name: str, rows: np.ndarray) -> np.ndarray:
        values, size = self.numbers[name], np.abs(self.excess[name])
        confirmed, cut = np.zeros(len(rows), dtype=bool), np.flatnonzero(size)
        for other, column in self.numbers.items():
            # As a mansion's size confirms its price.
            sizes = np.abs([size[rows], self.excess[other][rows]])
            both = (sizes.min(0) > 0) & (sizes.max(0) < CONFIRMING)
            confirmed |= both & (column[rows] != values[rows])
        if np.ptp(values[rows]) == 0:
            return confirmed
        # Or a class, such as a factory's yard, of which most rows lie far out by various amounts.
        for group, count in self._groups:
            chosen = np.unique(group[rows])
            least, most, largest = (
                extreme(each[cut], group[cut], chosen)
                for extreme, each in ((minimum, values), (maximum, values), (maximum, size))
            )
            mostly = np.bincount(group[cut])[chosen] >= count[chosen] / 2
            singled = chosen[mostly & (most > least) & (largest < CONFIRMING**2)]
            confirmed |= np.isin(group[rows], singled)
        return confirmed

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, ...]]:
        """For each column: a number for each row's value, and how many rows hold each."""
        return [
            np.unique(each, return_inverse=True, return_counts=True, equal_nan=False)[1:]
            for each in (*self.classes, *self.numbers.values())
        ]
