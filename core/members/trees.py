"""Boosted trees for the trend, which find the thresholds that smooth kernels blur.

They differ from a library's in three ways that maps need. They never see coordinates, so they draw
no boxes. Their splits are short ramps, so they draw no contour steps. And they fit what is left
after the neighbours' residuals have had their say, so they do not mistake a spatial pattern for an
effect. Every node on one level of a tree asks the same question, which makes prediction fast.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Points, array
from ..numerics.chunks import chunks
from ..numerics.neighbours import Search

DEPTH, BINS = 4, 48
RATE, PENALTY = 0.15, 5.0
MOST_COLUMNS = 16  # that one tree chooses from
_LOW, _HIGH = -2.4, 2.4  # the bins are even in normal scores


def position_of(points: Points) -> Tensor:
    return (points.ranks - _LOW) * (BINS / (_HIGH - _LOW))


@stored("trees", "columns edges leaves")
@dataclass(frozen=True)
class Trees:
    columns: np.ndarray  # (trees, DEPTH)
    edges: np.ndarray  # (trees, DEPTH), in bins
    leaves: np.ndarray  # (trees, 2 ** DEPTH)

    def __call__(self, points: Points) -> Tensor:
        position = position_of(points).T.contiguous()
        columns, edges, leaves = map(points.tensor, (self.columns, self.edges, self.leaves))
        parts = []
        for rows in chunks(len(points), 4096 if position.is_cuda else 256):
            value = leaves.T[:, :, None]
            for level in range(DEPTH):
                right = (position[columns[:, level], rows] - edges[:, level, None] + 0.5).clamp_(
                    0, 1
                )
                if_left, if_right = value.chunk(2)
                value = torch.lerp(if_left, if_right, right)
            parts.append(value[0].double().sum(0))
        return torch.cat(parts)


class Booster:
    """Grows trees on `residual[:count]`; any rows after those are held out."""

    def __init__(self, points: Points, residual: Tensor, count: int) -> None:
        self.count, self.residual = count, array(residual).copy()
        self.bins = array(position_of(points)).clip(0, BINS - 1).astype(np.int64).T.copy()
        place, site = array(points.place), array(points.site)
        self.neighbours = Search(place[:count], site[:count], 2).nearest(place, 8, site)[1].T.copy()
        self.weight = 1 / array(points.noise) / np.mean(1 / array(points.noise))
        self.grown: list[tuple[list[int], list[int], np.ndarray]] = []
        self._nearby_weight = self.weight[self.neighbours].mean(0)
        self.left = self._unexplained()

    def _unexplained(self) -> np.ndarray:
        """The residuals, less what the neighbours' residuals predict of them."""
        nearby = (self.weight * self.residual)[self.neighbours].mean(0) / self._nearby_weight
        known = slice(self.count)
        slope = nearby[known] @ self.residual[known] / (nearby[known] @ nearby[known] + 1e-12)
        return self.residual - np.clip(slope, 0, 1) * nearby

    def held_out_error(self) -> float:
        return float((self.weight * self.left**2)[self.count :].sum())

    def grow(self, rng: np.random.Generator) -> None:
        offered = rng.permutation(len(self.bins))[: max(MOST_COLUMNS, len(self.bins) // 3)]
        rows = rng.permutation(self.count)[: min(int(0.7 * self.count), 6000)]
        cell = self.bins[offered][:, rows] + BINS * np.arange(len(offered))[:, None]
        weighted, size = (self.weight * self.left, self.weight), BINS * len(offered)
        tiled = [np.tile(each[rows], len(offered)) for each in weighted]
        leaf, columns, edges = np.zeros(self.bins.shape[1], dtype=np.int64), [], []
        for level in range(DEPTH):
            slot = (cell + size * leaf[rows]).ravel()
            sums, counts = (
                np.bincount(slot, weights, size << level).reshape(-1, len(offered), BINS).cumsum(-1)
                for weights in tiled
            )
            gain = sums**2 / (counts + PENALTY) + (sums[..., -1:] - sums) ** 2 / (
                counts[..., -1:] - counts + PENALTY
            )
            column, last_left = divmod(int(gain.sum(0).argmax()), BINS)
            columns.append(offered[column])
            edges.append(last_left + 1)
            leaf = 2 * leaf + (self.bins[columns[-1]] > last_left)
        known = slice(self.count)
        sums, counts = (np.bincount(leaf[known], each[known], 2**DEPTH) for each in weighted)
        values = RATE * sums / (counts + PENALTY)
        self.grown.append((columns, edges, values))
        self.residual -= values[leaf]
        self.left = self._unexplained()

    def trees(self, count: int) -> Trees:
        columns, edges, leaves = map(np.array, zip(*self.grown[:count], strict=True))
        return Trees(columns, edges.astype(np.float32), leaves.astype(np.float32))
