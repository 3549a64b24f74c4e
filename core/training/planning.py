"""Stage 2: what is settled before any member trains: the encoding, the folds and the target."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ..data.encoding import Encoding
from ..data.folds import held_out_sets
from ..data.gaps import GapFiller
from ..data.points import Points, Samples, array
from ..data.suspects import rough_predictions
from ..data.table import Context
from ..errors import InputError
from ..members.base import Layout, Plan
from ..numerics import TINY
from ..numerics.chunks import evenly
from ..numerics.devices import choose_device
from ..numerics.neighbours import Search
from ..progress import SILENT, Progress
from ..settings import Settings
from ..targets import target_class
from .pilot import candidate_scales, rank_scales, time_pace
from .survey import Survey

FEWEST_SITES = 6  # one for each fold
SPACED = 5000  # rows, enough for the quantiles of their spacing


def make_plan(
    survey: Survey, context: Context, settings: Settings, progress: Progress
) -> tuple[Encoding, Plan]:
    device, kind = (
        choose_device(settings.device, len(survey.y)),
        target_class(survey.kind_name),
    )
    encoding = Encoding.learn(survey.table, survey.coding, context)
    samples = samples_of(survey, encoding).to(device)
    rng = np.random.default_rng(settings.seed)
    # First, so that all presets share them.
    held = held_out_sets(array(samples.points.site), rng, survey.classes)
    scales, pilot = (
        candidate_scales(array(kind.as_quantity(samples).y), kind, settings),
        progress.part(0, 1, "Choosing the scale"),
    )
    if encoding.timed:
        time = survey.table.extras["time"]
        encoding = encoding.with_calendar(time, kind.as_quantity(samples), progress)
        samples = samples_of(survey, encoding).to(device)
        middle, layout = scales[len(scales) // 2], layout_of(samples, encoding)
        pace = time_pace(kind.as_quantity(samples), middle, layout, settings, rng, pilot)
        encoding = encoding.with_pace(pace)
        samples = samples_of(survey, encoding).to(device)
    layout = layout_of(samples, encoding)
    scales = rank_scales(samples, scales, layout, settings.recipe.pilot_steps, rng, pilot)
    target = kind.learn(samples, scales[0], settings, progress)
    target = target.labelled(survey.labels, samples, progress)
    unit, exposure = encoding.space.unit, float(survey.exposure.mean())
    return encoding, Plan(settings, samples, layout, unit, target, scales, held, exposure)


def samples_of(survey: Survey, encoding: Encoding) -> Samples:
    points, _ = encoding.encode(survey.table, SILENT, training=True)
    place, site, x = array(points.place), array(points.site), array(points.x)
    if (sites := site.max() + 1) < FEWEST_SITES:
        raise InputError(f"The rows lie at only {sites} locations; training needs {FEWEST_SITES}.")
    filled = encoding.with_covariates(points, GapFiller(place, site, x).fill(place, site, x)[0])
    filled = replace(filled, order=filled.order.nan_to_num())
    if "error" in survey.table.extras:
        filled = _with_errors(filled, survey.y, survey.table.extras["error"] ** 2)
    return Samples(filled, torch.tensor(survey.y), points.x.isnan())


def _with_errors(points: Points, y: np.ndarray, variance: np.ndarray) -> Points:
    """Kriging adds the variance itself. The others weigh a reading by how that compares with what
    they could not predict even of an exact one."""
    rows, place = evenly(len(y), SPACED), array(points.place)
    rough = rough_predictions(y, place, array(points.ranks), np.arange(len(y)), rows)
    precise = variance[rows] <= np.median(variance[rows])
    squares = np.square(y[rows] - rough)[precise].mean()
    exact = max(squares - variance[rows][precise].mean(), squares / 10) + TINY
    return replace(points, noise=torch.tensor(1 + variance / exact), error=torch.tensor(variance))


def layout_of(samples: Samples, encoding: Encoding) -> Layout:
    place, site = array(samples.points.place), array(samples.points.site)
    rows = evenly(len(site), SPACED)
    distance = Search(place, site).nearest(place[rows], 1, site[rows])[0]
    # The reach is a little beyond the distance to the nearest other site that few rows exceed.
    spacing, reach = np.quantile(distance, [0.5, 0.98]) * (1, 1.1) + 1e-9
    classes = [len(each.labels) for each in encoding.coding.coded]
    columns = samples.points.x.shape[1]
    return Layout(columns, classes, place.shape[1], encoding.timed, float(spacing), float(reach))
