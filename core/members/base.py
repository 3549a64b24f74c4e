"""What every member of the blend takes and gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..data.points import Points
from ..data.scales import Scale


@dataclass
class Samples:
    points: Points
    y: Tensor
    timed: bool = False  # the last column of each place is time

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> Samples:
        return Samples(self.points[rows], self.y[self.points.tensor(rows)], self.timed)


@dataclass
class Estimate:
    mean: Tensor  # in the target's units
    sd: Tensor  # on the member's own scale
    details: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: list[Estimate]) -> Estimate:
        details = {
            key: torch.cat([part.details[key] for part in parts]) for key in parts[0].details
        }
        return cls(torch.cat([p.mean for p in parts]), torch.cat([p.sd for p in parts]), details)


@dataclass
class Links:
    """A number for each (query, sample) pair. A sample may repeat in a row: its values add up."""

    index: Tensor
    value: Tensor


class Predictor(Protocol):
    def estimate(self, query: Points) -> Estimate: ...

    def influence(self, query: Points) -> Links:
        """The change in the mean for a unit change in each sample's value."""


class Member(Protocol):
    """Fitted parameters. They predict from whichever samples they are bound to."""

    @property
    def name(self) -> str: ...

    @property
    def scale(self) -> Scale: ...

    @property
    def stops_early(self) -> bool:
        """Whether the held-out rows decided how long it trained."""

    def bind(self, samples: Samples) -> Predictor: ...


def support_at(distance: Tensor, reach: float) -> Tensor:
    """1 within `reach` of the nearest sample, then falling smoothly to 0."""
    return (
        (1 - (distance / reach - 1).clamp(0, 1.2).square() / 1.44)
        .clamp(min=0)
        .square()
        .masked_fill(distance > 2.2 * reach, 0)
    )
