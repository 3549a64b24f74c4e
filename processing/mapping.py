"""Asks a model for columns, feature by feature or tile by tile."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from qgis.core import QgsFeature

from ..core.data.table import Table
from ..core.progress import Progress
from ..core.worker.messages import Request
from .reading.area import Area, check_covariates
from .reading.features import batches
from .reading.grid import Grid
from .reading.model import ModelInputs, Places
from .run import Run
from .writing.vectors import ExtendedLayer

TILE = 256
CLUSTER_BATCH = 32  # tiles in flight at a time


@dataclass
class Tile:
    column: int
    row: int
    grid: Grid
    cells: np.ndarray  # which of its cells were predicted
    columns: dict[str, np.ndarray]  # for those cells


def extend_features(run: Run, places: Places, request: Request, output: str) -> ExtendedLayer:
    """Writes every feature, with the requested columns added."""
    model, layer = places.model, None

    def ask(features: list[QgsFeature], progress: Progress) -> dict[str, np.ndarray]:
        table, _ = places.table(features, progress.part(0, 0.1))
        return run.call(
            "columns", progress.part(0.1, 0.9), path=model.path, tables=[table], request=request
        )[0]

    request = replace(request, device=model.device, places=places.source.featureCount())
    for features, progress in batches(places.source, run.progress, 30_000):
        columns = ask(features, progress)
        layer = layer or ExtendedLayer(run, output, places.source, list(columns))
        layer.add(features, columns)
    return layer or ExtendedLayer(run, output, places.source, list(ask([], run.progress)))


def predict_tiles(
    run: Run, model: ModelInputs, area: Area, request: Request, size: int = TILE
) -> Iterator[Tile]:
    check_covariates(model, run)
    grid, tiles, predicted = area.grid, area.grid.tiles(size), 0
    request, step = (
        replace(
            request, strict=list(model.bands), device=model.device, places=grid.width * grid.height
        ),
        CLUSTER_BATCH if area.scheduler else 1,
    )
    run.progress.part(0, 1, f"Predicting {grid.width:,} × {grid.height:,} cells of {grid.dx:g}")

    def read(part: Grid) -> tuple[np.ndarray, Table]:
        run.check_cancelled()
        cells = (
            np.flatnonzero(area.mask.contains(part))
            if area.mask
            else np.arange(part.width * part.height)
        )
        points = part.centres()[cells]
        sampled = model.sample(points, grid.crs, run.progress.part(0, 0))
        valid = np.all(
            [
                np.abs(points[:, 1]) <= (90 if grid.crs.isGeographic() else np.inf),
                *map(np.isfinite, sampled.values()),
            ],
            0,
        )
        return cells[valid], model.table(
            points[valid], grid.crs, {name: values[valid] for name, values in sampled.items()}
        )

    for start in range(0, len(tiles), step):
        batch = tiles[start : start + step]
        cells, tables = zip(*(read(part) for _, _, part in batch), strict=True)
        progress = run.progress.part(start / len(tiles), (start + len(batch)) / len(tiles))
        answers = run.call(
            "columns",
            progress,
            path=model.path,
            tables=tables,
            request=request,
            scheduler=area.scheduler,
        )
        for (column, row, part), some, columns in zip(batch, cells, answers, strict=True):
            predicted += len(some)
            yield Tile(column, row, part, some, columns)
    if not predicted:
        run.progress.note(
            "No cell could be predicted: the rasters have no data there, or the mask covers none."
        )
