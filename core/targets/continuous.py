"""Measured quantities: a Gaussian, or the network's own shape, on the modelling scale."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.special import ndtr

from ..codec import stored
from ..data.points import Estimate, Query, Samples, array
from ..numerics.chunks import by_rows
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior
from ..progress import Progress
from ..settings import Settings
from .base import Target
from .curve import SCORES, Curve, located
from .distribution import keys_of
from .limits import learn_bounds
from .scales import Scale

_SCORED = SCORES.abs() < 2.1  # further out, a few held-out rows would decide alone
# Weighs the quantiles alike, and puts their loss on the scale of a log-likelihood.
_PINBALL_WEIGHT = 6 * (SCORES[_SCORED].square() / 2).exp()
_NARROWEST = 0.2  # of the mean spread: a row that is surer than this counts for no more


@stored("gaussian", "scale bounds")
@dataclass(frozen=True)
class Gaussian(Target):
    may_curve, components = False, 1

    @classmethod
    def learn(
        cls, samples: Samples, scale: Scale, settings: Settings, progress: Progress
    ) -> Target:
        """In the target's own units, whatever scale the members work on."""
        plain = Scale.learn("plain", array(samples.y))
        return cls(plain, learn_bounds(samples, scale, settings, progress))

    def shape(self, own: Tensor | None, distance: Tensor) -> Tensor:
        """Standardised quantiles at `SCORES`."""
        return SCORES

    def _knots(self, estimate: Estimate, query: Query) -> Tensor:
        def place(mean: Tensor, sd: Tensor, distance: Tensor, own: Tensor | None = None) -> Tensor:
            return located(sd[:, None] * self.shape(own, distance), mean, self.scale, self.bounds)

        rows = (estimate.mean, estimate.sd, query.distance, estimate.shape)
        return by_rows(place, *(each for each in rows if each is not None))

    def loss(self, estimate: Estimate, query: Query, y: Tensor, usual_sd: Tensor) -> Tensor:
        """Pinball losses, weighted so that the tails count as much as the centre, and a place
        with a narrow interval as much as one with a wide interval."""
        knots, level = self._knots(estimate, query)[:, _SCORED], ndtr(SCORES[_SCORED])
        limits = self.scale.of_bounds(self.bounds)
        error = self.scale.forward(y)[:, None] - knots.clamp(limits.low, limits.high)
        pinball = torch.maximum(level * error, (level - 1) * error)
        return (pinball * _PINBALL_WEIGHT).mean(1) / (usual_sd + _NARROWEST * usual_sd.mean())

    def distribution(self, estimate: Estimate, query: Query) -> Curve:
        knots = self._knots(estimate, query)
        return Curve(estimate.mean.numpy(), keys_of(query), knots, self.scale, self.bounds)


@stored("same spread", "scale bounds")
@dataclass(frozen=True)
class SameSpread(Gaussian):
    same_spread = True


@stored("mixture", "scale bounds own_share")
@dataclass(frozen=True)
class Mixed(Gaussian):
    """The network's shape, with a little of a shared one to soften peaks that are too sharp."""

    own_share: Profile = field(default_factory=lambda: Profile.constant(0))

    may_curve, components, shaped = True, 3, True

    @classmethod
    def learn(
        cls, samples: Samples, scale: Scale, settings: Settings, progress: Progress
    ) -> Target:
        return cls(scale, learn_bounds(samples, scale, settings, progress))

    def priors(self) -> dict[str, Prior]:
        return {"own_share": Prior(2.5, 1.0)}

    def tuned(self, values: dict[str, Tensor], near: Profile) -> Mixed:
        return replace(self, own_share=near.times(values["own_share"].sigmoid()))

    def shared_shape(self, distance: Tensor) -> Tensor:
        return SCORES

    def shape(self, own: Tensor | None, distance: Tensor) -> Tensor:
        shared = self.shared_shape(distance)
        return (
            shared if own is None else shared.lerp(own.double(), self.own_share(distance)[:, None])
        )
