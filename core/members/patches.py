"""Overlapping sets of samples, each solved once and shared by all the places around it.

A small table is one patch. In a large one, every sample lies in the core of some patch, and a place
blends its nearest patches with weights that reach zero before a patch is dropped.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ..numerics.neighbours import Search

BLENDED = 4
FAR_LEVELS = (8, 64)  # a patch also takes the nearest of every 8th and every 64th sample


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


class Patches:
    def __init__(self, place: np.ndarray, site: np.ndarray, size: int) -> None:
        self.place, self.site, self.size = place, site, min(size, len(place))
        self.whole = self.size == len(place)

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
        found = [rows[search.nearest(centres, n)[1]] for rows, search, n in self._searches]
        index = np.sort(np.hstack(found), axis=1)
        return index, np.diff(index, axis=1, prepend=-1) != 0

    @cached_property
    def centres(self) -> KDTree:
        _, search, near = self._searches[0]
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
