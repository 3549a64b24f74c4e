"""The fitted network, and prediction with it."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ...codec import stored
from ...data.points import Estimate, Points, Samples, array
from ...data.pools import Pools
from ...numerics.chunks import chunks
from ...numerics.neighbours import Search
from ...settings import Settings
from ...sizes import NETWORK_POOLS
from ...targets.base import Shaper
from ...targets.curve import SCORES, standardised
from ...targets.mixture import Mixture
from ...targets.scales import Bounds, Scale
from ..base import Layout, Parameters, links
from .module import Output, Weighting
from .pairs import Neighbourhood
from .pathways.attention import KeyIndex


@stored("network", "scale limits layout settings components weights shaper")
@dataclass(frozen=True)
class Network:
    scale: Scale
    limits: Bounds  # those that some sample sits on, in the target's units
    layout: Layout
    settings: Settings
    components: int
    parameters: Parameters
    shaper: Shaper | None = None  # gives the shape in the mixture's place

    name = "network"

    def new_module(self) -> Weighting:
        return Weighting(self.layout, self.settings, self.scale, self.components)

    def load_into(self, module: Weighting) -> None:
        device = module.slopes.device
        module.load_state_dict(
            {name: torch.tensor(value, device=device) for name, value in self.parameters.items()}
        )

    def fitted_module(self) -> Weighting:
        with torch.random.fork_rng(devices=[]):
            module = self.new_module()
        self.load_into(module)
        return module.requires_grad_(False)

    def bind(self, samples: Samples) -> NetworkPredictor:
        return NetworkPredictor(self, self.fitted_module(), samples)


class NetworkPredictor:
    def __init__(self, member: Network, module: Weighting, samples: Samples) -> None:
        self.member, self.samples, self.module = member, samples, module.to(samples.y.device)
        self.pools = Pools(samples.points, NETWORK_POOLS, member.layout.timed)
        self.points, self.z = (
            self.pools.points,
            self.pools.mean(member.scale.forward(samples.y)).float(),
        )
        self.site = array(self.points.site)
        self.search = Search(array(self.points.place), self.site)
        self.keys: KeyIndex | None = None
        self.refresh()

    @torch.no_grad()
    def refresh(self) -> None:
        """Encode the samples again, after the parameters have changed."""
        points, settings = self.points, self.member.settings
        self.shown = torch.cat(
            [self.module.encode(points[c])[1] for c in chunks(len(points), 4096)]
        )
        # Without covariates, only a place's own neighbours can be like it.
        if settings.attention and (points.x.shape[-1] or points.codes.shape[-1]):
            self.keys = KeyIndex(self.shown[:, 1:], self.site, settings.similar_samples)

    def nearby(self, query: Points) -> Sequence[np.ndarray]:
        count = self.member.settings.neighbours
        return self.search.tapered(array(query.place), count, array(query.site))

    def neighbourhood(
        self, query: Points, keys: Tensor, nearby: Sequence[np.ndarray] = ()
    ) -> Neighbourhood:
        index, taper, radius = nearby or self.nearby(query)
        near = taper
        if self.keys:
            # A sample found both ways needs no care: in the solve, its two precisions add up.
            similar, likeness = self.keys.similar(keys, array(query.site))
            index, taper = np.hstack([index, similar]), np.hstack([taper, likeness])
            near = np.hstack([near, 0 * likeness])
        rows = query.tensor(index)
        tapers, nears, radii = (query.tensor(each).float() for each in (taper, near, radius))
        return Neighbourhood(rows, tapers, nears, radii, self.points[rows], self.z[rows])

    def output(self, query: Points, differentiable: bool = False) -> tuple[Output, Neighbourhood]:
        hidden, own = self.module.encode(query)
        around = self.neighbourhood(query, own[:, 1:])
        around.z.requires_grad_(differentiable)
        return self.module(query, hidden, own, around, self.shown[around.index]), around

    def outputs(self, query: Points) -> Iterator[Output]:
        """In batches whose systems stay in the cache."""
        width = self.member.settings.neighbours + (self.keys.count if self.keys else 0)
        for rows in chunks(
            len(query), max(16, 2 ** (24 if query.place.is_cuda else 19) // width**2)
        ):
            yield self.output(query[rows])[0]

    def _mean(self, mixture: Mixture) -> Tensor:
        scale, limits = self.member.scale, self.member.limits
        if not self.module.aggregation.detrends or limits == Bounds():
            each = scale.expectation(mixture.mean.double(), mixture.sd.double())
        elif scale.power == 1:
            on_scale = scale.of_bounds(limits)
            return scale.inverse(mixture.clipped_mean(on_scale.low, on_scale.high).double())
        else:
            each = scale.expectation(mixture.mean.double(), mixture.sd.double(), limits)
        return (mixture.log_weight.double().softmax(-1) * each).sum(-1)

    def _estimate(self, output: Output) -> Estimate:
        return Estimate(self._mean(output.mixture), output.mixture.moments()[1].double())

    def estimate(self, query: Points) -> Estimate:
        return Estimate.joined([*map(self._estimate, self.outputs(query))])

    def shaped_estimate(self, query: Points) -> Estimate:
        def shaped(output: Output) -> Estimate:
            if shaper := self.member.shaper:
                return replace(self._estimate(output), shape=shaper.shape(output.context))
            quantiles = output.mixture.quantiles(SCORES)
            return replace(self._estimate(output), shape=standardised(quantiles))

        return Estimate.joined([*map(shaped, self.outputs(query))])

    @torch.enable_grad()
    def influence(self, query: Points) -> sparse.csr_array:
        output, around = self.output(query, differentiable=True)
        (slope,) = torch.autograd.grad(self._mean(output.mixture).sum(), around.z)
        weights = self.pools.to_rows(links(around.index, slope, len(self.points)))
        return sparse.csr_array(weights * array(self.member.scale.slope(self.samples.y)))

    def attention(self, query: Points) -> sparse.csr_array:
        output, around = self.output(query)
        return self.pools.to_rows(links(around.index, output.weights, len(self.points)))

    def gates(self, query: Points) -> dict[str, np.ndarray]:
        gates = torch.cat([output.gates for output in self.outputs(query)])
        return dict(zip(self.module.gate.pathways, array(gates).T, strict=True))

    def without(self, pathway: str) -> NetworkPredictor:
        other = copy.copy(self)
        other.module = self.module.without(pathway)
        other.keys = self.keys if other.module.uses_keys else None
        return other

    def distant_weight(self, query: Points) -> np.ndarray:
        output, around = self.output(query)
        beyond = (around.points.place - query.place[:, None]).norm(dim=-1) > around.radius
        return array((output.weights * beyond).sum(1))

    def traits(self, query: Points) -> np.ndarray:
        return array(self.module.encoder(query)[0])
