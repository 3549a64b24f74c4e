"""What the worker can be asked to do. Each job takes `progress` and keyword arguments."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from ..analysis import attention as attention_links
from ..analysis.evaluation import Evaluation, evaluate_fit
from ..analysis.summary import describe
from ..analysis.validation import validate as cross_validate
from ..data.schemes import Scheme
from ..data.table import Context, Table
from ..ensemble import units
from ..ensemble.model import Model
from ..ensemble.panel import groups
from ..errors import InputError
from ..numerics.chunks import evenly
from ..numerics.devices import choose_device
from ..progress import Progress
from ..settings import Settings
from ..storage import model_file
from ..storage.description import Description, Origin
from ..training.fitting import fit
from ..versions import versions
from .messages import Request
from .products import PRODUCTS, Columns, Product, compute


@dataclass
class Loaded:
    """A model kept between calls, with the product that it last prepared."""

    model: Model
    description: Description
    prepared: dict[str, Product] = field(default_factory=dict)

    def on(self, device: str, places: int) -> Model:
        model = self.model.on(choose_device(device, max(places, len(self.model.y))))
        if model is not self.model:
            self.model, self.prepared = model, {}
        return model

    def columns(self, table: Table, request: Request, progress: Progress) -> Columns:
        kind = self.description.kind
        if kind.products and request.product not in kind.products:
            raise InputError(
                f"A model of {kind.label.lower()} has no {request.product}. To study one class, "
                "train on a field that is 1 for it and 0 for the others."
            )
        model, (prepare, group) = self.on(request.device, request.places), PRODUCTS[request.product]
        if repr(request) not in self.prepared:
            self.prepared = {repr(request): prepare(model, **request.options)}
        return compute(model, self.prepared[repr(request)], group, table, request.strict, progress)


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
) -> dict[str, Any]:
    end = 0.85 if report or importance else 1
    result = fit(table, target, context, settings, progress.part(0, end).recording(notes))
    description = describe(result, context, origin, notes)
    model_file.save(path, result.model, description)
    evaluation = evaluate_fit(result, description, end < 1, progress.part(end, 1))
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
    progress: Progress, path: str, tables: list[Table], request: Request, scheduler: str = ""
) -> list[Columns]:
    if scheduler:
        from .cluster import on_cluster

        return on_cluster(scheduler, path, tables, request, progress)
    return [
        _loaded(path).columns(table, request, part)
        for table, part in zip(tables, progress.split(len(tables)), strict=True)
    ]


def attention(progress: Progress, path: str, table: Table, device: str) -> Columns:
    model = _loaded(path).on(device, 0)
    rows = np.flatnonzero(model.queries.predictable(table))
    if not len(rows):
        return {}
    query, parts = model.query(table.take(rows), progress), []
    batches = groups(query.points, 256)
    for number, some in enumerate(batches, 1):
        parts.append(attention_links.links(model, query[some], table.coords[rows[some]]))
        parts[-1]["place"] = rows[some][parts[-1]["place"]]
        progress.done(number / len(batches))
    order = np.argsort(np.concatenate([part["place"] for part in parts]), kind="stable")
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def some_samples(progress: Progress, path: str) -> np.ndarray:
    """Coordinates at which a raster can be compared with the values that training read."""
    coords = _loaded(path).model.coords
    return coords[evenly(len(coords), 100)]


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
    for job in (train, validate, columns, attention, some_samples, check_units, check)
}
