"""The fitted network, and prediction with it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..chunks import chunks
from ..data.neighbours import Search
from ..data.points import Points, array
from ..data.scales import Bounds, Scale
from ..distributions.mixture import Mixture
from ..members.base import Estimate, Links, Samples
from ..pathways.attention import KeyIndex
from ..settings import Settings
from ..storage.codec import storable
from .encoder import Layout
from .module import Neighbourhood, Output, Weighting

PER_POSITION = 4


@storable
@dataclass
class Network:
    scale: Scale
    limits: Bounds  # those that some sample sits on, in the target's units
    layout: Layout
    settings: Settings
    parameters: dict[str, np.ndarray]

    name, stops_early = "network", True

    def bind(self, samples: Samples) -> NetworkPredictor:
        with torch.random.fork_rng(devices=[]):
            module = Weighting(self.layout, self.settings, self.scale)
        module.load_state_dict({key: torch.tensor(v) for key, v in self.parameters.items()})
        return NetworkPredictor(self, module.requires_grad_(False), samples)


class NetworkPredictor:
    def __init__(self, member: Network, module: Weighting, samples: Samples) -> None:
        self.member, self.samples, self.module = member, samples, module.to(samples.y.device)
        self.z = member.scale.forward(samples.y).float()
        self.site = array(samples.points.site)
        self.search = Search(array(samples.points.place), self.site, PER_POSITION)
        self.keys: KeyIndex | None = None
        self.refresh()

    @torch.no_grad()
    def refresh(self) -> None:
        """Encode the samples again, after the parameters have changed."""
        points, settings = self.samples.points, self.member.settings
        self.shown = torch.cat(
            [self.module.encoder(points[c])[1] for c in chunks(len(points), 4096)]
        )
        # Without covariates, only a place's own neighbours can be like it.
        if settings.attention and (points.x.shape[-1] or points.codes.shape[-1]):
            self.keys = KeyIndex(self.shown[:, 1:], self.site, settings.similar_samples)

    @property
    def pathways(self) -> list[str]:
        return list(self.module.pathways.pathways)

    def neighbourhood(self, query: Points, keys: Tensor) -> Neighbourhood:
        site = array(query.site)
        index, taper, radius = self.search.tapered(
            array(query.place), self.member.settings.neighbours, site
        )
        near = taper
        if self.keys:
            # A sample found both ways needs no care: in the solve, its two precisions add up.
            similar, likeness = self.keys.similar(keys, site)
            index, taper = np.hstack([index, similar]), np.hstack([taper, likeness])
            near = np.hstack([near, 0 * likeness])
        rows = query.tensor(index)
        tapers, nears, radii = (query.tensor(each).float() for each in (taper, near, radius))
        return Neighbourhood(rows, tapers, nears, radii, self.samples.points[rows], self.z[rows])

    def output(self, query: Points) -> tuple[Output, Neighbourhood]:
        hidden, own = self.module.encoder(query)
        around = self.neighbourhood(query, own[:, 1:])
        return self.module(query, hidden, own, around, self.shown[around.index]), around

    def _mean(self, mixture: Mixture) -> Tensor:
        scale, limits = self.member.scale, self.member.limits
        if self.member.settings.weighting == "mean" or limits == Bounds():
            each = scale.expectation(mixture.mean.double(), mixture.sd.double())
        elif scale.name == "plain":
            on_scale = scale.of_bounds(limits)
            return scale.inverse(mixture.clipped_mean(on_scale.low, on_scale.high).double())
        else:
            each = scale.expectation(mixture.mean.double(), mixture.sd.double(), limits)
        return (mixture.log_weight.double().softmax(-1) * each).sum(-1)

    def _batch(self, query: Points) -> int:
        width = self.member.settings.neighbours + (self.keys.count if self.keys else 0)
        return max(16, (2**24 if query.place.is_cuda else 2**19) // width**2)

    def estimate(self, query: Points) -> Estimate:
        parts = []
        for rows in chunks(len(query), self._batch(query)):
            output, _ = self.output(query[rows])
            mixture = output.mixture
            details = {
                "support": output.support.double(),
                "mixture": torch.stack([mixture.log_weight, mixture.mean, mixture.sd], 1),
                "context": output.context,
            }
            parts.append(Estimate(self._mean(mixture), mixture.moments()[1].double(), details))
        return Estimate.joined(parts)

    def influence(self, query: Points) -> Links:
        hidden, own = self.module.encoder(query)
        around = self.neighbourhood(query, own[:, 1:])
        with torch.enable_grad():
            z = around.z.requires_grad_()
            output = self.module(query, hidden, own, replace(around, z=z), self.shown[around.index])
            (slope,) = torch.autograd.grad(self._mean(output.mixture).sum(), z)
        return Links(around.index, slope * self.member.scale.slope(self.samples.y[around.index]))
