"""Overlapping sets of samples, each solved once and shared by all the places around it.

A small table is one patch. In a large one, every sample lies in the core of some patch, and a place
blends its nearest patches with weights that reach zero before a patch is dropped.

Besides the samples near its centre, a patch holds far ones. For the effects of covariates they are
taken at random. For space alone they are graded: ever sparser further out, so that a patch in a gap
sees all its sides, and the kernel is learned at every distance.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ..numerics.chunks import evenly
from ..numerics.neighbours import Search, sites_of

BLENDED = 4
FAR_LEVELS = (8, 64)  # a patch also takes the nearest of every 8th and every 64th sample
# A graded sample counts from as far off as its grade's spacing to this power. With 1, every grade
# would fill as much of a patch; with 0, only the nearest samples would.
GRADING = 0.6


def _in_gaps(centres: np.ndarray, radius: float, rng: np.random.Generator) -> np.ndarray:
    """More centres inside the gaps, so that a patch there sees all sides; fewer as the gap
    widens."""
    tried = rng.uniform(
        centres.min(0), centres.max(0), (min(8 * len(centres), 50_000), centres.shape[1])
    )
    depth = KDTree(centres).query(tried)[0] / radius
    tried, level = tried[depth > 1.2], np.log2(depth[depth > 1.2] / 1.2).astype(int)[:, None]
    cell = np.hstack([level, tried // (1.2 * radius * 2.0**level)])
    return tried[np.unique(cell, axis=0, return_index=True)[1]]


def _grades(place: np.ndarray) -> list[np.ndarray]:
    """The rows in sets, from coarse to fine. Each fills the empty cells of a grid twice as fine."""
    corner, size = place.min(0), float(np.ptp(place, axis=0).max())
    taken, grades = np.zeros(len(place), dtype=bool), list[np.ndarray]()
    while not taken.all():
        size /= 2
        position = (place - corner) / size
        cell = sites_of(floor := np.floor(position))
        # Once the cells are finer than the samples lie, all that are left make the last set.
        if cell.max() + 1 > 0.6 * len(place) or len(grades) > 30:
            return [*grades, np.flatnonzero(~taken)]
        off_centre = np.where(taken, -1, np.square(position - floor - 0.5).sum(1))
        least = np.full(cell.max() + 1, np.inf)
        np.minimum.at(least, cell, off_centre)
        central = np.flatnonzero((off_centre == least[cell]) & ~taken)
        grades.append(central[np.unique(cell[central], return_index=True)[1]])
        taken[grades[-1]] = True
    return grades


class Patches:
    def __init__(self, place: np.ndarray, site: np.ndarray, size: int, graded: bool) -> None:
        self.place, self.site, self.size, self.graded = place, site, min(size, len(place)), graded
        self.whole = self.size == len(place)

    @cached_property
    def _graded(self) -> list[tuple[np.ndarray, KDTree, float]]:
        grades = enumerate(_grades(self.place))
        return [
            (rows, KDTree(self.place[rows]), 2 ** (GRADING * n)) for n, rows in grades if len(rows)
        ]

    def thinned(self, centres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Graded patches, each without its finest grades: a survey at one of many spacings."""
        fewest = np.searchsorted(np.cumsum([len(rows) for rows, *_ in self._graded]), 2 * self.size)
        most = len(self._graded)
        return self._graded_around(
            centres, rng.integers(min(int(fewest) + 1, most), most + 1, len(centres))
        )

    def _graded_around(
        self, centres: np.ndarray, grades: np.ndarray | float = np.inf
    ) -> np.ndarray:
        costs, found = [], []
        for grade, (rows, tree, dearness) in enumerate(self._graded):
            distance, index = tree.query(centres, np.arange(min(len(rows), self.size)) + 1)
            costs.append(np.where(np.reshape(grade < grades, (-1, 1)), dearness * distance, np.inf))
            found.append(rows[index])
        cheapest = np.argpartition(np.hstack(costs), self.size - 1)[:, : self.size]
        return np.take_along_axis(np.hstack(found), cheapest, 1)

    @cached_property
    def _searches(self) -> list[tuple[np.ndarray, Search, int]]:
        shuffled = np.random.default_rng(0).permutation(len(self.place))
        far = self.size // 7
        thinned = [shuffled[: max(len(shuffled) // level, 2 * far)] for level in FAR_LEVELS]
        levels = [(np.arange(len(self.place)), self.size - far * len(thinned))]
        levels += [(rows, far) for rows in thinned]
        return [(rows, Search(self.place[rows], self.site[rows]), n) for rows, n in levels]

    def around(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a patch at each centre, and which of them count: a repeat does not."""
        if self.whole:
            index = np.tile(np.arange(self.size), (len(centres), 1))
            return index, np.ones(index.shape, dtype=bool)
        if self.graded:
            return self._graded_around(centres), np.ones((len(centres), self.size), dtype=bool)
        found = [rows[search.nearest(centres, n)[1]] for rows, search, n in self._searches]
        index = np.sort(np.hstack(found), axis=1)
        return index, np.diff(index, axis=1, prepend=-1) != 0

    @cached_property
    def centres(self) -> KDTree:
        near = self.size // 2 if self.graded else self._searches[0][2]
        search = Search(self.place, self.site) if self.graded else self._searches[0][1]
        core, rng = max(int(near * 0.4), 1), np.random.default_rng(0)
        uncovered, chosen = np.ones(len(self.place), dtype=bool), []
        while len(waiting := np.flatnonzero(uncovered)):
            picked = rng.choice(waiting, -(-len(waiting) // (2 * core)), replace=False)
            uncovered[picked] = False
            uncovered[search.nearest(self.place[picked], core)[1]] = False
            chosen.append(picked)
        among = self.place[np.concatenate(chosen)]
        radius = float(np.median(search.nearest(among[:1000], core)[0][:, -1])) + 1e-9
        return KDTree(np.vstack([among, _in_gaps(among, radius, rng)]))

    def blend(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each place, the numbers of its patches and their weights."""
        count = min(BLENDED + 1, self.centres.n)
        distance, patch = self.centres.query(place, np.arange(1, count + 1))
        kept = slice(0, max(count - 1, 1))
        weight = (distance[:, -1:] - distance[:, kept]) ** 2 + 1e-30
        return patch[:, kept], weight / weight.sum(1, keepdims=True)


def all_round(place: np.ndarray, site: np.ndarray) -> float:
    """1 if the steps to the nearest other sites go in all directions, and 0 if along one line."""
    place = place[np.unique(site, return_index=True)[1]]
    rows = evenly(len(place), 500)
    nearest = KDTree(place, balanced_tree=False).query(place[rows], min(5, len(place)))[1][:, 1:]
    steps = (place[nearest] - place[rows, None]).reshape(-1, place.shape[1])
    variances = np.linalg.eigvalsh(steps.T @ (steps / np.square(steps).sum(1, keepdims=True)))
    return float(variances[-2] / variances[-1])
