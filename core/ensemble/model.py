"""A fitted model: how tables are encoded, the members with their samples, and their blend."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from ..codec import stored
from ..data.encoding import Encoding
from ..data.points import Estimate, Query, array
from ..data.table import Table
from ..members.abilities import Shaping
from ..progress import SILENT, Progress
from ..settings import Settings
from ..targets.distribution import Distribution
from .blend import Blend
from .by_place import interpolated
from .panel import Panel
from .queries import Queries


@stored("model", "settings encoding panel blend effects reach coordinates ids held_out errors")
@dataclass(frozen=True)
class Model:
    settings: Settings
    encoding: Encoding
    panel: Panel
    blend: Blend
    effects: np.ndarray  # global slopes on the target's scale
    reach: float  # few samples lie further than this from all the others
    coords: np.ndarray  # of the samples
    ids: np.ndarray
    held: np.ndarray  # the samples that training held out
    errors: np.ndarray  # and their out-of-fold errors

    @cached_property
    def y(self) -> np.ndarray:
        return array(self.panel.samples.y)

    @cached_property
    def sites(self) -> KDTree:
        """The samples in space alone, whatever their time."""
        return KDTree(self.encoding.space.place(self.coords), balanced_tree=False)

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.encoding, self.panel, self.effects, self._centre)

    def on(self, device: torch.device) -> Model:
        """This model, computing on `device`."""
        if device.type == self.panel.samples.y.device.type:
            return self
        return replace(self, panel=replace(self.panel, samples=self.panel.samples.to(device)))

    def query(self, table: Table, progress: Progress = SILENT) -> Query:
        self.panel.predictors  # noqa: B018 (bound here, before threads would race to do it)
        return self.queries.of_table(table, progress)

    def estimates(self, query: Query, shaped: bool = False) -> Estimate:
        """A column for each member."""
        return self.panel.estimates(query.points, self.blend.asked(query), shaped)

    def _blended(self, query: Query, shaped: bool) -> Estimate:
        def exact(query: Query) -> Estimate:
            return self.blend(self.estimates(query, shaped), query)

        by_place = not self.encoding.coding.covariates and "order" not in self.encoding.extras
        if by_place and query.points.place.shape[1] == 2 and self.blend.target.is_quantity:
            return interpolated(exact, query, self.panel, self.blend.target, shaped)
        return exact(query)

    def mean(self, query: Query) -> Tensor:
        """For counts, the rate."""
        return self._blended(query, False).mean

    def squared_errors(self, query: Query, y: np.ndarray) -> np.ndarray:
        return np.square(self.mean(query).numpy() - y)

    def _centre(self, query: Query) -> Tensor:
        return self.blend.target.scale.forward(self.mean(query))

    def distribution(self, query: Query) -> Distribution:
        target = self.blend.target
        shaped = target.shaped and self.uses(Shaping)
        return target.distribution(self._blended(query, shaped), query)

    def uses(self, ability: type) -> bool:
        """Whether the first member with this one of `members.abilities` has a share."""
        able, shares = self.panel.able(ability), self.blend.shares.values[0]
        return any(each is able and shares[n] > 0 for n, each in enumerate(self.panel.predictors))

    def influence(self, query: Query, members: Estimate | None = None) -> sparse.csr_array:
        """(queries, samples): the change in the mean for a unit change in each sample's value,
        with the learned parameters held as they are. `members` are the query's estimates."""
        members, total = (
            members or self.estimates(query),
            sparse.csr_array((len(query), len(self.y))),
        )
        with torch.enable_grad():
            members = replace(members, mean=members.mean.detach().requires_grad_())
            (slopes,) = torch.autograd.grad(self.blend(members, query).mean.sum(), members.mean)
        with torch.no_grad():
            for predictor, slope in zip(self.panel.predictors, slopes.T, strict=True):
                if slope.any():
                    total = total + predictor.influence(query.points) * slope.numpy()[:, None]
        return sparse.csr_array(total)
