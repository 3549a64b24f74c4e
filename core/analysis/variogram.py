"""The variogram of what a linear trend leaves: the samples' own, and the kriging member's.

    semivariance(a, b) = (value(a) - value(b))² / 2
    fitted(a, b)       = (C(a, a) + C(b, b)) / 2 - C(a, b) + noise

The fitted one is read off the covariance function C, whatever terms that has. Before it is set
beside the samples' own, the same trend is taken off it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ..data.points import Points, array
from ..ensemble.model import Model
from ..members.abilities import Correlating
from ..members.trend import linear_inputs
from ..numerics import TINY
from ..numerics.chunks import chunks, evenly
from ..numerics.ridge import with_intercept
from ..sizes import REGRESSED
from ..storage.findings import Variogram

BINS = 15
REACH = 1 / 3  # of the survey's diagonal: longer pairs all come from its edges
PAIRS = 20_000  # enough for each bin to a few percent, and quick beside a fit
TREND_ROWS = 300  # enough to tell what a trend takes of a covariance
LEVELS_OFF = 0.05  # the correlation that is left at the range
PROBES = 8  # samples at which the covariance is read, as it may depend on their covariates
LAGS = np.geomspace(1e-3, 1e3, 73)  # in the survey's own size
DIRECTIONS = np.radians([0, 60, 120])  # three fix an ellipse


def _singly(kriging: Correlating, points: Points) -> dict[str, torch.Tensor]:
    """Each row's features as a batch of its own, so that the kernel takes pairs."""
    return {name: each[:, None] for name, each in kriging.features(points).items()}


def _fitted(kriging: Correlating, a: Points, b: Points) -> np.ndarray:
    """For each pair of rows, without the noise."""

    one, other, between = _singly(kriging, a), _singly(kriging, b), kriging.kernel.between
    return array((between(one, one) + between(other, other)) / 2 - between(one, other))[:, 0, 0]


def _nuggets(kriging: Correlating, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Each row's noise, and the variance that only rows at its site share."""
    own = _singly(kriging, points)
    shared = kriging.kernel.among(own, own) - kriging.kernel.between(own, own)
    return array(own["noise"])[:, 0, 0], array(shared)[:, 0, 0]


def _pairs(model: Model, dimensions: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """All of them; or, of many samples, random ones with a partner at a random distance."""
    place, rng = model.panel.tree.data, np.random.default_rng(0)
    if len(place) ** 2 <= 4 * PAIRS and not model.encoding.timed:
        return np.triu_indices(len(place), 1)
    first, step = rng.integers(len(place), size=PAIRS), rng.normal(size=(PAIRS, place.shape[1]))
    step[:, dimensions:] = 0
    step *= (reach * rng.random(PAIRS) / np.linalg.norm(step, axis=1))[:, None]
    second = model.panel.tree.query(place[first] + step)[1]
    pairs = np.unique(np.minimum(first, second) * len(place) + np.maximum(first, second))
    first, second = np.divmod(pairs, len(place))
    return first[first != second], second[first != second]


def _design(kriging: Correlating, points: Points) -> np.ndarray:
    return array(with_intercept(linear_inputs(points, kriging.scale)))


def _residuals(model: Model, kriging: Correlating) -> np.ndarray:
    samples, rows = model.panel.samples, evenly(len(model.y), REGRESSED)
    design, z = _design(kriging, samples.points), array(kriging.scale.forward(samples.y))
    return z - design @ np.linalg.lstsq(design[rows], z[rows], rcond=1e-6)[0]


def _taken_by_trend(
    kriging: Correlating, known: Points, points: Points, pairs: np.ndarray
) -> np.ndarray:
    """How much of each pair's semivariance goes with a linear trend fitted to the `known` rows."""
    fit, theirs = np.linalg.pinv(_design(kriging, known), 1e-6), kriging.features(known)

    def with_slopes(some: Points) -> np.ndarray:
        return array(kriging.kernel.between(kriging.features(some), theirs)) @ fit.T

    cross = np.vstack([with_slopes(points[rows]) for rows in chunks(len(points), 512)])
    design, of_slopes = _design(kriging, points), fit @ with_slopes(known)
    own = cross - design @ of_slopes / 2
    return np.einsum("pc,pc->p", *(each[pairs[0]] - each[pairs[1]] for each in (design, own)))


def _structure(kriging: Correlating, probes: Points, flat: bool) -> tuple[float, np.ndarray]:
    """The partial sill, and the range in each direction."""
    angles = DIRECTIONS if flat else DIRECTIONS[:1]
    steps = np.zeros((len(angles), len(LAGS), 1, probes.place.shape[1]))
    steps[..., 0, :2] = np.c_[np.sin(angles), np.cos(angles)][:, None] * LAGS[:, None]
    starts = probes[np.tile(np.arange(len(probes)), len(angles) * len(LAGS))]
    ends = replace(starts, place=(probes.place + probes.tensor(steps)).flatten(0, 2))
    curves = _fitted(kriging, starts, ends).reshape(len(angles), len(LAGS), -1).mean(-1)
    # An exponential's log is straight, so that its range comes out exactly.
    decay = -np.log((1 - curves / (curves[:, -1:] + TINY)).clip(1e-12))
    ranges = [np.interp(-np.log(LEVELS_OFF), np.maximum.accumulate(each), LAGS) for each in decay]
    return float(curves[:, -1].mean()), np.array(ranges)


def _ellipse(ranges: np.ndarray) -> tuple[float, float, float]:
    """The longest range, the shortest, and the longest's bearing."""
    if len(ranges) < len(DIRECTIONS):
        return ranges[0], ranges[0], 0.0
    east, north = np.sin(DIRECTIONS), np.cos(DIRECTIONS)
    a, b, c = np.linalg.solve(np.c_[east**2, 2 * east * north, north**2], ranges**-2)
    values, vectors = np.linalg.eigh([[a, b], [b, c]])
    longest, shortest = values.clip(LAGS[-1] ** -2) ** -0.5
    return longest, shortest, float(np.degrees(np.arctan2(*vectors[:, 0])) % 180)


@torch.no_grad()
def variogram(model: Model) -> Variogram | None:
    """None for a model of classes, or without a covariance function."""
    if not (model.blend.target.is_quantity and (kriging := model.panel.able(Correlating))):
        return None
    points, place, space = model.panel.samples.points, model.panel.tree.data, model.encoding.space
    dimensions = place.shape[1] - model.encoding.timed
    reach = REACH * float(np.linalg.norm(np.ptp(place[:, :dimensions], axis=0)))
    first, second = _pairs(model, dimensions, reach)
    lag = np.linalg.norm((place[first] - place[second])[:, :dimensions], axis=1)
    first, second, lag = (each[lag < reach] for each in (first, second, lag))
    bins = np.unique((lag / reach * BINS).astype(int), return_inverse=True)[1]
    counts, size = np.bincount(bins), kriging.scale.spread**2

    def binned(values: np.ndarray) -> list[float]:
        return (np.bincount(bins, values) / counts).tolist()

    probes, residual = points[evenly(len(points), PROBES)], _residuals(model, kriging)
    used, position = np.unique(np.r_[first, second], return_inverse=True)
    noise, shared = (e[position].reshape(2, -1).mean(0) for e in _nuggets(kriging, points[used]))
    apart = array(points.site)[first] != array(points.site)[second]
    fitted = _fitted(kriging, points[first], points[second]) + noise + shared * apart
    known = points[evenly(len(points), max(TREND_ROWS, 4 * points.x.shape[1]))]
    fitted -= _taken_by_trend(kriging, known, points[used], position.reshape(2, -1))
    nugget = float(np.add(*_nuggets(kriging, points[evenly(len(points), PAIRS // 20)])).mean())
    partial_sill, ranges = _structure(kriging, probes, flat=dimensions == 2)
    longest, shortest, bearing = _ellipse(ranges)
    return Variogram(
        kriging.scale.name,
        nugget * size,
        (nugget + partial_sill) * size,
        float(longest * space.unit),
        float(shortest / longest),
        bearing,
        binned(lag * space.unit),
        counts.tolist(),
        binned((residual[first] - residual[second]) ** 2 / 2 * size),
        binned(fitted * size),
    )
