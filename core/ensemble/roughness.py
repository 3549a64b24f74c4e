"""Where the held-out errors were larger or smaller than their spreads said.

One kernel serves rugged hills and a flat valley alike; this tells them apart.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..codec import stored
from ..numerics.neighbours import Search, sites_of

AVERAGED = 40  # sites; with their taper, they give a variance to about a quarter
EVEN = 3  # sites' worth of ordinary errors, added to each average
LARGEST = 12  # of a squared error over its variance: one wild row must not mark its whole region
COARSER = 2.5  # from one level of means to the next
READ = 6  # smoothed values that a place is interpolated from


@stored("roughness", "places log_ratios")
@dataclass(frozen=True)
class Roughness:
    place: np.ndarray
    values: np.ndarray  # the log of the local spread over the usual one

    @classmethod
    def of(cls, place: np.ndarray, site: np.ndarray, errors: np.ndarray) -> Roughness:
        """`errors` are in units of their spreads."""
        first = np.unique(site, return_index=True)[1]
        smoothed = cls.without_own_site(place, site, errors, leave_out=False)
        return cls(place[first], smoothed[first])

    @staticmethod
    def without_own_site(
        place: np.ndarray, site: np.ndarray, errors: np.ndarray, leave_out: bool = True
    ) -> np.ndarray:
        """The value at each row, as a new place there would get it."""
        sites, first, number = np.unique(site, return_index=True, return_inverse=True)
        squares = np.bincount(number, np.minimum(errors**2, LARGEST)) / np.bincount(number)
        search, squares = Search(place[first], sites), squares / (squares.mean() + 1e-12)
        index, taper, _ = search.tapered(place[first], AVERAGED, sites if leave_out else None)
        ratio = ((taper * squares[index]).sum(1) + EVEN) / (taper.sum(1) + EVEN)
        return np.log(ratio)[number] / 2

    @cached_property
    def _levels(self) -> list[tuple[float, Search, np.ndarray]]:
        """The values, then their means in ever larger cells; each with its spacing."""
        levels: list[tuple[float, Search, np.ndarray]] = []
        search = Search(self.place, np.arange(len(self.place)))
        size = float(np.median(search.nearest(self.place[:1000], READ)[0][:, -1])) + 1e-9
        values = self.values
        while not levels or len(values) > READ + 1:
            levels.append((size, search, values))
            size *= COARSER
            cell = sites_of(np.floor((self.place - self.place.min(0)) / size))
            *axes, values = (
                np.bincount(cell, each) / np.bincount(cell) for each in (*self.place.T, self.values)
            )
            search = Search(np.column_stack(axes), np.arange(len(values)))
        return levels

    def __call__(self, place: np.ndarray) -> Tensor:
        """A place reads the level whose spacing is about its distance from the samples. From the
        nearest samples alone, each cluster would draw a polygon on the map, with sharp edges."""
        place, found = place[:, : self.place.shape[1]], np.zeros(len(place))
        distance, finest = self._levels[0][1].nearest(place, 1)[0][:, 0], self._levels[0][0]
        depth = np.log(np.maximum(distance / finest, 1)) / np.log(COARSER)
        for number, (_, search, values) in enumerate(self._levels):
            share = 1 - np.abs(depth - number)
            if len(rows := np.flatnonzero(share > 0)):
                index, taper, _ = search.tapered(place[rows], READ)
                found[rows] += share[rows] * np.average(values[index], 1, taper + 1e-12)
        return torch.tensor(found)
