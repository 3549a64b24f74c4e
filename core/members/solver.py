"""Kriging's systems: each patch is factorised once, and serves all the places around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..data.points import Estimate, Points, Samples, array
from ..data.pools import Pools
from ..numerics.chunks import chunks, evenly, pieces_needed
from ..numerics.neighbours import rank_within
from ..numerics.solve import BAND, System
from ..targets.scales import Scale
from .base import in_units, links
from .kernel import ELEMENTS, Kernel
from .patches import Patches
from .trend import linear_inputs

SINGLE_PRECISION_SIGNAL = 1000  # with more signal to the noise, rounding would show in the variance


@dataclass
class _Solved:
    """A batch of factorised patches."""

    index: Tensor
    features: dict[str, Tensor]
    whitener: Tensor
    load: Tensor

    def to(self, dtype: torch.dtype) -> _Solved:
        return replace(self, whitener=self.whitener.to(dtype), load=self.load.to(dtype))

    def explained(self, cross: Tensor) -> Tensor:
        """The variance that the patch explains, for each row of kernel values."""
        bands = (
            cross[..., : band.stop] @ self.whitener[..., band, : band.stop].mT
            for band in chunks(cross.shape[-1], BAND)
        )
        return (
            torch.stack([torch.linalg.vector_norm(each, dim=-1) for each in bands]).square().sum(0)
        )


class KrigingPredictor:
    """`offset` is the trend on the `scale`, which is taken off before the solve."""

    def __init__(
        self,
        kernel: Kernel,
        scale: Scale,
        offset: Callable[[Points], Tensor],
        patches: Patches,
        samples: Samples,
        pools: Pools,
    ) -> None:
        self.kernel, self.scale, self.offset = kernel, scale, offset
        self.samples, self.pools, self.points = samples, pools, pools.points
        self.patches = patches

    @cached_property
    def residual(self) -> Tensor:
        return self.pools.mean(
            self.scale.forward(self.samples.y) - self.offset(self.samples.points)
        )

    @cached_property
    def dtype(self) -> torch.dtype:
        """For the kernel between queries and samples. The patches are always solved in double."""
        features = self.features(self.points[evenly(len(self.points), 200)])
        signal = (self.kernel.variance(features) / features["noise"][:, 0]).mean()
        return torch.float32 if signal < SINGLE_PRECISION_SIGNAL else torch.float64

    def features(self, points: Points) -> dict[str, Tensor]:
        return self.kernel.features(points, linear_inputs(points, self.scale))

    def _on_scale(self, query: Points) -> tuple[Tensor, Tensor]:
        features = self.features(query)
        mean, variance = self.offset(query), self.kernel.variance(features)
        for rows, share, solved, cross in self._groups(query, features):
            mean.index_add_(0, rows.flatten(), (share * (cross @ solved.load)[..., 0]).flatten())
            variance.index_add_(0, rows.flatten(), -(share * solved.explained(cross)).flatten())
        return mean, (variance.clamp(min=0) + features["noise"][:, 0]).sqrt()

    def estimate(self, query: Points) -> Estimate:
        centre, sd = self._on_scale(query)
        return Estimate(self.scale.expectation(centre, sd), sd)

    def influence(self, query: Points) -> sparse.csr_array:
        return in_units(self.weights(query), self.scale, *self._on_scale(query), self.samples.y)

    def weights(self, query: Points) -> sparse.csr_array:
        parts = []
        for rows, share, solved, cross in self._groups(query, self.features(query)):
            value = share[..., None] * (cross @ solved.whitener.mT @ solved.whitener)
            real = share > 0
            parts.append((rows[real], solved.index[:, None].expand_as(value)[real], value[real]))
        rows, index, value = (torch.cat(each) for each in zip(*parts, strict=True))
        order = rows.argsort(stable=True)
        index, value = (each[order].view(len(query), -1) for each in (index, value))
        return self.pools.to_rows(links(index, value, len(self.points)))

    def leave_one_out(self, centres: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """For the samples in the patches at `centres`: the value, then the centre and the spread
        that the rest of the patch gives it."""
        solved = self._solve(centres)
        precision = solved.whitener.square().sum(-2)
        present, z = (
            precision > 0,
            self.pools.mean(self.scale.forward(self.samples.y))[solved.index],
        )
        centre = z - solved.load[..., 0] / precision
        return self.scale.inverse(z[present]), centre[present], precision[present].rsqrt()

    def _solve(self, centres: np.ndarray) -> _Solved:
        index, present = map(self.points.tensor, self.patches.around(centres))
        points = self.points[index]
        features = self.features(points)
        root = features["noise"][..., 0].rsqrt() * present
        whitener = System(self.kernel.lower_triangle(features), root).whitener
        return _Solved(
            index, features, whitener, whitener.mT @ (whitener @ self.residual[index][..., None])
        )

    @cached_property
    def _whole(self) -> _Solved:
        return self._solve(self.patches.place[:1]).to(self.dtype)

    def _groups(
        self, query: Points, features: dict[str, Tensor]
    ) -> Iterator[tuple[Tensor, Tensor, _Solved, Tensor]]:
        """Query rows in groups that share a patch: their shares, the patch, and the kernel to
        it."""

        def cross(rows: Tensor, solved: _Solved) -> Tensor:
            asked = {key: value[rows] for key, value in features.items()}
            return self.kernel.between(asked, solved.features, self.dtype)

        size = self.patches.size
        if self.patches.whole:
            for rows in query.tensor(np.arange(len(query)))[None].split(
                max(ELEMENTS // size, 256), 1
            ):
                yield rows, torch.ones_like(rows).double(), self._whole, cross(rows, self._whole)
            return
        patch, weight = self.patches.blend(array(query.place))
        used, patch_of, asked = np.unique(patch.ravel(), return_inverse=True, return_counts=True)
        width = int(np.clip(np.median(asked), 4, 128))
        first = np.r_[0, np.cumsum(pieces_needed(asked, width))]
        slot = first[patch_of] * width + rank_within(patch_of)
        row_of, share_of = np.zeros(first[-1] * width, dtype=np.int64), np.zeros(first[-1] * width)
        row_of[slot], share_of[slot] = np.arange(patch.size) // patch.shape[1], weight.ravel()
        all_rows, shares = (query.tensor(each.reshape(-1, width)) for each in (row_of, share_of))
        owner = query.tensor(np.repeat(np.arange(len(used)), np.diff(first)))
        for batch in chunks(len(used), ELEMENTS // size**2):
            solved = self._solve(self.patches.centres.data[used[batch]]).to(self.dtype)
            groups = query.tensor(np.arange(first[batch.start], first[min(batch.stop, len(used))]))
            for some in groups.split(max(1, ELEMENTS // (size * max(width, size // 2)))):
                pick = owner[some] - batch.start
                mine = _Solved(
                    solved.index[pick],
                    {key: value[pick] for key, value in solved.features.items()},
                    solved.whitener[pick],
                    solved.load[pick],
                )
                yield all_rows[some], shares[some], mine, cross(all_rows[some], mine)
