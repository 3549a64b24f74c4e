"""The kriging member's covariance function.

    constant + linear + exponential in space
    + linear x exponential            (coefficients that vary over space)
    + Matérn in covariates and space  (smooth effects and their interactions)
    + Matérn across the whole survey  (without covariates; see below)
    + terms for a shared class, a shared site, and what a place keeps through time

Each covariate has its own scale in each term, and priors pull those scales together. A sum or a
product of covariances is a covariance; the Matérn term has smoothness 3/2: (1 + d) exp(-d).

Close samples show a smooth surface, and far ones a regional pattern. One Matérn term that served
both would carry the slope inside a cluster far out into the gap around it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Points
from ..numerics.chunks import chunks
from ..numerics.distances import FARTHEST, distances
from ..numerics.priors import Prior, Priors
from .base import Layout

MATERN = ("smooth", "regional")
LEVELLING = 5.0  # units of place, some one and a half surveys, over which a plane levels off
ELEMENTS = 2**17  # kernel values computed at a time: few enough to stay in the cache
DIFFUSE = 30.0  # a prior spread so wide that the trend is as good as free, as in universal kriging


@stored("kernel", "covariates coded dimensions timed spacing classic")
@dataclass(frozen=True)
class KernelForm:
    """Which terms the kernel has."""

    covariates: int
    coded: int
    dimensions: int  # of space alone
    timed: bool
    spacing: float  # the typical distance between samples
    classic: bool  # universal kriging: a linear trend and an exponential covariance

    @classmethod
    def of(cls, layout: Layout) -> KernelForm:
        counts = layout.covariates, len(layout.classes), layout.dimensions - layout.timed
        return cls(*counts, layout.timed, layout.spacing, classic=False)

    def priors(self, all_round: float) -> Priors:
        """Of logs, for a target of variance 1. A range starts between the samples' spacing and the
        survey's size, and the covariates share one variance however many they are. `all_round`
        is 1 if a sample's neighbours lie in all directions, and 0 on parallel transects, which
        cannot show how the short ranges differ by direction."""
        p, rate = self.covariates, -0.5 * math.log(4 * self.spacing)
        per_covariate = -0.5 * math.log(max(p, 1))
        regional = {"regional": Prior(-1.0, 1.0), "regional_rate": Prior(0.0, 0.5)}
        regional["regional_slope"] = Prior(-1.5, 1.0)
        fine = (rate - math.log(self.spacing)) / 2
        return Priors(
            **({} if p or self.classic else regional),
            noise=Prior(-2.0, 2.5),
            exposure_noise=Prior(-2.0, 2.5),
            site=Prior(-3.0, 2.0),
            constant=Prior(0.0, 1.0),
            level=Prior(0.0, 0.3, 2),
            slope=Prior(per_covariate - 0.7, 1.5),
            slopes=Prior(0.0, 1.0, p),
            space=Prior(-1.5, 2.5),
            space_rate=Prior(rate, 1.5),
            stretch=Prior(0.0, 0.01 + 0.24 * all_round, 2),
            varying=Prior(per_covariate - 1.5, 1.5),
            varyings=Prior(0.0, 1.0, p),
            varying_rate=Prior(0.0, 1.0),
            smooth=Prior(-1.2, 2.0),
            smooth_rate=Prior(0.0, 1.5) if p else Prior(fine, 1.0),
            effect=Prior(per_covariate - 0.3, 1.0),
            effects=Prior(0.0, 1.0, p),
            classes=Prior(-3.0, 2.0, self.coded),
            time_rates=Prior(0.0, 2.5, 3),
            lasting=Prior(-2.5, 2.0),
            lasting_rate=Prior(rate, 1.5),
        )


class Kernel:
    """`log` has a value for each of the form's priors. They may have leading dimensions, for one
    kernel to each batch of points."""

    def __init__(self, form: KernelForm, log: dict[str, Tensor], slopes: Tensor) -> None:
        self.form, self.slopes = form, slopes
        self.log = {name: value[..., None, :] for name, value in log.items()}

    def _size(self, name: str) -> Tensor:
        return self.log[name].exp()

    def _space(self, points: Points) -> Tensor:
        space = points.place[..., : self.form.dimensions]
        if self.form.dimensions != 2:
            return space
        # The exponential of a symmetric matrix without trace: a stretch along any direction.
        a, b = self.log["stretch"].unbind(-1)
        norm = (a * a + b * b + 1e-12).sqrt()
        cosh, sinh = norm.cosh(), norm.sinh() / norm
        east, north = space.unbind(-1)
        return torch.stack(
            [
                (cosh + sinh * a) * east + sinh * b * north,
                sinh * b * east + (cosh - sinh * a) * north,
            ],
            -1,
        )

    def features(self, points: Points, x: Tensor) -> dict[str, Tensor]:
        """`x` is what the effects are linear in."""
        form, space, x = self.form, self._space(points), x[..., : self.form.covariates].double()

        def scaled(term: int, rate: str, space: Tensor = space) -> Tensor:
            if not form.timed:
                return space * self._size(rate)
            time = points.place[..., -1:] * self._size("time_rates")[..., term, None]
            return torch.cat([space, time], -1) * self._size(rate)

        one = torch.ones_like(space[..., :1])
        slopes = DIFFUSE if form.classic else self._size("slope") * self._size("slopes")
        constant = DIFFUSE if form.classic else self._size("constant").sqrt()
        noise = self._size("noise") + self._size("exposure_noise") * points.noise[..., None]
        features = {
            "linear": torch.cat([one * constant, x * slopes], -1),
            "space": scaled(0, "space_rate"),
            "codes": points.codes,
            "noise": noise / points.readings[..., None] + 1e-5,
            "site": points.site[..., None],
        }
        if form.timed:
            features["lasting"] = space * self._size("lasting_rate")
        if "regional" in self.log:
            # Not stretched: the grain of the short ranges says nothing of the region's.
            plain = points.place[..., : form.dimensions]
            features["regional"] = scaled(2, "regional_rate", plain)
            plane = LEVELLING * (plain / LEVELLING).tanh() * self._size("regional_slope")
            features["linear"] = torch.cat([features["linear"], plane], -1)
        if not form.classic:
            softened = ((points.ranks + points.x.clamp(-4, 4)) / 2)[..., : form.covariates]
            effects = softened * self._size("effect") * self._size("effects")
            features["smooth"] = torch.cat([scaled(1, "smooth_rate"), effects], -1)
            if form.covariates:
                # Signal and noise may grow with the level that the covariates suggest.
                growth = (self.log["level"] * 2 * torch.tanh(x @ self.slopes[..., None] / 2)).exp()
                features["level"] = growth[..., :1]
                features["noise"] = features["noise"] * growth[..., 1:].square()
                features["varying"] = x * self._size("varying") * self._size("varyings")
                features["varying_space"] = scaled(2, "varying_rate")
        if points.error is not None:
            features["noise"] = features["noise"] + (points.error / points.readings)[..., None]
        return features

    def between(
        self, a: dict[str, Tensor], b: dict[str, Tensor], dtype: torch.dtype = torch.float64
    ) -> Tensor:
        def far(term: str) -> Tensor:
            return distances(a[term], b[term], dtype, FARTHEST)

        def product(term: str) -> Tensor:
            return a[term].to(dtype) @ b[term].to(dtype).mT

        def size(name: str) -> Tensor:
            return self._size(name).to(dtype)

        total = (self.log["space"].to(dtype) - far("space")).exp_()
        for term in (term for term in MATERN if term in a):
            distance = far(term)
            decay = (self.log[term].to(dtype) - distance).exp_()
            total = (total + decay).addcmul_(distance, decay)
        if "level" in a:
            total = total * product("level") + product("varying") * torch.exp(-far("varying_space"))
        if "lasting" in a:
            total = total + size("lasting") * torch.exp(-far("lasting"))
        for column in range(self.form.coded):
            mine, theirs = a["codes"][..., column, None], b["codes"][..., None, :, column]
            total = total + size("classes")[..., column, None] * ((mine == theirs) & (mine > 0))
        return total + product("linear")

    def among(
        self, a: dict[str, Tensor], b: dict[str, Tensor], dtype: torch.dtype = torch.float64
    ) -> Tensor:
        """Between samples, which may share a site."""
        shared = self._size("site").to(dtype) * (a["site"] == b["site"].mT)
        return self.between(a, b, dtype) + shared

    def lower_triangle(self, samples: dict[str, Tensor]) -> Tensor:
        """All of `among` that a factorisation reads, in bands that stay in the cache."""
        *batch, size, _ = samples["space"].shape
        matrix = samples["space"].new_zeros(*batch, size, size)
        for band in chunks(size, ELEMENTS // size):
            rows, columns = (
                {key: value[..., part, :] for key, value in samples.items()}
                for part in (band, slice(band.stop))
            )
            matrix[..., band, : band.stop] = self.among(rows, columns)
        return matrix

    def variance(self, a: dict[str, Tensor]) -> Tensor:
        """The prior variance at a new place, without the noise."""
        total = self._size("space") + sum(self._size(term) for term in MATERN if term in a)
        if "level" in a:
            total = total * a["level"].square() + a["varying"].square().sum(-1, keepdim=True)
        if "lasting" in a:
            total = total + self._size("lasting")
        total = total + self._size("classes").sum(-1, keepdim=True) + self._size("site")
        return total[..., 0] + a["linear"].square().sum(-1)
