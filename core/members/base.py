"""A learner fits members on the folds; a member, bound to samples, is a predictor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from ..codec import stored
from ..data.map_area import around_samples, spread_over
from ..data.points import Estimate, Points, Samples, array
from ..numerics.chunks import pieces_needed
from ..progress import Progress
from ..settings import Settings
from ..sizes import KERNEL_FOR_EACH_FOLD
from ..targets.base import Target
from ..targets.scales import Scale

Parameters = dict[str, np.ndarray]
WIDEST = 1.0  # units of place, about a third of the survey's width: a wider gap cannot be rehearsed


class Predictor(Protocol):
    """It may also have any of the abilities in `abilities.py`."""

    def estimate(self, query: Points) -> Estimate: ...

    def influence(self, query: Points) -> sparse.csr_array:
        """(queries, samples): the change in the mean for a unit change in each sample's value."""


class Member(Protocol):
    """Fitted parameters. They predict from whichever samples they are bound to."""

    @property
    def name(self) -> str: ...

    @property
    def scale(self) -> Scale: ...

    def bind(self, samples: Samples) -> Predictor: ...


@stored("layout", "covariates classes dimensions timed spacing reach")
@dataclass(frozen=True)
class Layout:
    """The sizes that the data give a member."""

    covariates: int  # columns of x
    classes: list[int]  # of each covariate that is held as codes
    dimensions: int  # of a place, time included
    timed: bool
    spacing: float  # the typical distance between samples
    reach: float  # a place further than this from every sample is unlike the training rows


@dataclass(frozen=True)
class Plan:
    """What is settled before any learner starts."""

    settings: Settings
    samples: Samples
    layout: Layout
    unit: float  # the length of one unit of place, in metres
    target: Target
    scales: list[Scale]  # best first
    held: list[np.ndarray]  # a mask for each fold
    exposure: float = 1.0  # of a sample whose relative noise is 1

    @property
    def paired(self) -> list[np.ndarray]:
        """The folds two at a time: a costly learner trains once for each pair."""
        if len(self.held) <= 2:
            return self.held
        return [np.any(self.held[start : start + 2], 0) for start in range(0, len(self.held), 2)]

    @property
    def for_kernels(self) -> list[np.ndarray]:
        return self.held if len(self.samples) < KERNEL_FOR_EACH_FOLD else self.paired

    @cached_property
    def space(self) -> np.ndarray:
        """The samples' places, without their time."""
        return array(self.samples.points.place)[:, : self.layout.dimensions - self.layout.timed]

    @cached_property
    def widest_gap(self) -> float:
        """How far a map of the survey's area lies from the samples, at nearly its furthest."""
        if self.space.shape[1] != 2:
            return WIDEST / 2  # along lines or round the globe, a box is no map
        tree = KDTree(self.space, balanced_tree=False)
        cells = spread_over(around_samples([*tree.mins, *tree.maxes], geographic=False))
        return min(float(np.quantile(tree.query(cells)[0], 0.99)), WIDEST)

    @property
    def has_gaps(self) -> bool:
        """Whether a map has distances from the samples that the folds do not show."""
        return self.widest_gap > 1.5 * self.layout.reach

    def without(self, mask: np.ndarray) -> Samples:
        return self.samples[np.flatnonzero(~mask)]


@dataclass(frozen=True)
class Trained:
    fits: Sequence[Member]  # for each fold, or each pair of folds: a member that never saw it
    final: Member
    stopped_early: bool = False  # the held-out rows decided how long it trained
    always: bool = False  # keeps a small share even where it adds nothing
    cost: float = 1.0  # its time in a map, relative to the others'
    shapes: bool = False  # gives the distribution its shape
    local: bool = False  # knows nothing of places far from the samples
    anchor: bool = False  # far from the samples, its mean settles and its spread grows
    standby: bool = False  # takes no share among the samples

    def for_fold(self, fold: int, folds: int) -> Member:
        return self.fits[fold // pieces_needed(folds, len(self.fits))]


@dataclass(frozen=True)
class Learner:
    stage: str  # shown while it trains
    fit: Callable[[Plan, np.random.Generator, Progress], list[Trained]]  # none, if it has no use
    time: float = 1.0  # relative to the other learners
    leads: bool = False  # runs on the calling thread, which alone may use torch's random numbers


def averaged(fits: Sequence[Parameters]) -> Parameters:
    """The mean of the folds' parameters has learned from every row, at no further cost."""
    return {name: np.asarray(np.mean([each[name] for each in fits], 0)) for name in fits[0]}


def links(index: Tensor, value: Tensor, samples: int) -> sparse.csr_array:
    """(queries, samples), from each query's samples and their values. Repeats add up."""
    count, width = value.shape
    entries = (np.repeat(np.arange(count), width), array(index.expand_as(value)).ravel())
    return sparse.csr_array((array(value.double()).ravel(), entries), (count, samples))


def in_units(
    weights: sparse.csr_array, scale: Scale, centre: Tensor, sd: Tensor, y: Tensor
) -> sparse.csr_array:
    """Influence, by the chain rule, from weights that act on the member's scale."""
    slope = array(scale.expectation_slope(centre, sd))
    return sparse.csr_array(weights * slope[:, None] * array(scale.slope(y)))
