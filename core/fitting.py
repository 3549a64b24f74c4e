"""Fits a model: each member on each fold, then the blend and its calibration on the held-out
rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch

from .blend import fit_shares, row_weights, with_optimism
from .calibration import Calibration, Evidence
from .data.points import array
from .data.scales import Bounds, Scale
from .data.table import Context, Table
from .data.usable import usable_rows
from .devices import threads_for
from .distributions.base import Distribution
from .distributions.continuous import Continuous
from .distributions.counts import Counts
from .distributions.family import Family
from .distributions.levels import MOST_LEVELS, Levels
from .errors import InputError
from .members.base import Member
from .members.trend import ridge
from .model import Model, Query
from .plan import Plan, make_plan
from .progress import Progress
from .roster import Trained, fit_members
from .settings import Settings


@dataclass
class Fold:
    model: Model  # neither trained on these rows nor holding them as samples
    rows: np.ndarray  # positions among the final model's samples
    query: Query


@dataclass
class Fit:
    model: Model
    rows: np.ndarray  # each sample's position in the table
    observed: np.ndarray  # each sample's target
    folds: list[Fold]
    out_of_fold: Distribution  # for `held`

    @property
    def held(self) -> np.ndarray:
        return np.concatenate([fold.rows for fold in self.folds])


def fit(
    table: Table,
    target: np.ndarray,
    context: Context,
    settings: Settings,
    progress: Progress,
    ids: np.ndarray | None = None,
) -> Fit:
    rows, table, observed = usable_rows(table, target, context, settings, progress)
    exposure = table.extras.get("exposure", np.ones(len(rows)))
    y = observed / exposure
    if np.ptp(y) == 0:
        raise InputError(
            f"'{context.target}' is in proportion to the exposure, so its rate is constant."
        )
    ids, rng = rows if ids is None else ids[rows], np.random.default_rng(settings.seed)
    with threads_for(len(y)) as lanes:
        plan = make_plan(table, y, context, settings, rng, progress.part(0, 0.08))
        roster, diffusion = fit_members(plan, lanes, rng, progress.part(0.08, 0.92))
        progress.part(0.92, 1, "Calibrating on held-out rows")
        calibration, points = _uncalibrated(plan, roster, y), plan.samples.points
        model = Model(
            settings=settings,
            encoding=plan.encoding,
            known=plan.known,
            y=y,
            coords=table.coords,
            ids=ids,
            members=[each.final for each in roster],
            calibration=calibration,
            diffusion=diffusion,
            reach=plan.reach,
            errors=np.full(len(y), np.nan),
            effects=array(ridge(points.x, calibration.scale.forward(plan.samples.y))[1:]),
        )
        model.device = points.x.device
        folds = [
            _fold(model, mask, [each.folds[number] for each in roster], exposure)
            for number, mask in enumerate(plan.held)
        ]
        return Fit(model, rows, observed, folds, _calibrate(model, folds))


def _fold(model: Model, held: np.ndarray, members: list[Member], exposure: np.ndarray) -> Fold:
    kept, out = np.flatnonzero(~held), np.flatnonzero(held)
    partial = replace(model, known=model.known.take(kept), y=model.y[kept], members=members)
    partial.coords, partial.ids = model.coords[kept], model.ids[kept]
    partial.device, partial.samples = model.device, model.samples[kept]
    unseen = replace(model.known.take(out), noise=np.ones(len(out)))
    return Fold(partial, out, model.encoded_query(unseen, exposure[out]))


def _uncalibrated(plan: Plan, roster: list[Trained], y: np.ndarray) -> Calibration:
    settings, names = plan.settings, [each.final.name for each in roster]
    scale = (
        Scale.learn("plain", y) if settings.distribution in ("none", "gaussian") else plan.scales[0]
    )
    family, bounds = _family(settings, y, scale, plan.bounds), plan.bounds
    if isinstance(family, Levels):
        bounds = Bounds(float(y.min()), float(y.max()))
    competing = np.array([not each.standby for each in roster])
    style = "classic" if settings.is_classic else "blend"
    piled = np.isin(y, (bounds.low, bounds.high)).mean() > 0.1
    return Calibration(
        family=family,
        scale=scale,
        bounds=bounds,
        style="constant" if settings.distribution == "none" else style,
        shares=competing / competing.sum(),
        factors=np.ones(len(roster)),
        fades=np.array(names) == "network",
        fallback=names.index("kriging") if "kriging" in names else -1,
        typical=float(y.mean()),
        observed=[y.min(), y.max()],
        extrapolates=bool(plan.encoding.coding.quantities),
        censored=bool(piled) and style == "blend" and not isinstance(family, Counts),
        offsets=np.zeros(0),
    )


def _family(settings: Settings, y: np.ndarray, scale: Scale, bounds: Bounds) -> Family:
    name, levels = settings.distribution, np.unique(y)
    if name == "counts":
        return Counts(scale)
    if name == "automatic" and settings.is_classic:
        name = "gaussian"
    if name == "automatic" and len(levels) <= min(MOST_LEVELS, len(y) / 8):
        return Levels(scale, levels)
    return Continuous(name, scale, bounds)


def _calibrate(model: Model, folds: list[Fold]) -> Distribution:
    """Fits the model's shares and calibration, and returns the out-of-fold distribution."""
    calibration, held = model.calibration, np.concatenate([fold.rows for fold in folds])
    parts = [fold.model.evidence(fold.query, model.is_shaped) for fold in folds]
    evidence, y = Evidence.joined(parts), torch.tensor(model.y[held])
    competing = calibration.shares > 0
    members = [
        member for member, competes in zip(model.members, competing, strict=True) if competes
    ]
    errors = (evidence.means - y[:, None]).numpy()[:, competing]
    errors = with_optimism(errors, np.array([member.stops_early for member in members]))
    weight = evidence.asked[:, competing].all(1).numpy() / model.known.noise[held] + 1e-12
    if not isinstance(calibration.family, Levels):  # its errors are bounded already
        weight *= row_weights(errors, evidence.sds[:, competing].numpy())
    always = calibration.fades[competing]
    calibration.shares[competing] = fit_shares(errors, weight, always)
    # A row's own value must not choose the shares that predict it.
    part = model.known.site[held] % 5
    shares = np.zeros(evidence.means.shape)
    for each in np.unique(part):
        others = part != each if (part != each).any() else part == each
        shares[np.ix_(part == each, competing)] = fit_shares(errors[others], weight[others], always)
    evidence.shares = calibration.local(torch.tensor(shares), evidence.support)
    calibration.fit(evidence, y, len(np.unique(model.known.site[held])))
    model.errors[held] = (y - calibration.mean(evidence)).numpy()
    return calibration.distribution(evidence)
