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
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..codec import stored
from ..data.points import Points
from ..numerics.chunks import chunks
from ..numerics.distances import decay, squared_distances
from ..numerics.priors import Prior, Priors
from ..numerics.solve import weighted_sums
from .base import Layout

Features = dict[str, Tensor]


class Term(NamedTuple):
    rate: str  # the parameter that is one over its range
    time_rate: int | None  # which of the time's rates it has
    smoothness: float  # Matérn's


TERMS = {
    "space": Term("space_rate", 0, 0.5),
    "smooth": Term("smooth_rate", 1, 1.5),
    "regional": Term("regional_rate", 2, 1.5),
    "varying": Term("varying_rate", 2, 0.5),
    "lasting": Term("lasting_rate", None, 0.5),
}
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
        has = {"space": True, "smooth": not form.classic, "regional": "regional" in log}
        has |= {"varying": form.covariates > 0 and not form.classic, "lasting": form.timed}
        self.terms = [term for term in TERMS if has[term]]
        self._sizes: dict[str, Tensor] = {}

    def _size(self, name: str) -> Tensor:
        if name not in self._sizes:
            self._sizes[name] = self.log[name].exp()
        return self._sizes[name]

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

    def _rate(self, term: str) -> Tensor:
        return self._size(TERMS[term].rate)

    def _time_rate(self, term: str) -> Tensor | None:
        column = TERMS[term].time_rate if self.form.timed else None
        return None if column is None else self._size("time_rates")[..., column, None]

    def features(self, points: Points, x: Tensor) -> Features:
        """`x` is what the effects are linear in."""
        form, space, x = self.form, self._space(points), x[..., : self.form.covariates].double()
        one = torch.ones_like(space[..., :1])
        slopes = DIFFUSE if form.classic else self._size("slope") * self._size("slopes")
        constant = DIFFUSE if form.classic else self._size("constant").sqrt()
        noise = self._size("noise") + self._size("exposure_noise") * points.noise[..., None]
        features = {
            "linear": torch.cat([one * constant, x * slopes], -1),
            "space": space,
            "noise": noise / points.readings[..., None] + 1e-5,
            "site": points.site[..., None],
        }
        if form.coded:
            features["codes"] = points.codes
        if form.timed:
            features["time"] = points.place[..., -1:]
        if "regional" in self.terms:
            # Not stretched: the grain of the short ranges says nothing of the region's.
            plain = features["regional"] = points.place[..., : form.dimensions]
            plane = LEVELLING * (plain / LEVELLING).tanh() * self._size("regional_slope")
            features["linear"] = torch.cat([features["linear"], plane], -1)
        if "varying" in self.terms:
            softened = ((points.ranks + points.x.clamp(-4, 4)) / 2)[..., : form.covariates]
            features["effects"] = softened * self._size("effect") * self._size("effects")
            # Signal and noise may grow with the level that the covariates suggest.
            growth = (self.log["level"] * 2 * torch.tanh(x @ self.slopes[..., None] / 2)).exp()
            features["level"] = growth[..., :1]
            features["noise"] = features["noise"] * growth[..., 1:].square()
            features["varying"] = x * self._size("varying") * self._size("varyings")
        if points.error is not None:
            features["noise"] = features["noise"] + (points.error / points.readings)[..., None]
        return features

    def position(self, term: str, a: Features) -> Tensor:
        """Coordinates in which the term's range is 1."""
        axes = [a["regional" if term == "regional" else "space"] * self._rate(term)]
        if (time_rate := self._time_rate(term)) is not None:
            axes.append(a["time"] * time_rate * self._rate(term))
        return torch.cat(axes + ([a["effects"]] if term == "smooth" and "effects" in a else []), -1)

    def amplitude(self, term: str, a: Features) -> Tensor:
        """The term is the product of two rows' amplitudes, times its decay."""
        if term == "varying":
            return a["varying"]
        levelled = "level" in a and term != "lasting"
        return (self.log[term] / 2).exp() * (
            a["level"] if levelled else torch.ones_like(a["noise"])
        )

    def _decays(self, a: Features, b: Features, dtype: torch.dtype) -> Iterator[tuple[str, Tensor]]:
        """Each term's correlation. Where they can, they share their distances."""
        squares, lengths = squared_distances(a["space"], b["space"], dtype), None
        lags = (a["time"] - b["time"].mT).to(dtype).square() if self.form.timed else squares
        for term in self.terms:
            own, rate = squares, self._rate(term).to(dtype)
            if term == "regional":
                own = squared_distances(a[term], b[term], dtype)
            if (time_rate := self._time_rate(term)) is not None:
                own = torch.addcmul(own, lags, time_rate.to(dtype).square())
            if term == "smooth" and "effects" in a:
                mine, theirs = ((each["effects"] / rate).to(dtype) for each in (a, b))
                own = squared_distances(mine, theirs, dtype).add_(own)
            if own is squares:
                length = lengths = squares.sqrt() if lengths is None else lengths
            else:
                length = own.sqrt_()
            yield term, decay(length, rate, TERMS[term].smoothness)

    def _of_classes(self, a: Features, b: Features, dtype: torch.dtype) -> Iterator[Tensor]:
        for column in range(self.form.coded):
            mine, theirs = a["codes"][..., column, None], b["codes"][..., None, :, column]
            size = self._size("classes")[..., column, None].to(dtype)
            yield size * ((mine == theirs) & (mine > 0))

    def between(self, a: Features, b: Features, dtype: torch.dtype = torch.float64) -> Tensor:
        total = a["linear"].to(dtype) @ b["linear"].to(dtype).mT
        levels = a["level"].to(dtype) * b["level"].to(dtype).mT if "level" in a else None
        for term, correlation in self._decays(a, b, dtype):
            if term == "varying":
                total.addcmul_(correlation, a[term].to(dtype) @ b[term].to(dtype).mT)
            elif levels is None or term == "lasting":
                total.addcmul_(correlation, self._size(term).to(dtype))
            else:
                total.addcmul_(correlation, levels * self._size(term).to(dtype))
        return sum(self._of_classes(a, b, dtype), total)

    def times(self, a: Features, b: Features, load: Tensor, dtype: torch.dtype) -> Tensor:
        """`between(a, b) @ load`. One column needs only a fraction of the passes over the pairs."""
        if load.shape[-1] > 1:
            return weighted_sums(self.between(a, b, dtype), load).double()
        total = a["linear"] @ (b["linear"].mT @ load)
        for term, correlation in self._decays(a, b, dtype):
            summed = weighted_sums(correlation, self.amplitude(term, b) * load)
            total += (self.amplitude(term, a) * summed).sum(-1, keepdim=True)
        return sum((weighted_sums(each, load) for each in self._of_classes(a, b, dtype)), total)

    def among(self, a: Features, b: Features, dtype: torch.dtype = torch.float64) -> Tensor:
        """Between samples, which may share a site."""
        shared = (a["site"] == b["site"].mT).to(dtype)
        return self.between(a, b, dtype).addcmul_(shared, self._size("site").to(dtype))

    def lower_triangle(self, samples: Features, dtype: torch.dtype = torch.float64) -> Tensor:
        """All of `among` that a factorisation reads, in bands that stay in the cache."""
        *batch, size, _ = samples["space"].shape
        matrix = samples["space"].new_zeros(*batch, size, size, dtype=dtype)
        for band in chunks(size, ELEMENTS // size):
            rows, columns = (
                {key: value[..., part, :] for key, value in samples.items()}
                for part in (band, slice(band.stop))
            )
            matrix[..., band, : band.stop] = self.among(rows, columns, dtype)
        return matrix

    def variance(self, a: Features) -> Tensor:
        """The prior variance at a new place, without the noise."""
        parts = [a["linear"], *(self.amplitude(term, a) for term in self.terms)]
        shared = self._size("classes").sum(-1) + self._size("site")[..., 0]
        return torch.cat(parts, -1).square().sum(-1) + shared
