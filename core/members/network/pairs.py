"""Step 1: the features of each pair of a place and a sample."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ...data.points import Points
from ..base import Layout

WIDTH = 16  # values that a pathway gives each pair
POOLED = 3  # values that a cell of the CNN, or a step of the LSTM, holds
BASICS = 9  # features that go straight to the MLP
EMPTY_CELL = 0.5  # a cell's mean shrinks as if this much of a sample with no residual lay in it


@dataclass
class Neighbourhood:
    """The samples that a batch of queries draws on: (queries, samples, ...)."""

    index: Tensor
    taper: Tensor  # falls to zero at the edge of the neighbourhood
    near: Tensor  # the taper again, but zero for the samples that attention found
    radius: Tensor
    points: Points
    z: Tensor  # the target, on the member's scale


@dataclass
class Pairs:
    """All are (queries, samples, ...), or (queries, 1) for what a query's pairs share."""

    layout: Layout
    query: Points
    around: Neighbourhood
    step: Tensor  # from the query to the sample
    length: Tensor
    support: Tensor  # 1 among the samples, falling to 0 where nothing was learned
    trend: Tensor  # at the query
    residual: Tensor  # the sample's value, less its own trend
    slope_step: Tensor  # the difference in what effects are linear in
    key: Tensor  # the sample's key minus the query's

    @cached_property
    def offset(self) -> Tensor:
        """East and north of the query, in radii of the neighbourhood."""
        return self.step[..., :2] / self.around.radius[..., None]

    @cached_property
    def distance(self) -> Tensor:
        """In radii. All that attention finds beyond two are alike in being far."""
        return (self.length / self.around.radius).clamp(max=2)

    @cached_property
    def taper(self) -> Tensor:
        return torch.lerp(self.around.near, self.around.taper, self.support)

    @cached_property
    def order(self) -> Tensor:
        """The order field's difference, from about -1 to 1."""
        order = self.around.points.order - self.query.order[:, None]
        return order / ((order.square() * self.around.near).mean(1, keepdim=True).sqrt() * 3 + 1e-6)

    @cached_property
    def sparsity(self) -> Tensor:
        return (self.around.radius / self.layout.spacing + 0.1).log().clamp(max=6) / 2

    @cached_property
    def log_noise(self) -> Tensor:
        return (self.around.points.noise / self.around.points.readings).log().float()

    @cached_property
    def _values(self) -> Tensor:
        values = [torch.ones_like(self.residual), self.residual, self.around.z - self.trend]
        return torch.stack(values, 1) * self.around.near[:, None]

    def basics(self) -> Tensor:
        """Each brought to a range of about -2 to 2."""
        lag = self.step[..., -1] / self.around.radius if self.layout.timed else self.order
        basics = [
            *self.offset.clamp(-2, 2).unbind(-1),
            self.distance,
            (self.length / self.layout.spacing + 0.2).log() / 2,
            lag.clamp(-2, 2),
            self.log_noise,
            self.residual,
            self.residual.abs(),
            self.around.z - self.trend,
        ]
        return torch.stack(basics).movedim(0, -1)

    def pooled(self, membership: Tensor) -> Tensor:
        """(queries, POOLED, cells): each cell's mass and mean values, from the samples' shares."""
        sums = self._values @ membership
        return sums / (sums[:, :1] + EMPTY_CELL)


def spread(position: Tensor, cells: int, circular: bool = False) -> Tensor:
    """Shares a position from 0 to 1 between its two nearest cells, so that nothing jumps."""
    centres = torch.arange(cells, device=position.device)
    if circular:
        gap = (position[..., None] * cells - centres + cells / 2) % cells - cells / 2
    else:
        gap = position[..., None] * (cells - 1) - centres
    return (1 - gap.abs()).clamp_(min=0)
