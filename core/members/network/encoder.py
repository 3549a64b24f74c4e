"""Turns one row's covariates and place into a hidden vector and a trend.

hidden = MLP(inputs, sin and cos of learned multiples of the inputs, class embeddings)
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from ...data.points import Points
from ..base import Layout
from .layers import zeroed

HIDDEN = 64
WAVES, FREQUENCY = 4, 0.4  # for each input; they start at about one wave across its range
FARTHEST_PLACE, FARTHEST_COVARIATE = 4, 5  # in standard deviations; nothing was learned beyond


class Encoder(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.dimensions, inputs = layout.dimensions, layout.covariates + layout.dimensions
        self.frequencies = nn.Parameter(torch.randn(inputs, WAVES) * FREQUENCY)
        self.plain = nn.Linear(inputs + layout.covariates, HIDDEN)
        self.periodic = nn.Linear(2 * WAVES * inputs, HIDDEN, bias=False)
        self.classes = nn.ModuleList(
            nn.Embedding.from_pretrained(torch.zeros(count + 1, HIDDEN), False, padding_idx=0)
            for count in layout.classes
        )
        self.layers = nn.Sequential(nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU())
        self.trend = zeroed(nn.Linear(HIDDEN, 1))

    def forward(self, points: Points) -> tuple[Tensor, Tensor]:
        place = points.place[..., : self.dimensions].float().clamp(-FARTHEST_PLACE, FARTHEST_PLACE)
        inputs = torch.cat([points.ranks, place], -1)
        angles = (inputs[..., None] * (2 * math.pi * self.frequencies)).flatten(-2)
        x = points.x.clamp(-FARTHEST_COVARIATE, FARTHEST_COVARIATE)
        first = self.plain(torch.cat([inputs, x], -1))
        first = first + self.periodic(torch.cat([angles.sin(), angles.cos()], -1))
        for column, embedding in enumerate(self.classes):
            first = first + embedding(points.codes[..., column])
        hidden = self.layers(first)
        return hidden, self.trend(hidden)
