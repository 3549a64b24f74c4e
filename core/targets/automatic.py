"""The default kind: it lets the values and the held-out rows choose the shape."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from torch import Tensor

from ..codec import stored
from ..data.points import Samples, array
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior
from ..progress import Progress
from ..settings import Settings
from .base import Target
from .continuous import Gaussian, Mixed
from .curve import SCORES, standardised
from .levels import Levels, are_grades
from .limits import learn_bounds
from .scales import Bounds, Scale


@stored("flexible", "scale bounds own_share skew tail")
@dataclass(frozen=True)
class Automatic(Mixed):
    """A fitted blend of the network's shape with one that all places share:

    sinh((asinh(normal score) + skew) * tail)
    """

    skew: Profile = field(default_factory=lambda: Profile.constant(0))
    tail: Profile = field(default_factory=lambda: Profile.constant(1))

    @classmethod
    def learn(
        cls, samples: Samples, scale: Scale, settings: Settings, progress: Progress
    ) -> Target:
        if not settings.recipe.tuned:
            return Gaussian(scale, learn_bounds(samples, scale, settings, progress))
        if are_grades(samples, progress):
            levels = array(samples.y.unique())
            return Levels(scale, Bounds(*levels[[0, -1]].tolist()), levels)
        return cls(scale, learn_bounds(samples, scale, settings, progress))

    def priors(self) -> dict[str, Prior]:
        """Deep in a gap an error is the sum of many causes, and so nearer to a Gaussian."""
        near = {"skew": Prior(0, 0.2), "tail": Prior(0.1, 0.25), "own_share": Prior(0, 2.0)}
        return near | {"far_skew": Prior(0, 0.1), "far_tail": Prior(0.05, 0.1)}

    def tuned(self, values: dict[str, Tensor], near: Profile) -> Mixed:
        skew = near.between(values["skew"], values["far_skew"])
        tail = near.between(values["tail"].exp(), values["far_tail"].exp())
        return Mixed.tuned(replace(self, skew=skew, tail=tail), values, near)

    def shared_shape(self, distance: Tensor) -> Tensor:
        skew, tail = self.skew(distance)[:, None], self.tail(distance)[:, None]
        bent = ((SCORES.asinh() + skew) * tail).exp()
        return standardised(bent - 1 / bent)  # twice the sinh, which torch is slow to compute
