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
from ..numerics.neighbours import Search

AVERAGED = 40  # sites; with their taper, they give a variance to about a quarter
EVEN = 3  # sites' worth of ordinary errors, added to each average
LARGEST = 12  # of a squared error over its variance: one wild row must not mark its whole region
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
    def _search(self) -> Search:
        return Search(self.place, np.arange(len(self.place)))

    def __call__(self, place: np.ndarray) -> Tensor:
        index, taper, _ = self._search.tapered(place[:, : self.place.shape[1]], READ)
        return torch.tensor(np.average(self.values[index], 1, taper + 1e-12))
