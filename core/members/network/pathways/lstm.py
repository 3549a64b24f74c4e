"""The recurrent pathway: an LSTM scans the neighbours in order.

state(t) = LSTM(step(t), state(t - 1));  pair(q, i) = the state at sample i's step
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from ....settings import Settings
from ..pairs import POOLED, WIDTH, Pairs, spread

STEPS = 6


class Lstm(nn.Module):
    """The scan takes overlapping rings, sectors or bands of a field, not single samples.

    A scan of single samples would jump wherever two of them swap places, and streak the map.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.order = settings.lstm_order
        self.lstm = nn.LSTM(POOLED, WIDTH, batch_first=True)

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        if self.order == "bearing":
            bearing = torch.atan2(*pairs.offset.unbind(-1)) / (2 * math.pi)
            # A sample next to the query has no stable bearing.
            membership = spread(bearing, STEPS, True) * (5 * pairs.distance[..., None]).tanh()
        else:
            membership = spread(
                (pairs.order + 1) / 2 if self.order == "field" else pairs.distance, STEPS
            )
        return membership, self.lstm(pairs.pooled(membership).mT)[0]


PATHWAY = Lstm
