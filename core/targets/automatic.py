"""The default kind: it lets the values and the held-out rows choose the shape."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Samples, array
from ..numerics.interpolation import Profile
from ..numerics.priors import Prior
from ..progress import Progress
from ..settings import Settings
from .base import Target, is_presence
from .classes import are_words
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

    skew: Tensor | float = 0.0
    tail: Tensor | float = 1.0

    @classmethod
    def kind_for(cls, cells: np.ndarray, settings: Settings) -> str:
        if (settings.recipe.tuned or settings.recipe.linked) and is_presence(cells):
            return "presence"
        return "classes" if are_words(cells) and not is_presence(cells) else settings.distribution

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
        return {"skew": Prior(0, 0.2), "tail": Prior(0.1, 0.25), "own_share": Prior(0, 2.0)}

    def tuned(self, values: dict[str, Tensor], near: Profile) -> Mixed:
        shaped = replace(self, skew=values["skew"], tail=values["tail"].exp())
        return Mixed.tuned(shaped, values, near)

    def shared_shape(self) -> Tensor:
        skew, tail = torch.as_tensor(self.skew), torch.as_tensor(self.tail)
        return standardised(((SCORES.asinh() + skew) * tail).sinh())
