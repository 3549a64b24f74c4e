"""Local effects in the data's units, with standard errors, and local R².

An effect is the slope of the whole model's mean, by a central difference. That slope is a weighted
sum of the samples' values, so its standard error follows as in GWR: the root of the sum of squared
weights times the noise variance. Where members disagree on a slope, that is added.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from ..data.points import Query, array
from ..ensemble.model import Model
from ..members.abilities import Regressing
from ..members.base import links
from ..numerics import TINY
from ..numerics.neighbours import Search
from ..numerics.ridge import with_intercept
from ..targets.scales import Bounds

STEP = 0.35  # standard deviations to each side: wide enough to see past single splits and samples
LOCAL_ROWS = 60  # enough for a local variance to about a fifth
INTERCEPTS = ("const", "intercept", "constant")  # the first that no covariate is named
Effects = tuple[np.ndarray, np.ndarray, np.ndarray]  # slopes and their errors, and the local R²


def _local_r2(weight: sparse.csr_array, y: np.ndarray, error: np.ndarray) -> np.ndarray:
    centred, total = y - y.mean(), weight.sum(1) + TINY
    spread = weight @ centred**2 - (weight @ centred) ** 2 / total
    return 1 - weight @ error**2 / np.where(spread > 0, spread, np.nan)


class LocalEffects:
    def __init__(self, model: Model) -> None:
        if not model.settings.recipe.tuned:
            # A textbook coefficient does not flatten where the prediction meets a bound.
            target = replace(model.blend.target, bounds=Bounds())
            model = replace(model, blend=replace(model.blend, target=target))
        coding = model.encoding.coding
        self.model, self.quantities = model, coding.quantities
        self.columns = [coding.spans[each.name].start for each in self.quantities]

    @torch.no_grad()
    def __call__(self, query: Query) -> dict[str, np.ndarray]:
        """Columns `b_NAME` and `se_NAME` for the intercept and each numeric covariate;
        `local_r2`."""
        names, panel = [each.name for each in self.quantities], self.model.panel
        centres, spreads = np.reshape([(q.centre, q.spread) for q in self.quantities], (-1, 2)).T
        values = array(query.points.x)[:, self.columns] * spreads + centres
        own = panel.able(Regressing) if len(panel.members) == 1 else None
        slopes, errors, local_r2 = (
            self._own(own, query, values, spreads) if own else self._by_differences(query, values)
        )
        intercept = self.model.mean(query).numpy() - (slopes * values).sum(1)
        first = next(name for name in INTERCEPTS if name not in names)
        columns: dict[str, np.ndarray] = {}
        for name, slope, error in zip(
            [first, *names], [intercept, *slopes.T], errors.T, strict=True
        ):
            columns |= {f"b_{name}": slope, f"se_{name}": error}
        return columns | {"local_r2": local_r2}

    def _own(
        self, own: Regressing, query: Query, values: np.ndarray, spreads: np.ndarray
    ) -> Effects:
        here = array(with_intercept(query.points.x))
        units = np.eye(here.shape[1])[np.add(self.columns, 1, dtype=int)] / spreads[:, None]
        steps = np.tile(units, (len(here), 1, 1))
        steps = np.concatenate([(here - values @ units)[:, None], steps], 1)
        slopes, errors = map(array, own.effects(query.points, query.points.tensor(steps)))
        weight, error = own.local_fit(query.points)
        return slopes[:, 1:], errors, _local_r2(weight, self.model.y, error)

    def _by_differences(self, query: Query, values: np.ndarray) -> Effects:
        model = self.model
        index, taper, _ = self._held_out.tapered(array(query.points.place), LOCAL_ROWS)
        near = links(torch.tensor(index), torch.tensor(taper + 1e-12), len(model.held))
        noise = near @ model.errors**2 / near.sum(1)
        slopes, variances = np.zeros((2, len(query), 1 + len(self.columns)))
        intercept_weights = model.influence(query)
        for number, value in enumerate(values.T):
            slopes[:, number + 1], weights, doubt = self._slope(query, number)
            variances[:, number + 1] = weights.power(2).sum(1) * noise + doubt
            intercept_weights = intercept_weights - weights * value[:, None]
            variances[:, 0] += doubt * value**2
        variances[:, 0] += intercept_weights.power(2).sum(1) * noise
        return slopes[:, 1:], np.sqrt(variances), _local_r2(near, model.y[model.held], model.errors)

    def _slope(self, query: Query, number: int) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        """For one quantity: the slope, the samples' weights in it, and the members' variance."""
        model, quantity, x = self.model, self.quantities[number], array(query.points.x)
        changed = np.arange(x.shape[1]) == self.columns[number]
        ends = quantity.knots if len(quantity.knots) == 2 else (x - STEP, x + STEP)
        low, high = (np.where(changed, end, x) for end in ends)
        below, above = (
            replace(query, points=model.encoding.with_covariates(query.points, end))
            for end in (low, high)
        )
        span = (high - low)[:, changed] * quantity.spread
        before, after = model.estimates(below), model.estimates(above)
        rise = model.blend(after, above).mean - model.blend(before, below).mean
        each, shares = (
            array(after.mean - before.mean) / span,
            array(model.blend.shares(query.distance)),
        )
        doubt = (shares * (each - (shares * each).sum(1)[:, None]) ** 2).sum(1)
        weights = sparse.csr_array((model.influence(above) - model.influence(below)) / span)
        return rise.numpy() / span[:, 0], weights, doubt

    @cached_property
    def _held_out(self) -> Search:
        points = self.model.panel.samples.points[self.model.held]
        return Search(array(points.place), array(points.site))
