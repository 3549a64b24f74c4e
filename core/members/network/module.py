"""The whole network: pair features, weights, mean or solve, head."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...data.points import Points
from ...numerics.distances import support_at
from ...numerics.ridge import linear
from ...settings import Settings
from ...targets.mixture import Mixture
from ...targets.scales import Scale
from ..base import Layout
from ..trend import linear_inputs
from .aggregation import AGGREGATIONS, scatter
from .encoder import Encoder
from .gate import Gate
from .head import Head
from .pairs import Neighbourhood, Pairs
from .pathways.attention import Keys
from .weights import Weights


@dataclass
class Output:
    mixture: Mixture
    context: Tensor
    weights: Tensor
    gates: Tensor


class Weighting(nn.Module):
    slopes: Tensor

    def __init__(self, layout: Layout, settings: Settings, scale: Scale, components: int) -> None:
        super().__init__()
        self.layout, self.scale, self.uses_keys = layout, scale, settings.attention
        self.encoder, self.keys = Encoder(layout), Keys(layout.covariates)
        self.gate, self.weights = Gate(settings), Weights()
        self.aggregation = AGGREGATIONS[settings.weighting](layout)
        self.head = Head(components, keep_mean=not self.aggregation.detrends)
        self.register_buffer("slopes", torch.zeros(layout.covariates + 1))

    def without(self, pathway: str) -> Weighting:
        """With the same parameters. Without attention, no key counts anywhere."""
        shared = (*self.children(), *self.gate.children(), *self.parameters())
        module = copy.deepcopy(self, {id(each): each for each in shared if each is not self.gate})
        module.gate.muted, module.uses_keys = pathway, self.uses_keys and pathway != "attention"
        return module

    def encode(self, points: Points) -> tuple[Tensor, Tensor]:
        """The hidden vector, and what a row shows to others: its trend, then its key."""
        hidden, trend = self.encoder(points)
        return hidden, torch.cat([trend, self.keys(points, hidden)], -1)

    def _pairs(self, query: Points, own: Tensor, around: Neighbourhood, shown: Tensor) -> Pairs:
        step = (around.points.place - query.place[:, None]).float()
        length = torch.linalg.vector_norm(step, dim=-1)
        support = support_at(length[:, :1], self.layout.reach)
        own_x, x = linear_inputs(query, self.scale), linear_inputs(around.points, self.scale)
        trend = linear(self.slopes, own_x)[:, None] + support * own[:, :1]
        residual = around.z - linear(self.slopes, x) - support * shown[..., 0]
        key = (shown[..., 1:] - own[:, None, 1:]) * support[..., None] * self.uses_keys
        differences = x - own_x[:, None], key
        return Pairs(
            self.layout, query, around, step, length, support, trend, residual, *differences
        )

    def forward(
        self, query: Points, hidden: Tensor, own: Tensor, around: Neighbourhood, shown: Tensor
    ) -> Output:
        """`hidden` and `own` are what `encode` gives the queries, `shown` the samples."""
        pairs = self._pairs(query, own, around, shown)
        features, gates = self.gate(pairs, hidden)
        weights, pooled = self.weights(pairs, features, self.aggregation.prior(pairs))
        aggregate = self.aggregation(pairs, weights)
        mixture, context = self.head(pairs, [hidden, pooled], aggregate, scatter(pairs, weights))
        return Output(mixture, context, weights, gates)
