"""Values known only to lie beyond a limit, inferred by stochastic EM.

A kernel is fitted to the completed values, those beyond their limits are drawn anew from it, and so
on. The members then train on the last draw, which is as rough as real data, and predict from the
mean of the draws, which is nearer to the truth.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import ndtr, ndtri

from ..data.encoding import Encoding
from ..data.lab import ABOVE, BELOW
from ..data.points import Samples, array
from ..data.table import Context
from ..members.kernel import KernelForm
from ..members.kriging import Kriging, fit_kriging
from ..members.solver import KrigingPredictor
from ..members.trend import Trend
from ..numerics.chunks import chunks, evenly
from ..numerics.solve import System
from ..progress import Progress
from ..settings import Settings
from ..targets.scales import POWERS, Scale
from .pilot import BUDGET
from .planning import layout_of, samples_of
from .survey import Survey

ROUNDS, STEPS = 4, 25  # the kernel has settled by then, even with most rows censored
SWEEPS = 120  # in each round; the first quarter is not averaged
TURNS = 16  # rows in one turn move together, so few of them may be neighbours
NEIGHBOURS = 40  # of which at least about half come earlier in the order
RANKED = 5000  # rows, enough to rank three scales


def completed(survey: Survey, context: Context, settings: Settings, progress: Progress) -> Survey:
    if not survey.side.any():
        return survey
    encoding = Encoding.learn(survey.table, survey.coding, context)
    samples, rng = samples_of(survey, encoding), np.random.default_rng(settings.seed)
    form, side = KernelForm.of(layout_of(samples, encoding)), survey.side
    never_negative = min(survey.y.min(), settings.minimum or 0) >= 0 and (
        (survey.y[side == BELOW] > 0).all()
    )
    names = list(POWERS) if never_negative else ["plain"]
    fits = [_without_space(Scale.learn(name, survey.y), samples.y, side) for name in names]
    _, scale, z = max(fits, key=lambda each: each[0])

    least = (0 if never_negative else -np.inf) if settings.minimum is None else settings.minimum
    most = np.inf if settings.maximum is None else settings.maximum
    low, high = (
        array(scale.forward(torch.tensor(each)))
        for each in (
            np.where(side == BELOW, np.minimum(least, survey.y), survey.y),
            np.where(side == ABOVE, np.maximum(most, survey.y), survey.y),
        )
    )
    z = z.clip(low, high)
    for part in progress.split(ROUNDS):
        samples = replace(samples, y=scale.inverse(torch.tensor(z)))
        member = Kriging.untrained(form, Trend.linear(samples, scale), samples)
        member = replace(member, detrended=form.covariates > 0)
        (member,) = fit_kriging([(member, samples)], STEPS, BUDGET, rng, part)
        z, mean, variance = _gibbs(replace(member, pools=0).bind(samples), z, low, high, rng)

    def in_units(values: np.ndarray) -> np.ndarray:
        return np.where(side, array(scale.inverse(torch.tensor(values))).clip(least), survey.y)

    doubt = (side != 0) * variance / array(scale.slope(torch.tensor(in_units(mean)))) ** 2
    return replace(survey, observed=in_units(z), inferred=(in_units(mean), doubt))


def _without_space(
    scale: Scale, y: torch.Tensor, side: np.ndarray
) -> tuple[float, Scale, np.ndarray]:
    """A censored Gaussian on this scale: its log-likelihood, and the values that it expects."""
    from scipy import stats  # slow to import

    z, some = array(scale.forward(y)), evenly(len(y), RANKED)
    exact, below, above = (z[some][side[some] == each] for each in (0, BELOW, ABOVE))
    normal = stats.norm(*stats.norm.fit(stats.CensoredData(exact, left=below, right=above)))
    stretch = np.log(array(scale.slope(y))[some][side[some] == 0]).sum()
    likelihood = normal.logpdf(exact).sum() + normal.logcdf(below).sum() + normal.logsf(above).sum()
    beyond = np.where(side == BELOW, normal.logcdf(z), normal.logsf(z))
    expected = normal.mean() + side * normal.var() * np.exp(normal.logpdf(z) - beyond)
    return float(likelihood + stretch), scale, np.where(side, expected, z)


def _innovations(kriging: KrigingPredictor, free: np.ndarray) -> sparse.csr_array:
    """(free rows, all rows): turns residuals into independent standard normals. Each free row is
    kriged from the measured rows and the free ones before it (Vecchia, 1988)."""
    order, parts = np.argsort(free, kind="stable"), []
    points, start = kriging.points[order], int((~free).sum())
    while start < len(order):
        stop = min(2 * start, len(order))
        tree = KDTree(array(points.place[:stop]), balanced_tree=False)
        for some in chunks(stop - start, 256):
            rows = np.arange(start, stop)[some, None]
            index = tree.query(tree.data[rows[:, 0]], min(NEIGHBOURS, stop))[1]
            own, around = kriging.features(points[rows]), kriging.features(points[index])
            root = around["noise"][..., 0].rsqrt() * torch.tensor(index < rows)
            cross = kriging.kernel.among(own, around)
            weights = System(kriging.kernel.among(around, around), root).weights(cross)[:, 0]
            variance = kriging.kernel.variance(own) - (weights * cross[:, 0]).sum(1, keepdim=True)
            sd = (variance.clamp(min=0) + own["noise"][..., 0]).sqrt()
            values = array(torch.cat([torch.ones_like(sd), -weights], 1) / sd)
            where = np.arange(len(rows)).repeat(values.shape[1]), order[np.c_[rows, index]].ravel()
            parts.append(sparse.csr_array((values.ravel(), where), (len(rows), len(order))))
        start = stop
    return sparse.csr_array(sparse.vstack(parts))


def _gibbs(
    kriging: KrigingPredictor,
    z: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A draw of all the values between their bounds, and their means and variances."""
    z, sums = z.copy(), np.zeros((2, len(z)))
    whiten = _innovations(kriging, low < high).tocsc()
    errors, free = whiten @ (z - array(kriging.offset(kriging.points))), np.flatnonzero(low < high)
    turns = [(free[each::TURNS], whiten[:, free[each::TURNS]]) for each in range(TURNS)]
    prepared = [(rows, part, part.T, part.power(2).sum(0) ** -0.5) for rows, part in turns]
    for sweep in range(SWEEPS):
        for rows, part, across, sd in prepared:
            centre = z[rows] - sd**2 * (across @ errors)
            # Mirrored into the lower tail, where the normal's probabilities keep their digits.
            signed = np.where(low[rows] > centre, -sd, sd)
            first, last = (ndtr((each[rows] - centre) / signed) for each in (low, high))
            level = (first + (last - first) * rng.random(len(rows))).clip(1e-300, 1 - 1e-16)
            drawn = (centre + signed * ndtri(level)).clip(low[rows], high[rows])
            errors += part @ (drawn - z[rows])
            z[rows] = drawn
        sums += np.stack([z, z**2]) * (sweep >= SWEEPS // 4)
    mean, square = sums / (SWEEPS - SWEEPS // 4)
    return z, mean, (square - mean**2).clip(0)


def as_expected(samples: Samples, survey: Survey) -> Samples:
    """The samples that the finished model predicts from."""
    if survey.inferred is None:
        return samples
    points, (mean, doubt) = samples.points, map(samples.points.tensor, survey.inferred)
    error = doubt if points.error is None else doubt + points.error
    return replace(samples, y=mean, points=replace(points, error=error))
