"""Turns one row's covariates and place into a hidden vector, a trend and an attention key."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..data.points import Points
from ..pathways.pairs import KEY
from ..storage.codec import storable

HIDDEN = 64
WAVES = 4
TRAIT_PACE, KEY_PACE = 3.0, 0.3  # how fast the two parts of a key learn


@storable
@dataclass
class Layout:
    """The sizes that the data give the network."""

    covariates: int
    classes: list[int]
    dimensions: int  # of a place, time included
    timed: bool
    spacing: float  # the typical distance between samples
    reach: float  # a place further than this from every sample is unlike the training rows


def zeroed(layer: nn.Linear) -> nn.Linear:
    """A last layer that starts by changing nothing."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Encoder(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        inputs = layout.covariates + layout.dimensions
        self.frequencies = nn.Parameter(torch.randn(inputs, WAVES) * 0.4)
        self.plain = nn.Linear(inputs + layout.covariates, HIDDEN)
        self.periodic = nn.Linear(2 * WAVES * inputs, HIDDEN, bias=False)
        self.classes = nn.ModuleList(
            nn.Embedding.from_pretrained(torch.zeros(count + 1, HIDDEN), False, padding_idx=0)
            for count in layout.classes
        )
        self.layers = nn.Sequential(nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU())
        self.trend = zeroed(nn.Linear(HIDDEN, 1))
        # Keys start as the covariates, so that attention finds alike samples from the first step.
        self.traits = nn.Parameter(
            nn.init.orthogonal_(torch.empty(layout.covariates, KEY)) / TRAIT_PACE
        )
        self.key = nn.Linear(HIDDEN, KEY)

    def forward(self, points: Points) -> tuple[Tensor, Tensor]:
        """The hidden vector, and what a neighbour shows: its trend, then its key."""
        inputs = torch.cat([points.ranks, points.place.float().clamp(-4, 4)], -1)
        angles = (inputs[..., None] * (2 * math.pi * self.frequencies)).flatten(-2)
        first = self.plain(torch.cat([inputs, points.x.clamp(-5, 5)], -1))
        first = first + self.periodic(torch.cat([angles.sin(), angles.cos()], -1))
        for column, embedding in enumerate(self.classes):
            first = first + embedding(points.codes[..., column])
        hidden = self.layers(first)
        key = TRAIT_PACE * points.ranks @ self.traits + KEY_PACE * self.key(hidden)
        return hidden, torch.cat([self.trend(hidden), key], -1)
