"""The effects that a model has: one for each quantity, and for each class but the commonest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from ..data.covariates import Quantity
from ..data.points import Points, Query, array
from ..ensemble.model import Model
from ..naming import whole_names
from .contrasts import Contrast

STEP = 0.35  # standard deviations to each side: wide enough to see past single splits and samples
INTERCEPTS = ("const", "intercept", "constant")  # the first that no covariate is named


@dataclass(frozen=True)
class Term:
    """Of a covariate with too many classes for a term each: the effect of a place's own class,
    against an unknown one."""

    name: str
    covariate: str
    column: int  # of x; here, of the codes

    linear = False  # whether it is a column of x, as a regression's terms are

    def value(self, points: Points) -> np.ndarray:
        """What the effect is multiplied by."""
        return np.ones(len(points))

    def step(self, width: int) -> np.ndarray:
        """The change in x for one unit of the term."""
        return np.zeros(width)

    def ends(self, model: Model, points: Points) -> tuple[Points, Points, np.ndarray]:
        """Two versions of the points, and how many units lie between them."""
        unknown = points.codes.clone()
        unknown[:, self.column] = 0
        return replace(points, codes=unknown), points, np.ones(len(points))


@dataclass(frozen=True)
class Slope(Term):
    quantity: Quantity

    linear = True

    def value(self, points: Points) -> np.ndarray:
        standard = array(points.x)[:, self.column].astype(float)
        return standard * self.quantity.spread + self.quantity.centre

    def step(self, width: int) -> np.ndarray:
        return (np.arange(width) == self.column) / self.quantity.spread

    def ends(self, model: Model, points: Points) -> tuple[Points, Points, np.ndarray]:
        x, knots = array(points.x), self.quantity.knots
        changed = np.arange(x.shape[1]) == self.column
        ends = knots if len(knots) == 2 else (x - STEP, x + STEP)
        low, high = (np.where(changed, end, x) for end in ends)
        below, above = (model.encoding.with_covariates(points, end) for end in (low, high))
        return below, above, (high - low)[:, self.column] * self.quantity.spread


@dataclass(frozen=True)
class Level(Term):
    """One class, against the commonest."""

    span: slice
    reference: int

    linear = True

    def value(self, points: Points) -> np.ndarray:
        return array(points.x)[:, self.column].astype(float)

    def step(self, width: int) -> np.ndarray:
        return (np.arange(width) == self.column) * 1.0 - (np.arange(width) == self.reference)

    def ends(self, model: Model, points: Points) -> tuple[Points, Points, np.ndarray]:
        def of_class(column: int) -> Points:
            x = array(points.x).copy()
            x[:, self.span] = np.arange(x.shape[1])[self.span] == column
            return model.encoding.with_covariates(points, x)

        return of_class(self.reference), of_class(self.column), np.ones(len(points))


def terms_of(model: Model) -> list[Term]:
    """In the order that the covariates were offered."""
    coding, terms = model.encoding.coding, list[Term]()
    means = array(model.panel.samples.points.x).mean(0)
    for covariate in coding.singles:
        name, span = covariate.name, coding.spans[covariate.name]
        if isinstance(covariate, Quantity):
            terms.append(Slope(name, name, span.start, covariate))
        elif not covariate.width:
            terms.append(Term(name, name, coding.coded.index(covariate)))
        else:
            reference = span.start + int(means[span].argmax())
            for column, label in enumerate(covariate.labels, span.start):
                taken = [*coding.names, *(term.name for term in terms)]
                (own,) = whole_names([f"{name}_{label}"], taken).values()
                terms += [Level(own, name, column, span, reference)] * (column != reference)
    return terms


def contrasts_of(terms: list[Term], model: Model, query: Query) -> Iterator[Contrast]:
    """Each term's effect. The classes of one covariate share their lower end."""
    for _, together in groupby(terms, lambda term: term.covariate):
        below = None
        for term in together:
            low, high, span = term.ends(model, query.points)
            below = below or Contrast.of_mean(model, replace(query, points=low))
            yield (Contrast.of_mean(model, replace(query, points=high)) - below).times(1 / span)


def intercept_name(terms: list[Term]) -> str:
    return next(name for name in INTERCEPTS if all(name != term.name for term in terms))
