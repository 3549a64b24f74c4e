"""What the pathways see of each (query, sample) pair."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

WIDTH = 16
KEY = 4
POOLED = 3


@dataclass
class Pairs:
    """All are (queries, samples, ...). Lengths are in units of the neighbourhood's radius."""

    offset: Tensor  # east and north of the query
    distance: Tensor
    taper: Tensor  # falls to zero at the edge of the neighbourhood
    near: Tensor  # the taper of the nearest samples, and zero for those that attention found
    # (queries, POOLED, samples): 1, the residual and the value above the query's trend, times
    # `near`
    values: Tensor
    key: Tensor  # the sample's key minus the query's
    order: Tensor  # the order field's difference, from -1 to 1

    def pooled(self, membership: Tensor) -> Tensor:
        """(queries, POOLED, cells): each cell's mass and mean values, from the samples' shares."""
        sums = self.values @ membership
        return sums / (sums[:, :1] + 0.5)


def spread(position: Tensor, cells: int, circular: bool = False) -> Tensor:
    """Shares a position from 0 to 1 between its two nearest cells, so that nothing jumps."""
    centres = torch.arange(cells, device=position.device)
    if circular:
        gap = (position[..., None] * cells - centres + cells / 2) % cells - cells / 2
    else:
        gap = position[..., None] * (cells - 1) - centres
    return (1 - gap.abs()).clamp_(min=0)
