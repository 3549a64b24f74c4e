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

from ..data.covariates import Quantity
from ..data.neighbours import Search
from ..data.points import array
from ..data.scales import Bounds
from ..members.gwr import GwrPredictor
from ..model import Model, Query

STEP = 0.35  # standard deviations to each side: wide enough to see past single splits and samples
LOCAL_ROWS = 60
INTERCEPT = "const"


def _local_r2(weight: sparse.csr_array, y: np.ndarray, error: np.ndarray) -> np.ndarray:
    centred, total = y - y.mean(), weight.sum(1) + 1e-300
    spread = weight @ centred**2 - (weight @ centred) ** 2 / total
    return 1 - weight @ error**2 / np.where(spread > 0, spread, np.nan)


class LocalEffects:
    def __init__(self, model: Model) -> None:
        if model.settings.is_classic:
            # A classic coefficient does not flatten where the prediction meets a bound.
            model = replace(model, calibration=replace(model.calibration, bounds=Bounds()))
        self.model = model

    @torch.no_grad()
    def __call__(self, query: Query) -> dict[str, np.ndarray]:
        """Columns `b_NAME` and `se_NAME` for the intercept and each numeric covariate;
        `local_r2`."""
        model = self.model
        noise, local_r2 = self._local_fit(query)
        intercept, intercept_weights = model.mean(query).numpy(), model.influence(query)
        columns, intercept_doubt = {}, np.zeros(len(query))
        for quantity in model.encoding.coding.quantities:
            value, slope, weights, doubt = self._slope(query, quantity)
            columns[f"b_{quantity.name}"] = slope
            columns[f"se_{quantity.name}"] = np.sqrt(weights.power(2).sum(1) * noise + doubt)
            intercept = intercept - slope * value
            intercept_weights = intercept_weights - weights * value[:, None]
            intercept_doubt += doubt * value**2
        error = np.sqrt(intercept_weights.power(2).sum(1) * noise + intercept_doubt)
        first = next(
            name for name in (INTERCEPT, "intercept", "constant") if f"b_{name}" not in columns
        )
        return {f"b_{first}": intercept, f"se_{first}": error, **columns, "local_r2": local_r2}

    def _slope(
        self, query: Query, quantity: Quantity
    ) -> tuple[np.ndarray, np.ndarray, sparse.csr_array, np.ndarray]:
        """The covariate's value, the slope, the samples' weights in it, and the members'
        variance."""
        model, column = self.model, self.model.encoding.coding.spans[quantity.name].start
        here = array(query.points.x[:, column]).astype(float)
        low, high = here - STEP, here + STEP
        if len(quantity.knots) == 2:
            low, high = (np.full(len(here), end) for end in quantity.knots)
        below, above = (model.with_column(query, column, end) for end in (low, high))
        span = (high - low) * quantity.spread
        before, after = (model.evidence(each, shaped=False) for each in (below, above))
        slope = (model.calibration.mean(after) - model.calibration.mean(before)).numpy() / span
        each = (after.means - before.means).numpy() / span[:, None]
        doubt = (
            after.shares.numpy() * (each - (after.shares.numpy() * each).sum(1)[:, None]) ** 2
        ).sum(1)
        weights = sparse.csr_array(
            (model.influence(above) - model.influence(below)) / span[:, None]
        )
        return here * quantity.spread + quantity.centre, slope, weights, doubt

    def _local_fit(self, query: Query) -> tuple[np.ndarray | float, np.ndarray]:
        """The noise variance around each place, and the local R²."""
        model, first = self.model, self.model.predictors[0]
        if isinstance(first, GwrPredictor):
            error, noise = self._gwr_fit
            return noise, _local_r2(
                model.matrix(first.kernel_weights(query.points)), model.y, error
            )
        held, search = self._held_out
        index, taper, _ = search.tapered(array(query.points.place), LOCAL_ROWS)
        entries = (np.repeat(np.arange(len(index)), index.shape[1]), index.ravel())
        weight = sparse.csr_array((taper.ravel() + 1e-12, entries), (len(index), len(held)))
        error = model.errors[held]
        return weight @ error**2 / weight.sum(1), _local_r2(weight, model.y[held], error)

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, Search]:
        held = np.flatnonzero(~np.isnan(self.model.errors))
        return held, Search(self.model.known.place[held], self.model.known.site[held])

    @cached_property
    def _gwr_fit(self) -> tuple[np.ndarray, float]:
        """In-sample errors, and the noise variance on n - 2 tr(S) + tr(S'S) degrees of freedom."""
        model, gwr = self.model, self.model.predictors[0]
        assert isinstance(gwr, GwrPredictor)
        error = model.y - array(gwr.estimate(model.samples.points).mean)
        _, trace, squared_trace = gwr.fit_statistics()
        return error, float(np.mean(error**2) / max(1 - 2 * trace + squared_trace, 1e-9))
