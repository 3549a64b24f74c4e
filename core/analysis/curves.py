"""Effect curves: the mean prediction over typical samples, as one covariate is set to each value.

This is partial dependence. Where covariates go closely together it asks about combinations that no
sample has, and says more of the model than of the world.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch

from ..data.covariates import Category, Quantity
from ..data.points import Query, array
from ..ensemble.model import Model
from ..storage.findings import SURE
from .contrasts import Contrast, Errors
from .reference import at_samples, require_numbers, typical_rows

SAMPLES = 24  # that a curve is averaged over
PERCENTILES = (2, 6, 12, 22, 35, 50, 65, 78, 88, 94, 98)  # beyond these, too few rows tell
MOST_CLASSES = 12  # the commonest, as more would not fit under a plot


@dataclass
class Curve:
    """In the target's units, and relative to the curve's own mean."""

    at: np.ndarray  # values of a quantity; for a class, its labels
    effect: np.ndarray
    margin: np.ndarray  # half of the 95% band


def _asked(
    model: Model, typical: Query, covariate: Quantity | Category
) -> tuple[np.ndarray, Query]:
    """The values to try, and the typical samples with each of them in turn."""
    coding, known = model.encoding.coding, model.panel.samples.points
    (in_x, in_codes), span = coding.columns_of(covariate.name), coding.spans[covariate.name]
    if isinstance(covariate, Quantity):
        steps = np.unique(np.percentile(array(known.x)[:, span.start], PERCENTILES, method="lower"))
        steps = steps if len(steps) > 1 else covariate.knots[[0, -1]]
        at = steps * covariate.spread + covariate.centre
        cells = np.outer(steps, np.arange(covariate.width) == 0)
    else:
        counts = (array(known.x)[:, in_x] == 1).sum(0)
        if in_codes.any():
            counts = np.bincount(array(known.codes)[:, in_codes].ravel())[1:]
        steps = np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASSES])
        at = np.array(covariate.labels, dtype=object)[steps]
        cells = steps[:, None] == np.arange(covariate.width)
    query = typical[np.tile(np.arange(len(typical)), len(at))]
    x, codes = array(query.points.x).copy(), array(query.points.codes).copy()
    x[:, in_x] = cells.repeat(len(typical), 0)
    if in_codes.any():
        codes[:, in_codes] = steps.repeat(len(typical))[:, None] + 1
    points = model.encoding.with_covariates(query.points, x)
    return at, replace(query, points=replace(points, codes=points.tensor(codes)))


@torch.no_grad()
def effect_curves(model: Model, names: list[str] | None = None) -> dict[str, Curve]:
    """By default, of every covariate. A spectrum has no one value, and so no curve."""
    require_numbers(model, "effect curves")
    coding, errors, curves = model.encoding.coding, Errors(model), {}
    typical = at_samples(model, typical_rows(model, SAMPLES))
    covariates = {each.name: each for each in coding.singles}
    spectrum = coding.spectrum and coding.spectrum.name
    for name in covariates if names is None else [each for each in names if each != spectrum]:
        at, query = _asked(model, typical, covariates[name])
        centring = np.eye(len(at)) - 1 / len(at)
        averaging = centring.repeat(len(typical), 1) / len(typical)
        curve = Contrast.of_mean(model, query).combined(averaging)
        curves[name] = Curve(at, curve.value[:, 0], SURE * np.sqrt(errors.variance(curve)))
    return curves
