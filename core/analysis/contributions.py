"""A prediction as a sum of parts: Shapley values of the location and of each covariate.

    worth(S) = the mean, over the samples, of the prediction with the inputs in S taken from the
               place and all the others from the sample
    part(j)  = the mean, over all orders of the inputs, of what adding j adds to the worth

The parts always add up. Two shortcuts make them quick, and neither costs anything where the effects
simply add: a few typical samples stand for all, with the difference measured once; and with many
inputs, each of those samples takes one order and its reverse, which is exact for pairs of inputs.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch

from ..data.points import Query
from ..ensemble.model import Model
from ..naming import whole_names
from ..numerics.chunks import chunks
from .reference import at_samples, require_numbers, typical_rows

EXACT_INPUTS = 5  # up to here all subsets cost no more than a few orders would
PREDICTIONS = 240  # for each place: a thousand places then take well under a minute
BACKGROUND = 4, 48  # samples; beyond, the parts no longer move
CENTRING = 30_000, 2048  # the predictions that may go into the base, and the most samples
AT_ONCE = 32_768  # predictions


@dataclass
class _Mixes:
    """Mixes of a place and a sample, and what each one's prediction adds to each input's part."""

    own: np.ndarray  # (mixes, inputs): which come from the place; first none of them, last all
    factors: np.ndarray  # (mixes, inputs)


def _all_subsets(inputs: int) -> _Mixes:
    own = np.array(list(product([False, True], repeat=inputs)))
    share = np.array([1 / (inputs * math.comb(inputs - 1, size)) for size in range(inputs)])
    others = own.sum(1, keepdims=True) - own
    return _Mixes(own, np.where(own, 1, -1) * share[others])


def _there_and_back(inputs: int, rng: np.random.Generator) -> _Mixes:
    turn, sizes = rng.permutation(inputs), np.arange(inputs + 1)[:, None]
    (there, factors), (back, reverse) = (
        (order < sizes, ((order == sizes - 1) * 1.0 - (order == sizes)) / 2)
        for order in (turn, inputs - 1 - turn)
    )
    ends = factors + reverse
    return _Mixes(
        np.vstack([there[:-1], back[1:]]),
        np.vstack([ends[:1], factors[1:-1], reverse[1:-1], ends[-1:]]),
    )


class Contributions:
    """Columns `c_base`, `c_location` and `c_NAME`, and their sum, `pred_mean`. The location takes
    the time with it. `background` is the number of samples that stand for all; 0 is automatic."""

    @torch.no_grad()
    def __init__(self, model: Model, background: int = 0) -> None:
        require_numbers(model, "contributions")
        coding, rng, rows = model.encoding.coding, np.random.default_rng(0), len(model.y)
        self.model, inputs = model, 1 + len(coding.names)
        own = whole_names([f"c_{name}" for name in coding.names], ["c_base", "c_location"])
        self.names = ["c_location", *own.values()]
        # For each column of x and of the codes, the input that it belongs to.
        self.in_x = torch.zeros(model.panel.samples.points.x.shape[1], dtype=torch.int64)
        for number, name in enumerate(coding.names, 1):
            self.in_x[coding.spans[name]] = number
        self.in_codes = [1 + coding.names.index(each.name) for each in coding.coded]

        def mixes() -> _Mixes:
            return _all_subsets(inputs) if inputs <= EXACT_INPUTS else _there_and_back(inputs, rng)

        cost = max(len(mixes().own) - 2, 1)
        count = background or int(np.clip(PREDICTIONS // cost, *BACKGROUND))
        self.background = at_samples(model, typical_rows(model, count))
        self.plain = model.mean(self.background).numpy()
        self.mixes = [mixes() for _ in self.plain]
        self.base, self.shift = self.plain.mean(), np.zeros(inputs)
        if count < rows:
            turns = max(2, min(CENTRING[0] // cost, CENTRING[1]) // count)
            self._centre(np.resize(np.arange(rows), turns * count))

    def _centre(self, rows: np.ndarray) -> None:
        """Against all the samples, their own parts would average to nothing. Each of the `rows`
        is set against one row of the background."""
        count = len(self.plain)
        samples = at_samples(self.model, rows)
        means = self.model.mean(samples).numpy()
        turns = [np.arange(other, len(samples), count) for other in range(count)]
        parts = [self._parts(samples[some], means[some], [n]) for n, some in enumerate(turns)]
        self.base, self.shift = means.mean(), np.vstack(parts).mean(0)

    def _mixed(self, query: Query, others: Query, own: torch.Tensor) -> Query:
        mine, theirs, here = query.points, others.points, own.to(query.points.x.device)
        in_x, in_codes, located = here[:, self.in_x], here[:, self.in_codes], here[:, 0]
        points = replace(
            mine,
            place=mine.place.where(located[:, None], theirs.place),
            order=mine.order.where(located, theirs.order),
            x=mine.x.where(in_x, theirs.x),
            ranks=mine.ranks.where(in_x, theirs.ranks),
            codes=mine.codes.where(in_codes, theirs.codes),
        )
        distance = query.distance.where(own[:, 0], others.distance)
        return replace(query, points=points, distance=distance)

    def _parts(self, query: Query, means: np.ndarray, others: list[int]) -> np.ndarray:
        """(places, inputs), against these rows of the background."""
        mixes = [self.mixes[each] for each in others]
        parts = np.outer(means, sum(each.factors[-1] for each in mixes))
        parts += self.plain[others] @ np.array([each.factors[0] for each in mixes])
        own, factors = (np.vstack([getattr(e, k)[1:-1] for e in mixes]) for k in ("own", "factors"))
        other = np.repeat(others, len(own) // len(others))
        for some in chunks(len(query), AT_ONCE // len(own)) if len(own) else ():
            rows = np.arange(len(query))[some]
            place, mix = rows.repeat(len(own)), np.tile(np.arange(len(own)), len(rows))
            mixed = self._mixed(query[place], self.background[other[mix]], torch.tensor(own[mix]))
            parts[some] += self.model.mean(mixed).numpy().reshape(len(rows), -1) @ factors
        return parts / len(others)

    @torch.no_grad()
    def __call__(self, query: Query) -> dict[str, np.ndarray]:
        means = self.model.mean(query).numpy()
        parts = self._parts(query, means, list(range(len(self.mixes)))) - self.shift
        columns = {"pred_mean": means, "c_base": np.full(len(query), self.base)}
        columns |= zip(self.names, parts.T, strict=True)
        exposure = 1 if query.exposure is None else query.exposure.numpy()
        return {name: values * exposure for name, values in columns.items()}
