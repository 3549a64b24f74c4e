"""Kriging: the solve with equal weights, and a kernel learned by marginal likelihood."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..chunks import chunks
from ..data.neighbours import rank_within
from ..data.points import Points, array
from ..data.scales import Scale
from ..progress import Progress
from ..storage.codec import storable
from .base import Estimate, Links, Samples
from .kernel import ELEMENTS, Kernel, KernelForm
from .optimiser import Adam
from .patches import Patches
from .solve import BAND, System
from .trend import Trend, linear_inputs

WIDE_PATCHES = 1_200_000  # a wide patch's size times the table's rows
SINGLE_PRECISION_SIGNAL = 1000  # with more signal to the noise, rounding would show in the variance


@storable
@dataclass
class Kriging:
    form: KernelForm
    trend: Trend
    patch_size: int
    offsets: np.ndarray  # the kernel's parameters

    @classmethod
    def untrained(cls, form: KernelForm, trend: Trend, rows: int, wide: bool = False) -> Kriging:
        """`wide` patches narrow only gradually as the rows grow, and the network catches up."""
        # Near samples screen far ones in space, but in covariates every sample can help.
        if form.covariates and not form.timed:
            size = rows if rows <= 2500 else max(80, WIDE_PATCHES // rows if wide else 0)
        else:
            size = rows if rows <= 600 else 96 if form.timed else 56
        return cls(form, trend, size, np.zeros(form.priors().size))

    @property
    def name(self) -> str:
        return "trees with kriging" if self.trend.trees else "kriging"

    @property
    def stops_early(self) -> bool:
        return self.trend.trees is not None

    @property
    def scale(self) -> Scale:
        return self.trend.scale

    def offset(self, points: Points, rows: int) -> Tensor:
        """What is taken off before the solve. One patch of all `rows` learns the slopes itself."""
        if self.form.covariates and self.patch_size >= rows:
            return torch.zeros_like(points.noise)
        return self.trend(points) if points.x.shape[-1] else torch.zeros_like(points.noise)

    def bind(self, samples: Samples) -> KrigingPredictor:
        return KrigingPredictor(self, samples)


def fit_kriging(
    runs: list[tuple[Kriging, Samples]],
    steps: int,
    budget: int,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Kriging]:
    """Trains each member on its samples, side by side. A step computes about `budget` kernel
    values."""
    form, size = runs[0][0].form, runs[0][0].patch_size
    fewest = min(len(samples) for _, samples in runs)
    rows = min(size, fewest, int((budget / len(runs)) ** 0.5))
    count = (
        int(np.clip(budget / (len(runs) * rows * rows), 1, 2 * fewest / rows))
        if size < fewest
        else 1
    )
    blocks = [_blocks(member, samples, rows, count, rng) for member, samples in runs]
    priors, tensor = form.priors(), runs[0][1].points.tensor
    slopes = tensor(np.stack([member.trend.coefficients[1:] for member, _ in runs]))
    offsets = slopes.new_zeros(len(runs), priors.size, requires_grad=True)
    optimiser = Adam([offsets], 0.2)
    # The blocks stand for all the rows, so the prior weighs as it would beside all of them.
    prior_weight = min(1, rows * count / fewest)
    dtype = torch.float64 if form.classic else torch.float32
    for step in range(steps):
        points, x, z, present = zip(*map(next, blocks), strict=True)
        kernel = Kernel(form, offsets[:, None], slopes[:, None])
        features = kernel.features(Points.stack(points), torch.stack(x))
        root = (features["noise"][..., 0].rsqrt() * torch.stack(present)).to(dtype)
        loss = System(kernel.among(features, features, dtype), root).log_loss(
            torch.stack(z).to(dtype)
        )
        (loss.sum() + prior_weight * priors.penalty(offsets).sum()).backward()
        optimiser.step(min(1, 2 * (1 - step / steps)))
        progress.done((step + 1) / steps)
    return [
        replace(member, offsets=array(row)) for (member, _), row in zip(runs, offsets, strict=True)
    ]


def _blocks(
    member: Kriging, samples: Samples, rows: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[Points, Tensor, Tensor, Tensor]]:
    """Endless batches of blocks: patches, and random subsets where all rows will be solved at
    once."""
    place = array(samples.points.place)
    patches = Patches(place, array(samples.points.site), rows)
    z = member.scale.forward(samples.y) - member.offset(samples.points, len(samples))
    while True:
        if member.patch_size >= len(place) and (rng.random() < 0.6 or rows > 0.7 * len(place)):
            index, present = (
                rng.permutation(len(place))[None, :rows],
                np.ones((1, rows), dtype=bool),
            )
        else:
            index, present = patches.around(place[rng.integers(len(place), size=count)])
        padding = ((0, 0), (0, rows - index.shape[1]))
        chosen, counted = (
            samples.points.tensor(np.pad(each, padding)) for each in (index, present)
        )
        points = samples.points[chosen]
        yield points, linear_inputs(points, member.scale), z[chosen], counted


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
    def __init__(self, member: Kriging, samples: Samples) -> None:
        self.member, self.samples, points = member, samples, samples.points
        self.kernel = Kernel(
            member.form, *map(points.tensor, (member.offsets, member.trend.coefficients[1:]))
        )
        self.patches = Patches(array(points.place), array(points.site), member.patch_size)

    @cached_property
    def residual(self) -> Tensor:
        member, samples = self.member, self.samples
        return member.scale.forward(samples.y) - member.offset(samples.points, len(samples))

    @cached_property
    def dtype(self) -> torch.dtype:
        """For the kernel between queries and samples. The patches are always solved in double."""
        features = self.features(self.samples.points[np.arange(0, len(self.samples), 16)[:1000]])
        signal = (self.kernel.variance(features) / features["noise"][:, 0]).mean()
        return torch.float32 if signal < SINGLE_PRECISION_SIGNAL else torch.float64

    def features(self, points: Points) -> dict[str, Tensor]:
        return self.kernel.features(points, linear_inputs(points, self.member.scale))

    def estimate(self, query: Points) -> Estimate:
        features, scale = self.features(query), self.member.scale
        mean, noise = self.member.offset(query, len(self.samples)), features["noise"][:, 0]
        variance = self.kernel.variance(features)
        for rows, share, solved, cross in self._groups(query, features):
            mean.index_add_(0, rows.flatten(), (share * (cross @ solved.load)[..., 0]).flatten())
            variance.index_add_(0, rows.flatten(), -(share * solved.explained(cross)).flatten())
        sd = (variance.clamp(min=0) + noise).sqrt()
        return Estimate(scale.expectation(mean, sd), sd, {"centre": mean})

    def influence(self, query: Points) -> Links:
        estimate, scale = self.estimate(query), self.member.scale
        with torch.enable_grad():
            centre = estimate.details["centre"].requires_grad_()
            (slope,) = torch.autograd.grad(scale.expectation(centre, estimate.sd).sum(), centre)
        links = self.weights(query)
        return Links(
            links.index, links.value * slope[:, None] * scale.slope(self.samples.y[links.index])
        )

    def weights(self, query: Points) -> Links:
        """The kriging weights."""
        parts = []
        for rows, share, solved, cross in self._groups(query, self.features(query)):
            value = share[..., None] * (cross @ solved.whitener.mT @ solved.whitener)
            real = share > 0
            parts.append((rows[real], solved.index[:, None].expand_as(value)[real], value[real]))
        rows, index, value = (torch.cat(each) for each in zip(*parts, strict=True))
        order = rows.argsort(stable=True)
        return Links(index[order].view(len(query), -1), value[order].view(len(query), -1))

    def leave_one_out(self, centres: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """For the samples in the patches at `centres`: the value, then the centre and the spread
        that the rest of the patch gives it."""
        solved = self._solve(centres)
        precision = solved.whitener.square().sum(-2)
        present, y = precision > 0, self.samples.y[solved.index]
        centre = self.member.scale.forward(y) - solved.load[..., 0] / precision
        return y[present], centre[present], precision[present].rsqrt()

    def _solve(self, centres: np.ndarray) -> _Solved:
        index, present = map(self.samples.points.tensor, self.patches.around(centres))
        points = self.samples.points[index]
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
        first = np.r_[0, np.cumsum(-(-asked // width))]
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
