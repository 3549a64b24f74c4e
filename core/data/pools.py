"""Many readings at one site, joined into a few rows that stand for them all.

A local solve holds a few dozen rows, and one site's readings must not fill it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..numerics.neighbours import rank_within, sites_of
from .points import Points, array


class Pools:
    """At most `most` for each site and time, or with 0 any number. Alike rows go together."""

    def __init__(self, rows: Points, most: int, timed: bool) -> None:
        self.points, self.averaging = rows, None
        spot = array(rows.site)
        if timed:
            spot = sites_of(np.column_stack([spot, array(rows.place[:, -1])]))
        crowd = np.bincount(spot)[spot]
        if not 0 < most < crowd.max():
            return
        order = np.argsort(_most_varied(array(rows.ranks), spot), kind="stable")
        part = np.empty(len(spot), dtype=np.int64)
        part[order] = rank_within(spot[order]) * np.minimum(crowd, most)[order] // crowd[order]
        pool, precision = sites_of(np.column_stack([spot, part])), 1 / array(rows.noise)
        total, count = np.bincount(pool, precision), np.bincount(pool)
        self.averaging = sparse.csr_array((precision / total[pool], (pool, np.arange(len(pool)))))
        self.points = replace(
            rows[np.unique(pool, return_index=True)[1]],
            **{name: self.mean(getattr(rows, name)) for name in ("place", "x", "ranks", "order")},
            noise=rows.tensor(count / total),
            readings=rows.tensor(count.astype(float)),
            error=None
            if rows.error is None
            else rows.tensor(count * (self.averaging.power(2) @ array(rows.error))),
        )

    def mean(self, values: Tensor) -> Tensor:
        if self.averaging is None:
            return values
        return torch.as_tensor(self.averaging @ array(values)).to(values)

    def to_rows(self, weights: sparse.csr_array) -> sparse.csr_array:
        """Weights on the pools as weights on the rows."""
        return weights if self.averaging is None else sparse.csr_array(weights @ self.averaging)


def _most_varied(ranks: np.ndarray, spot: np.ndarray) -> np.ndarray:
    """The covariate that differs most within the sites, such as a depth."""
    if not ranks.shape[1]:
        return np.zeros(len(spot))
    first = np.unique(spot, return_index=True, return_inverse=True)
    return ranks[:, np.square(ranks - ranks[first[1][first[2]]]).sum(0).argmax()]
