"""Fits a model: each member on each fold, then the blend and its calibration on the held-out
rows."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch

from .blend import fit_shares, row_weights, with_optimism
from .calibration import Calibration, Evidence
from .data.encoding import Encoded, Encoding
from .data.folds import held_out_sets
from .data.gaps import GapFiller
from .data.neighbours import Search
from .data.scales import Bounds, Scale
from .data.table import Context, Table
from .data.usable import usable_rows
from .devices import choose_device, threads_for
from .distributions.base import Distribution
from .distributions.continuous import Continuous
from .distributions.counts import Counts
from .distributions.family import Family
from .distributions.levels import MOST_LEVELS, Levels
from .errors import InputError
from .members.base import Samples
from .members.kernel import KernelForm
from .members.pilot import candidate_scales, rank_scales, time_pace
from .members.trend import ridge
from .model import Model, Query
from .presets import EFFORTS
from .progress import Progress
from .roster import Plan, fit_members
from .settings import Settings

FEWEST_SITES = 6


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
    with threads_for(len(y)):
        model, folds = _fit_members(
            table, y, exposure, rows if ids is None else ids[rows], context, settings, progress
        )
        progress.part(0.92, 1, "Calibrating on held-out rows")
        return Fit(model, rows, observed, folds, _calibrate(model, folds))


def _fit_members(
    table: Table,
    y: np.ndarray,
    exposure: np.ndarray,
    ids: np.ndarray,
    context: Context,
    settings: Settings,
    progress: Progress,
) -> tuple[Model, list[Fold]]:
    device, rng = choose_device(settings.device, len(y)), np.random.default_rng(settings.seed)
    encoding = Encoding.learn(table, y, context, progress)
    known = encoding.encode(table, progress, training=True)
    if known.site.max() + 1 < FEWEST_SITES:
        raise InputError(
            f"The rows lie at only {known.site.max() + 1} locations; training needs {FEWEST_SITES}."
        )
    known.x = (
        GapFiller(known.place, known.site, known.x)
        .fill(known.place, known.site, known.x)[0]
        .astype(np.float32)
    )
    known.order = np.nan_to_num(known.order)

    def survey() -> tuple[Samples, KernelForm, float]:
        points = encoding.points(known, device)
        spacing, reach = _spacing(known)
        dimensions = known.place.shape[1] - encoding.timed
        form = KernelForm(
            known.x.shape[1],
            known.codes.shape[1],
            dimensions,
            encoding.timed,
            spacing,
            settings.is_classic,
        )
        return Samples(points, points.tensor(y), encoding.timed), form, reach

    samples, form, reach = survey()
    scales, pilot = candidate_scales(y, settings), progress.part(0, 0.08, "Choosing the scale")
    if encoding.timed:
        pace = time_pace(samples, scales[len(scales) // 2], form, rng, pilot)
        encoding.extras["time"][1] /= pace
        known.place[:, -1] *= pace
        samples, form, reach = survey()
    scales = rank_scales(samples, scales, form, EFFORTS[settings.preset].pilot_steps, rng, pilot)
    bounds, held = Bounds.learn(y), held_out_sets(known.site, rng)
    if settings.distribution == "counts":
        bounds = Bounds(0.0)
    classes = [len(each.labels) for each in encoding.coding.coded]
    plan = Plan(
        settings,
        samples,
        held,
        scales,
        bounds.reached_by(y),
        form,
        classes,
        reach,
        encoding.space.unit,
    )
    roster, diffusion = fit_members(plan, rng, progress.part(0.08, 0.92))

    scale = Scale.learn("plain", y) if settings.distribution in ("none", "gaussian") else scales[0]
    names, competing = (
        [each.final.name for each in roster],
        np.array([not each.standby for each in roster]),
    )
    calibration = Calibration(
        _family(settings, y, scale, bounds),
        scale,
        bounds,
        "constant"
        if settings.distribution == "none"
        else "classic"
        if settings.is_classic
        else "blend",
        shares=competing / competing.sum(),
        factors=np.ones(len(roster)),
        fades=np.array(names) == "network",
        fallback=names.index("kriging") if "kriging" in names else -1,
        typical=float(y.mean()),
        observed=[y.min(), y.max()],
        extrapolates=bool(encoding.coding.quantities),
        censored=not settings.is_classic
        and settings.distribution != "counts"
        and np.isin(y, (bounds.low, bounds.high)).mean() > 0.1,
        offsets=np.zeros(0),
    )
    effects = ridge(samples.points.x, scale.forward(samples.y))[1:].cpu().numpy()
    members = [each.final for each in roster]
    model = Model(
        settings,
        encoding,
        known,
        y,
        table.coords,
        ids,
        members,
        calibration,
        diffusion,
        reach,
        np.full(len(y), np.nan),
        effects,
    )
    model.device = device
    folds = []
    for number, mask in enumerate(held):
        kept, out = np.flatnonzero(~mask), np.flatnonzero(mask)
        partial = replace(
            model, known=known.take(kept), y=y[kept], coords=model.coords[kept], ids=ids[kept],
            members=[each.folds[number] for each in roster],
        )  # fmt: skip
        partial.device, partial.samples = device, samples[kept]
        unseen = replace(known.take(out), noise=np.ones(len(out)))
        folds.append(Fold(partial, out, model.encoded_query(unseen, exposure[out])))
    return model, folds


def _spacing(known: Encoded) -> tuple[float, float]:
    """The typical distance to the nearest other site, and a distance that few rows exceed."""
    rows = slice(None, None, -(-len(known.site) // 5000))
    distance = Search(known.place, known.site).nearest(known.place[rows], 1, known.site[rows])[0]
    return float(np.median(distance)) + 1e-9, 1.1 * float(np.quantile(distance, 0.98)) + 1e-9


def _family(settings: Settings, y: np.ndarray, scale: Scale, bounds: Bounds) -> Family:
    name, levels = settings.distribution, np.unique(y)
    if name == "counts":
        return Counts(scale)
    if name == "automatic" and settings.is_classic:
        name = "gaussian"
    if name == "automatic" and len(levels) <= min(MOST_LEVELS, len(y) / 8):
        bounds.low, bounds.high = float(levels[0]), float(levels[-1])
        return Levels(scale, levels)
    return Continuous(name, scale, bounds)


def _calibrate(model: Model, folds: list[Fold]) -> Distribution:
    """Fits the model's shares and calibration, and returns the out-of-fold distribution."""
    calibration, held = model.calibration, np.concatenate([fold.rows for fold in folds])
    parts = [fold.model.evidence(fold.query, model.is_shaped) for fold in folds]
    evidence, y = _joined(parts), torch.tensor(model.y[held])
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


def _joined(parts: list[Evidence]) -> Evidence:
    def join(values: list[Any]) -> Any:
        if values[0] is None:
            return None
        return np.concatenate(values) if isinstance(values[0], np.ndarray) else torch.cat(values)

    return Evidence(
        *(join([getattr(part, each.name) for part in parts]) for each in fields(Evidence))
    )
