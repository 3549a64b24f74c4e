"""Nearest-sample searches whose weights fall to zero at the edge of the set, so maps have no
seams."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .chunks import evenly, pieces_needed

AS_ONE = 0.01  # of the way to the fourth nearest site: rows so close are as good as repeats
FEWEST_MERGED = 12  # sites; fewer far-flung groups are regions, with a pattern inside each


def rank_within(group: np.ndarray) -> np.ndarray:
    """0 for a group's first row, 1 for its second, and so on."""
    order = np.argsort(group, kind="stable")
    rank = np.empty(len(group), dtype=np.int64)
    rank[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return rank


def sites_of(positions: np.ndarray) -> np.ndarray:
    """A number for each distinct position, in order of first appearance."""
    order = np.lexsort(positions.T)
    starts = np.r_[True, (np.diff(positions[order], axis=0) != 0).any(1)]
    site = np.empty(len(positions), dtype=np.int64)
    site[order] = np.argsort(np.argsort(order[starts]))[starts.cumsum() - 1]
    return site


def sites_near(positions: np.ndarray, wider: float = 1) -> np.ndarray:
    """Like `sites_of`, but a field duplicate or a wandering GPS fix shares its site."""
    size = float(positions.std(0).max())
    for _ in range(30):
        cell = sites_of(np.floor(positions / size + 0.5))
        first = positions[np.unique(cell, return_index=True)[1]]
        if len(first) < FEWEST_MERGED:
            size /= 4
            continue
        tree = KDTree(first, balanced_tree=False)
        allowed = AS_ONE * np.median(tree.query(first[evenly(len(first), 2000)], [5])[0])
        if size <= allowed:
            pairs = tree.query_pairs(1.5 * size * wider, output_type="ndarray")
            graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(first),) * 2)
            return sites_of(connected_components(graph, directed=False)[1][cell, None])
        size = 0.9 * allowed
    return sites_of(positions)


class Search:
    """Finds samples near a position, leaving out those at the asking row's own site."""

    def __init__(self, positions: np.ndarray, site: np.ndarray, per_position: int = 0) -> None:
        """`per_position` stops a stack of rows at one spot from filling a whole neighbourhood."""
        self.rows = np.arange(len(positions))
        if per_position and len(np.unique(site)) < len(site):
            self.rows = np.flatnonzero(rank_within(sites_of(positions)) < per_position)
        self.site = site[self.rows]
        self.tree = KDTree(positions[self.rows], balanced_tree=False)
        self.most = len(self.rows) - int(np.bincount(self.site).max())

    def nearest(
        self, positions: np.ndarray, count: int, site: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows, nearest first; fewer than `count` if there are not that many."""
        count = max(1, min(count, self.most))
        if site is None or (site < 0).all():
            distance, index = self.tree.query(positions, np.arange(1, count + 1))
            return distance, self.rows[index]
        distance, index = np.empty((len(site), count)), np.empty((len(site), count), dtype=np.int64)
        waiting, spare = np.arange(len(site)), 1
        while len(waiting):
            asked = min(count + spare, len(self.rows))
            far, found = self.tree.query(positions[waiting], np.arange(1, asked + 1))
            own = self.site[found] == site[waiting, None]
            keep = np.argsort(own, axis=1, kind="stable")[:, :count]
            distance[waiting] = np.take_along_axis(far, keep, 1)
            index[waiting] = np.take_along_axis(found, keep, 1)
            waiting = waiting[(own.sum(1) > spare) & (asked < len(self.rows))]
            spare *= 4
        return distance, self.rows[index]

    def tapered(
        self, positions: np.ndarray, count: int, site: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, their taper, and the radius at which it reaches zero."""
        distance, index = self.nearest(positions, max(count, 1) + 1, site)
        radius = distance[:, -1:] + 1e-12
        kept = slice(0, max(1, distance.shape[1] - 1))
        return index[:, kept], (1 - (distance[:, kept] / radius) ** 4) ** 2, radius


def adjacent_order(positions: np.ndarray) -> np.ndarray:
    """The rows in an order that keeps neighbours together."""
    return KDTree(positions, leafsize=4, balanced_tree=False).indices


def compact_groups(positions: np.ndarray, size: int) -> list[np.ndarray]:
    """Groups of at most `size` rows that lie close together."""
    if len(positions) <= size:
        return [np.arange(len(positions))]
    return np.array_split(adjacent_order(positions), pieces_needed(len(positions), size))
