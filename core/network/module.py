"""The network: pathways, gate, MLP and softmax give the weights; the solve turns them into a
mean."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..data.points import Points
from ..data.scales import Scale
from ..distributions.mixture import COMPONENTS, Mixture
from ..members.base import support_at
from ..members.solve import System
from ..members.trend import linear, linear_inputs
from ..pathways.gate import GatedPathways
from ..pathways.pairs import WIDTH, Pairs
from ..settings import Settings
from .encoder import HIDDEN, Encoder, Layout, zeroed
from .local_kernel import LocalKernel

PAIR = 16
CONTEXT = 32


@dataclass
class Neighbourhood:
    """The samples that a batch of queries draws on: (queries, samples, ...)."""

    index: Tensor
    taper: Tensor
    near: Tensor  # the taper again, but zero for the samples that attention found
    radius: Tensor
    points: Points
    z: Tensor  # the target, on the member's scale


@dataclass
class Output:
    mixture: Mixture
    weights: Tensor
    gates: Tensor
    support: Tensor  # 1 among the samples, falling to 0 far from them
    context: Tensor  # the weighted aggregation, which the distribution is conditioned on


class Weighting(nn.Module):
    slopes: Tensor

    def __init__(self, layout: Layout, settings: Settings, scale: Scale) -> None:
        super().__init__()
        self.layout, self.literal = layout, settings.weighting == "mean"
        self.uses_keys, self.scale = settings.attention, scale
        self.encoder = Encoder(layout)
        self.pathways = GatedPathways(settings, HIDDEN + 1)
        self.pair = nn.Linear(9, WIDTH)
        self.mlp = nn.Sequential(nn.ReLU(True), nn.Linear(WIDTH, PAIR), nn.ReLU(True))
        self.score = zeroed(nn.Linear(PAIR, 1))
        self.kernel = LocalKernel(layout)
        self.summary = nn.Sequential(nn.Linear(HIDDEN + PAIR + 5, CONTEXT), nn.SiLU())
        self.head = zeroed(nn.Linear(CONTEXT, 3 * COMPONENTS))
        self.components = 1 if settings.distribution in ("none", "gaussian") else COMPONENTS
        self.register_buffer("slopes", torch.zeros(layout.covariates + 1))

    def forward(
        self, query: Points, hidden: Tensor, own: Tensor, around: Neighbourhood, shown: Tensor
    ) -> Output:
        """`hidden` and `own` are the encoder's outputs for the queries, `shown` for the samples."""
        layout, samples = self.layout, around.points
        offset = (samples.place - query.place[:, None]).float()
        distance = torch.linalg.vector_norm(offset, dim=-1)
        # Far from the samples nothing was learned, so every learned correction fades out.
        support = support_at(distance[:, :1], layout.reach)
        own_x, x = linear_inputs(query, self.scale), linear_inputs(samples, self.scale)
        trend = linear(self.slopes, own_x)[:, None] + support * own[:, :1]
        residual = around.z - linear(self.slopes, x) - support * shown[..., 0]
        key = (shown[..., 1:] - own[:, None, 1:]) * support[..., None] * self.uses_keys
        relative = (distance / around.radius).clamp(max=2)
        order, above = samples.order - query.order[:, None], around.z - trend
        pairs = Pairs(
            offset[..., :2] / around.radius[..., None],
            relative,
            around.near + (around.taper - around.near) * support,
            around.near,
            torch.stack([torch.ones_like(above), residual, above], 1) * around.near[:, None],
            key,
            order / ((order.square() * around.near).mean(1, keepdim=True).sqrt() * 3 + 1e-6),
        )
        sparsity = (around.radius / layout.spacing + 0.1).log().clamp(max=6) / 2
        lag = offset[..., -1] / around.radius if layout.timed else pairs.order
        basics = [
            *pairs.offset.clamp(-2, 2).unbind(-1),
            relative,
            (distance / layout.spacing + 0.2).log() / 2,
            lag.clamp(-2, 2),
            samples.noise.log().float(),
            residual,
            residual.abs(),
            above,
        ]
        total, gates = self.pathways(
            pairs, torch.cat([hidden, sparsity], -1), self.pair(torch.stack(basics).movedim(0, -1))
        )
        features = self.mlp(total)
        score = support * self.score(features)[..., 0] - relative * (3 if self.literal else 0.6)
        score = score - samples.noise.log().float()
        if self.literal:
            score = score - key.square().sum(-1)
        weights = (score + (pairs.taper + 1e-12).log()).softmax(-1)

        level = (weights * residual).sum(-1, keepdim=True)
        scatter = (weights * (residual - level).square()).sum(-1, keepdim=True) + 0.01
        if self.literal:
            centre = (weights * around.z).sum(-1, keepdim=True)
            variance = torch.lerp(torch.ones_like(scatter), scatter, support)
        else:
            kernel, cross, prior = self.kernel(
                offset, samples.ranks - query.ranks[:, None], x - own_x[:, None], key
            )
            noise = self.kernel.noise()
            root = ((weights + 1e-12) * (pairs.taper.sum(-1, keepdim=True) / noise)).sqrt()
            shift, explained = System(kernel, root).predict(cross, residual)
            centre = trend + shift[:, None]
            variance = ((prior - explained).clamp(min=0) + noise * query.noise.float())[:, None]
        pooled = (weights[:, None] @ features)[:, 0]
        context = self.summary(
            torch.cat(
                [hidden, pooled, centre, level, scatter.log() / 2, variance.log() / 2, sparsity], -1
            )
        )
        parameters = (self.head(context) * support).unflatten(-1, (3, -1))[..., : self.components]
        mixture = Mixture.around(centre, variance.sqrt(), parameters, self.literal)
        return Output(mixture, weights, gates, support[:, 0], context * support)
