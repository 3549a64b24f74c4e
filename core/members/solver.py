"""Kriging's predictions.

A mean costs as much as a patch has samples, and a variance their square. So where the patches are
large, the variance comes from small ones of its own. They take the slopes as all the samples know
them, and calibration removes what they overstate.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from ..data.points import Estimate, Points, Samples, array
from ..data.pools import Pools
from ..numerics.chunks import evenly
from ..numerics.lattice import on_lattice
from ..numerics.solve import weighted_sums
from ..targets.scales import Scale
from .base import in_units, links
from .kernel import Features, Kernel
from .patches import Patches
from .systems import Systems
from .trend import linear_inputs

SINGLE_PRECISION_SIGNAL = 300  # with more signal to the noise, rounding would show in the variance


def _features(kernel: Kernel, scale: Scale, points: Points) -> Features:
    return kernel.features(points, linear_inputs(points, scale))


def _with_known_slopes(features: Features, doubt: Tensor) -> Features:
    return features | {"linear": features["linear"] @ doubt}


@dataclass
class KrigingPredictor:
    """Its systems must not refer back to it: a cycle would keep all the samples' arrays alive."""

    kernel: Kernel
    scale: Scale
    offset: Callable[[Points], Tensor]  # the trend on the scale, taken off before the solve
    patches: Patches
    variance_patches: Patches | None
    samples: Samples
    pools: Pools

    @property
    def points(self) -> Points:
        return self.pools.points

    @cached_property
    def dtype(self) -> torch.dtype:
        features = self.features(self.points[evenly(len(self.points), 200)])
        signal = (self.kernel.variance(features) / features["noise"][:, 0]).mean()
        return torch.float32 if signal < SINGLE_PRECISION_SIGNAL else torch.float64

    @cached_property
    def features(self) -> Callable[[Points], Features]:
        return partial(_features, self.kernel, self.scale)

    @cached_property
    def _exact(self) -> Systems:
        left = self.scale.forward(self.samples.y) - self.offset(self.samples.points)
        residuals = self.pools.mean(left).reshape(len(self.points), -1)
        return Systems(self.kernel, self.features, self.points, residuals, self.patches, self.dtype)

    @cached_property
    def _for_means(self) -> Systems:
        return replace(self._exact, whitened=False)

    @cached_property
    def _for_variances(self) -> Systems:
        features, doubt = self.features, self._slopes_doubt
        return replace(
            self._exact,
            features=lambda points: _with_known_slopes(features(points), doubt),
            patches=self.variance_patches or self.patches,
        )

    @cached_property
    def _slopes_doubt(self) -> Tensor:
        """A root of the covariance that a regression on all the samples leaves the linear terms."""
        features = self.features(self.points)
        design = features["linear"] / features["noise"].sqrt()
        precision = design.T @ design + torch.eye(design.shape[1]).to(design)
        return torch.linalg.cholesky(precision).inverse().T

    def shifts(self, query: Points, features: Features) -> Tensor:
        """The kriged residuals, with a column for each that the samples' values have."""
        total = query.noise.new_zeros(len(query), self._exact.residuals.shape[1])
        for group in self._for_means.groups(query, features):
            shift = self.kernel.times(group.asked, group.known, group.solved.load, self.dtype)
            group.add_to(total, shift)
        return total

    def _on_scale(self, query: Points) -> tuple[Tensor, Tensor]:
        offset, form = self.offset(query), self.kernel.form
        by_place = not (form.covariates or form.coded) and query.place.shape[1] == 2
        # Without any covariates, it is the whole model that goes on a lattice.
        shift, sd = (self._by_place if by_place and query.x.shape[1] else self._kriged)(query)
        return offset + shift, sd

    def _by_place(self, query: Points) -> tuple[Tensor, Tensor]:
        def kriged(place: np.ndarray) -> np.ndarray:
            return array(torch.stack(self._kriged(query.moved_to(place)), 1))

        values = on_lattice(kriged, lambda each: each[:, 1:], array(query.place), self._tree)
        shift, sd = query.tensor(values).T
        return shift, sd

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.patches.place, balanced_tree=False)

    def _kriged(self, query: Points) -> tuple[Tensor, Tensor]:
        """The residual and its SD."""
        features, apart = self.features(query), self.variance_patches is not None
        centre = self.shifts(query, features)[:, 0] if apart else torch.zeros_like(query.noise)
        features = _with_known_slopes(features, self._slopes_doubt) if apart else features
        variance = self.kernel.variance(features)
        for group in (self._for_variances if apart else self._exact).groups(query, features):
            cross = self.kernel.between(group.asked, group.known, self.dtype)
            group.add_to(variance, -group.solved.explained(cross).double())
            if not apart:
                group.add_to(centre, weighted_sums(cross, group.solved.load)[..., 0].double())
        return centre, (variance.clamp(min=0) + features["noise"][:, 0]).sqrt()

    def estimate(self, query: Points) -> Estimate:
        centre, sd = self._on_scale(query)
        return Estimate(self.scale.expectation(centre, sd), sd)

    def influence(self, query: Points) -> sparse.csr_array:
        if self.scale.name == "plain":  # the slopes to the scale and back then cancel
            return self.weights(query)
        return in_units(self.weights(query), self.scale, *self._on_scale(query), self.samples.y)

    def weights(self, query: Points) -> sparse.csr_array:
        parts = []
        for rows, shares, asked, known, solved in self._exact.groups(query, self.features(query)):
            cross, real = self.kernel.between(asked, known, self.dtype), shares > 0
            value = shares[..., None].double() * (cross @ solved.whitener.mT @ solved.whitener)
            parts.append((rows[real], solved.rows[:, None].expand_as(value)[real], value[real]))
        rows, index, value = (torch.cat(each) for each in zip(*parts, strict=True))
        order = rows.argsort(stable=True)
        index, value = (each[order].view(len(query), -1) for each in (index, value))
        return self.pools.to_rows(links(index, value, len(self.points)))

    def leave_one_out(self, centres: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """For the samples in the patches at `centres`: the value, then the centre and the spread
        that the rest of the patch gives it."""
        solved = self._exact.solve(centres)
        precision = solved.whitener.double().square().sum(-2)
        z = self.pools.mean(self.scale.forward(self.samples.y))[solved.rows]
        centre, present = z - solved.load[..., 0] / precision, precision > 0
        return self.scale.inverse(z[present]), centre[present], precision[present].rsqrt()
