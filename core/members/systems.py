"""Kriging's systems: each patch is factorised once, and serves all the places around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.points import Points, array, take
from ..numerics.chunks import chunks, pieces_needed
from ..numerics.neighbours import rank_within
from ..numerics.solve import BAND, System
from .kernel import ELEMENTS, Features, Kernel
from .patches import Patches

# Solved patches are kept up to either limit: all the wide ones, or the small ones of a few tiles.
KEPT_VALUES, KEPT_PATCHES = 2**24, 400


class Solved(NamedTuple):
    """A batch of factorised patches."""

    rows: Tensor
    load: Tensor  # the residuals, times the inverse of their covariance
    whitener: Tensor

    def explained(self, cross: Tensor) -> Tensor:
        """The variance that the patch explains, for each row of kernel values."""
        bands = (
            cross[..., : band.stop] @ self.whitener[..., band, : band.stop].mT
            for band in chunks(cross.shape[-1], BAND)
        )
        return torch.stack([each.square_().sum(-1) for each in bands]).sum(0)


class Group(NamedTuple):
    """Batches of query rows, each with one patch."""

    rows: Tensor
    shares: Tensor  # of the patch in each row's answer; 0 for padding
    asked: Features
    known: Features
    solved: Solved

    def add_to(self, total: Tensor, values: Tensor) -> None:
        shares = self.shares.view(*self.shares.shape, *[1] * (values.ndim - 2))
        total.index_add_(0, self.rows.flatten(), (shares * values).flatten(0, 1))


@dataclass
class Systems:
    kernel: Kernel
    features: Callable[[Points], Features]
    points: Points
    residuals: Tensor  # (samples, columns)
    patches: Patches
    dtype: torch.dtype
    whitened: bool = True  # a variance needs the whiteners, which cost more than the rest
    _kept: dict[int, tuple[Tensor, ...]] = field(default_factory=dict, init=False)

    def solve(self, centres: np.ndarray) -> Solved:
        rows, present = map(self.points.tensor, self.patches.around(centres))
        features = self.features(self.points[rows])
        root = (features["noise"][..., 0].rsqrt() * present).to(self.dtype)
        system = System(self.kernel.lower_triangle(features, self.dtype), root)
        load = system.weights(self.residuals[rows].mT.to(root)).mT.double()
        return Solved(rows, load, system.whitener if self.whitened else root[:, :0])

    def _solved(self, numbers: list[int]) -> Solved:
        found = {each: kept for each in numbers if (kept := self._kept.get(each))}
        if missing := sorted(set(numbers) - set(found)):
            solved = self.solve(self.patches.centres.data[missing])
            found |= zip(missing, zip(*solved, strict=True), strict=True)
            most = min(KEPT_VALUES / sum(each[0].numel() for each in solved), KEPT_PATCHES)
            if len(self._kept) > most:
                self._kept = {}
            self._kept.update(found)
        return Solved(*map(torch.stack, zip(*(found[each] for each in numbers), strict=True)))

    @cached_property
    def _whole(self) -> tuple[Features, Solved]:
        solved = self.solve(self.patches.place[:1])
        return self.features(self.points[solved.rows]), solved

    def groups(self, query: Points, features: Features) -> Iterator[Group]:
        """`features` are the query's."""
        size = self.patches.size
        if self.patches.whole:
            rows = query.tensor(np.arange(len(query)))[None]
            for some in chunks(len(query), max(2 * ELEMENTS // size, 192)):
                asked = {key: value[None, some] for key, value in features.items()}
                yield Group(rows[:, some], torch.ones_like(rows[:, some]), asked, *self._whole)
            return
        rows, shares, patch = self._in_batches(query)
        for some in chunks(len(patch), 2 * ELEMENTS // (size * max(rows.shape[1], size // 2))):
            solved = self._solved(patch[some].tolist())
            asked = {key: take(value, rows[some]) for key, value in features.items()}
            known = self.features(self.points[solved.rows])
            yield Group(rows[some], shares[some], asked, known, solved)

    def _in_batches(self, query: Points) -> tuple[Tensor, Tensor, np.ndarray]:
        """The rows and their shares, padded into batches of one width, and each batch's patch."""
        patch, weight = self.patches.blend(array(query.place))
        asked = np.bincount(patch.ravel())
        width = int(np.clip(np.median(asked[asked > 0]), 4, 256))
        batches = pieces_needed(asked, width)
        slot = (batches.cumsum() - batches)[patch.ravel()] * width + rank_within(patch.ravel())
        rows = np.zeros(batches.sum() * width, dtype=np.int64)
        shares = np.zeros(len(rows))
        rows[slot], shares[slot] = np.arange(len(query)).repeat(patch.shape[1]), weight.ravel()
        owner = np.arange(len(asked)).repeat(batches)
        return query.tensor(rows).view(-1, width), query.tensor(shares).view(-1, width), owner
