"""Kernel-weighted sums over the samples, at a cost that does not grow with the bandwidth.

In a small table they are exact. In a large one, the samples under a wide kernel are gathered into
cells that are small beside it, and each cell takes the weight at its centre.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..numerics.chunks import evenly
from ..numerics.neighbours import rank_within, sites_of
from .bandwidths import KERNELS, widened

EXACT_ROWS = 700  # up to here dense matrices, and the whole hat matrix, take about a second
CELLS = 48  # at least, within one bandwidth of a bisquare; the sums are then right to about 1%
FAINT = 1e-3  # a smaller weight is dropped
RUNG = 1.05  # a large table's bandwidths go up in this ratio, so that their matrices are reused
SCORED = 4000  # rows, enough to find one term's bandwidth
KEPT = 96  # matrices; a search meets about as many bandwidths
Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Cells:
    summing: sparse.csr_array  # (cells, samples)
    tree: KDTree  # of their centres

    @classmethod
    def of(cls, place: np.ndarray, cell: np.ndarray) -> Cells:
        summing = sparse.csr_array((np.ones(len(cell)), (cell, np.arange(len(cell)))))
        centres = summing @ place / summing.sum(1)[:, None]
        return cls(summing, KDTree(centres, balanced_tree=False))


def _halved(place: np.ndarray, times: int) -> np.ndarray:
    """Cells of equal counts: each is cut in two across its longest side."""
    cell = np.zeros(len(place), dtype=np.int64)
    for _ in range(times):
        count = np.bincount(cell)
        means = np.column_stack([np.bincount(cell, each) for each in place.T]) / count[:, None]
        spreads = [np.bincount(cell, each**2) for each in (place - means[cell]).T]
        order = np.argsort(place[np.arange(len(place)), np.argmax(spreads, 0)[cell]], kind="stable")
        cell[order] = 2 * cell[order] + (rank_within(cell[order]) >= count[cell[order]] / 2)
    return cell


class Smoothers:
    def __init__(self, place: np.ndarray, kernel: str, adaptive: bool) -> None:
        self.place, self.adaptive, self.exact = place, adaptive, len(place) <= EXACT_ROWS
        self.kernel, far = KERNELS[kernel]
        tried = np.linspace(0, far, 101)
        self.reach = max(1.0, float(tried[self._weigh(tried) > FAINT][-1]))
        self.scored = evenly(len(place), SCORED)
        self._cells = lru_cache(None)(self._cells_at)
        self.tree = self._cells(None).tree
        self._at_scored = lru_cache(KEPT)(lambda width: self._among(width, self.scored))
        self._at_all = lru_cache(KEPT // 8)(lambda width: self._among(width, slice(None)))

    def _weigh(self, relative: np.ndarray) -> np.ndarray:
        return self.kernel(torch.from_numpy(relative)).numpy()

    def rounded(self, bandwidth: float) -> float:
        if self.exact:
            return bandwidth
        rung = float(RUNG ** np.round(np.log(bandwidth) / np.log(RUNG)))
        return float(min(round(rung), len(self.place))) if self.adaptive else rung

    def _cells_at(self, level: int | None) -> Cells:
        if level is None:
            return Cells.of(self.place, np.arange(len(self.place)))
        if self.adaptive:
            return Cells.of(self.place, _halved(self.place, level))
        return Cells.of(self.place, sites_of(np.floor(self.place * 2.0**level)))

    def cells(self, bandwidth: float) -> Cells:
        wanted, rows = CELLS / self.reach**0.5, len(self.place)  # a wider kernel is smoother too
        if self.exact or (self.adaptive and bandwidth < 2 * wanted):
            return self._cells(None)
        across = (wanted / np.pi) ** 0.5 / bandwidth
        finer = wanted * rows / min(bandwidth, rows) if self.adaptive else across
        return self._cells(int(np.ceil(np.log2(finer))))

    def _rank(self, bandwidth: float) -> float:
        """The place, from 0, of the cell at the kernel's edge."""
        count, rows = self.cells(bandwidth).tree.n, len(self.place)
        rank = round(bandwidth) - 1 if count == rows else bandwidth * count / rows - 0.5
        return float(np.clip(rank, 1, count - 1))

    def _edge(self, ordered: np.ndarray, bandwidth: float) -> np.ndarray:
        """The bandwidth as a distance, from each place's distances to the cells, in order."""
        if not self.adaptive:
            return np.full(len(ordered), bandwidth)
        below, share = divmod(self._rank(bandwidth), 1)
        inner, outer = ordered[:, int(below)], ordered[:, int(below) + (share > 0)]
        return widened(inner + share * (outer - inner))

    def _nearest(self, bandwidth: float, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tree = self.cells(bandwidth).tree
        count = min(int(self._rank(bandwidth)) + 2, tree.n) if self.adaptive else 1
        return tree.query(place, np.arange(1, count + 1))

    def widths(self, bandwidth: float, place: np.ndarray) -> np.ndarray:
        return self._edge(self._nearest(bandwidth, place)[0], bandwidth)

    @cached_property
    def _distances(self) -> tuple[np.ndarray, np.ndarray]:
        apart = cdist(self.place, self.place)
        return apart, np.sort(apart, 1)

    def _among(self, bandwidth: float, rows: np.ndarray | slice) -> Matrix:
        if not self.exact:
            return self.matrix(bandwidth, self.place[rows])
        apart, ordered = self._distances
        return self._weigh(apart / self._edge(ordered, bandwidth)[:, None])

    def among(self, bandwidth: float, scored: bool = False) -> Matrix:
        """`matrix` at all the samples, or at the `scored` ones."""
        whole = len(self.scored) == len(self.place)
        return self._at_scored(bandwidth) if scored or whole else self._at_all(bandwidth)

    def matrix(self, bandwidth: float, place: np.ndarray) -> Matrix:
        """(places, cells): the kernel's weights."""
        if self.exact:
            apart = cdist(place, self.place)
            return self._weigh(apart / self._edge(np.sort(apart, 1), bandwidth)[:, None])
        tree, (apart, cell) = self.cells(bandwidth).tree, self._nearest(bandwidth, place)
        width = self._edge(apart, bandwidth)
        if self.reach > 1 or not self.adaptive:
            count = tree.query_ball_point(place, self.reach * width, return_length=True).max()
            apart, cell = tree.query(place, np.arange(1, max(count, 1) + 1))
        relative = apart / width[:, None]
        weight = self._weigh(relative) * (relative <= self.reach)
        starts = np.arange(len(place) + 1) * cell.shape[1]
        matrix = sparse.csr_array((weight.ravel(), cell.ravel(), starts), (len(place), tree.n))
        matrix.eliminate_zeros()
        return matrix
