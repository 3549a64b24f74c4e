"""What the worker can be asked to do. Each job takes `progress` and keyword arguments."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, cast

import numpy as np
import torch

from .. import sizes
from ..analysis import attention as attention_links
from ..analysis.coefficients import LocalEffects
from ..analysis.curves import effect_curves
from ..analysis.evaluation import Evaluation, evaluate_fit, saved_evaluation
from ..analysis.map_error import map_rmse
from ..analysis.sampling_plan import SamplingPlan
from ..analysis.summary import describe
from ..analysis.validation import validate as cross_validate
from ..data.schemes import Scheme
from ..data.table import Context, Table
from ..ensemble import units
from ..ensemble.model import Model
from ..ensemble.panel import groups
from ..numerics import devices
from ..numerics.chunks import evenly
from ..progress import Progress
from ..report.sheet import Sheet
from ..settings import Settings
from ..storage import model_file
from ..storage.description import Description, Origin
from ..storage.findings import Effect
from ..training.fitting import fit
from ..versions import versions
from . import next_steps
from .messages import Request
from .products import PRODUCTS, Columns, Product, compute


@dataclass
class Loaded:
    """A model kept between calls, with each product as it was last prepared."""

    model: Model
    description: Description
    prepared: dict[str, tuple[str, Product]] = field(default_factory=dict)

    def on(self, device: str, places: int) -> Model:
        model = self.model.on(devices.choose_device(device, max(places, len(self.model.y))))
        if model is not self.model:
            self.model, self.prepared = model, {}
        return model

    def product(self, request: Request) -> Product:
        model = self.on(request.device, request.places)
        name, options = request.product, repr(request.options)
        if name not in self.prepared or self.prepared[name][0] != options:
            self.prepared[name] = options, PRODUCTS[name][0](model, **request.options)
        return self.prepared[name][1]

    def columns(self, table: Table, request: Request, progress: Progress) -> Columns:
        product, group = self.product(request), PRODUCTS[request.product][1]
        return compute(self.model, product, group, table, request.strict, progress)


@lru_cache(maxsize=1)
def _load(path: str, stamp: object) -> Loaded:
    return Loaded(*model_file.load(path))


def _loaded(path: str) -> Loaded:
    status = os.stat(path)
    return _load(path, (status.st_mtime_ns, status.st_size, status.st_ino))


def _answer(evaluation: Evaluation, report: str, progress: Progress) -> dict[str, Any]:
    if report:
        from ..report.page import write_report  # matplotlib is slow to import

        progress.part(1, 1, "Writing the report")
        write_report(report, evaluation)
    return {
        "description": evaluation.description,
        "columns": evaluation.columns(),
        "scores": evaluation.scores,
        "morans_i": evaluation.morans_i,
        "losh": evaluation.losh.mean(),
        "importance": evaluation.importance,
        "ratios": evaluation.ratios,
    }


def train(
    progress: Progress,
    table: Table,
    target: np.ndarray,
    context: Context,
    settings: Settings,
    origin: Origin,
    notes: list[str],
    report: str,
    path: str,
    importance: bool,
    cells: Table | None = None,
) -> dict[str, Any]:
    end = 0.85 if report or importance else 1
    result = fit(table, target, context, settings, progress.part(0, end).recording(notes))
    description = describe(result, context, origin, notes)
    description.map_rmse = map_rmse(result.model, cells) if cells else None
    evaluation = evaluate_fit(result, description, end < 1, progress.part(end, 1))
    model_file.save(path, result.model, description, evaluation.to_save(table.ids))
    return _answer(evaluation, report, progress)


def validate(
    progress: Progress,
    table: Table,
    target: np.ndarray,
    context: Context,
    settings: Settings,
    origin: Origin,
    notes: list[str],
    report: str,
    scheme: Scheme,
    fold_values: np.ndarray | None,
) -> dict[str, Any]:
    evaluation = cross_validate(
        table, target, context, settings, scheme, fold_values, origin, notes, progress
    )
    return _answer(evaluation, report, progress)


def columns(
    progress: Progress,
    path: str,
    tables: list[Table],
    request: Request,
    scheduler: str = "",
    threads: int = devices.MOST_THREADS,
) -> list[Columns]:
    if scheduler:
        from .cluster import on_cluster

        return on_cluster(scheduler, path, tables, request, progress)
    with devices.threads(threads):
        parts = zip(tables, progress.split(len(tables)), strict=True)
        return [_loaded(path).columns(table, request, part) for table, part in parts]


def crew(progress: Progress, path: str, request: Request) -> tuple[int, int]:
    """Prepares for the request. Returns how many processes should share it, and their threads."""
    loaded, cores = _loaded(path), torch.get_num_threads()
    loaded.product(request)
    samples = loaded.model.panel.samples
    size = 1 if samples.y.is_cuda else min(cores, sizes.processes(len(samples)))
    return size, cores // size


def attention(progress: Progress, path: str, table: Table, device: str) -> Columns:
    model = _loaded(path).on(device, 0)
    rows = np.flatnonzero(model.queries.predictable(table))
    if not len(rows):
        return {}
    query = model.query(table.take(rows), progress)
    found = attention_links.all_links(model, query, table.coords[rows], progress)
    return found | {"place": rows[found["place"]]}


def leaning(progress: Progress, path: str, table: Table, device: str) -> Columns:
    """The samples that these places draw on, each with its mean weight."""
    model = _loaded(path).on(device, 0)
    rows, total = np.flatnonzero(model.queries.predictable(table)), np.zeros(len(model.y))
    if len(rows):
        query = model.query(table.take(rows), progress)
        batches = groups(query.points, 256)
        for number, some in enumerate(batches, 1):
            total += attention_links.weights(model, query[some]).sum(0) / len(rows)
            progress.done(number / len(batches))
    samples = {"sample_id": model.ids, "weight": total, "value": model.y, "coords": model.coords}
    heaviest = np.argsort(-total, kind="stable")[: np.count_nonzero(total)]
    return {name: values[heaviest] for name, values in samples.items()}


def effects(progress: Progress, path: str, request: Request) -> list[Effect]:
    """The summary that goes with a request for coefficients."""
    return cast(LocalEffects, _loaded(path).product(request)).summary()


def sampling(
    progress: Progress,
    path: str,
    tables: list[Table],
    strict: list[str],
    count: int,
    threshold: float | None,
    device: str,
    report: str,
) -> tuple[SamplingPlan, Columns]:
    loaded = _loaded(path)
    model = loaded.on(device, 0)
    plan, chosen = next_steps.plan_samples(model, tables, strict, count, threshold, progress)
    if report:
        from ..report.sampling import write_plot

        write_plot(report, plan, loaded.description.target, threshold)
    return plan, chosen


def curves(progress: Progress, path: str) -> dict[str, Columns]:
    return {name: vars(each) for name, each in effect_curves(_loaded(path).model).items()}


def report(progress: Progress, path: str, page: str, sheet: Sheet) -> None:
    from ..report.page import write_report  # matplotlib is slow to import

    loaded, saved = _loaded(path), model_file.read_held_out(path)
    description = replace(loaded.description, map_rmse=sheet.cells_rmse)  # of the map on the page
    write_report(page, saved_evaluation(loaded.model, description, saved), sheet)


def some_samples(progress: Progress, path: str, most: int = 100) -> np.ndarray:
    """Their coordinates. By default, enough to compare a raster with what training read."""
    coords = _loaded(path).model.coords
    return coords[evenly(len(coords), most)]


def check_units(progress: Progress, path: str, tables: list[Table]) -> None:
    for table in tables:
        units.check_units(_loaded(path).model, table)


def check(progress: Progress) -> dict[str, str]:
    """Versions and the device. A tiny fit shows that they work, and warms up torch."""
    coords = np.random.default_rng(0).random((24, 2))
    fit(
        Table(coords), coords[:, 0], Context(), Settings("fast", steps=1), progress.fractions_only()
    )
    return versions() | {
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    }


JOBS: dict[str, Callable[..., Any]] = {
    job.__name__: job
    for job in (
        train,
        validate,
        columns,
        crew,
        attention,
        leaning,
        effects,
        sampling,
        next_steps.zones,
        curves,
        report,
        some_samples,
        check_units,
        check,
    )
}
