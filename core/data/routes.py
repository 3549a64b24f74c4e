"""Distance along lines, such as rivers or roads.

Shortest-path distance in a kernel can give negative variances. So the network is embedded, by
landmark multidimensional scaling, in a Euclidean space where every kernel stays valid.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from .. import limits
from ..codec import stored
from ..errors import InputError

DIMENSIONS = 12
LANDMARKS = 96
NODES = 20_000  # lines are cut into about this many pieces


def _graph(lines: list[np.ndarray]) -> tuple[np.ndarray, sparse.csr_array]:
    """Nodes along the lines. Lines join at shared vertices, and where one ends on another."""
    along = [np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()] for line in lines]
    step = sum(lengths[-1] for lengths in along) / NODES
    if step == 0:
        raise InputError("The lines to measure distance along have no length.")
    pieces = []
    for line, lengths in zip(lines, along, strict=True):
        stops = np.union1d(lengths, np.arange(0, lengths[-1], step))
        pieces.append(np.column_stack([np.interp(stops, lengths, axis) for axis in line.T]))
    nodes, counts = np.vstack(pieces), np.array([len(piece) for piece in pieces])
    last, tree = counts.cumsum() - 1, KDTree(nodes)
    inner = np.setdiff1d(np.arange(len(nodes)), last)
    ends = np.r_[last, last - counts + 1]
    touching = KDTree(nodes[ends]).sparse_distance_matrix(tree, step * 0.6, output_type="ndarray")
    pairs = np.vstack(
        [
            np.column_stack([inner, inner + 1]),
            np.column_stack([ends[touching["i"]], touching["j"]]),
            tree.query_pairs(step * 1e-4, output_type="ndarray"),
        ]
    )
    start, end = np.unique(pairs, axis=0).T
    length = np.linalg.norm(nodes[start] - nodes[end], axis=1) + step * 1e-9
    return nodes, sparse.csr_array((length, (start, end)), shape=(len(nodes),) * 2)


@stored("routes", "nodes embedding")
@dataclass(frozen=True)
class Routes:
    nodes: np.ndarray
    embedding: np.ndarray

    @classmethod
    def learn(cls, lines: list[np.ndarray]) -> Routes:
        vertices = sum(map(len, lines))
        limits.check(vertices, limits.NETWORK_VERTICES, "line vertices", "Simplify the lines.")
        nodes, graph = _graph(lines)
        # Parts that do not connect count as further apart than any straight line.
        detour = 2 * np.linalg.norm(np.ptp(nodes, axis=0))
        landmarks, paths, nearest = [], [], np.full(len(nodes), np.inf)
        for _ in range(LANDMARKS):
            landmarks.append(int(nearest.argmax()))
            path = csgraph.dijkstra(graph, directed=False, indices=landmarks[-1])
            straight = np.linalg.norm(nodes - nodes[landmarks[-1]], axis=1)
            paths.append(np.where(np.isfinite(path), path, straight + detour))
            nearest = np.minimum(nearest, paths[-1])
        squared = np.square(paths)
        between = squared[:, landmarks]
        centring = np.eye(LANDMARKS) - 1 / LANDMARKS
        values, vectors = np.linalg.eigh(-centring @ between @ centring / 2)
        kept = np.flatnonzero(values > 1e-4 * values[-1])[::-1][:DIMENSIONS]
        embedding = (between.mean(1) - squared.T) @ (vectors[:, kept] / np.sqrt(values[kept])) / 2
        return cls(nodes, embedding)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.nodes)

    def embed(self, points: np.ndarray) -> np.ndarray:
        """The nearest node's position, plus the distance off the line as one more dimension."""
        offset, node = self._tree.query(points)
        return np.column_stack([self.embedding[node], offset])
