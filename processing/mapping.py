"""Asks a model for columns, feature by feature or tile by tile."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from qgis.core import QgsFeature

from ..core.data.columns import are_gaps
from ..core.data.table import Table
from ..core.progress import Progress
from ..core.worker.messages import Request
from .crew import Crew, Task
from .reading.area import Area, check_covariates
from .reading.features import batches
from .reading.grid import Grid
from .reading.model import ModelInputs, Places
from .run import Run
from .writing.vectors import ExtendedLayer

TILE = 256
CLUSTER_BATCH = 32  # tiles in flight at a time
LONG_SECONDS = 12  # from which more processes make up for the time that they take to start
Answers = Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]  # each tile's cells, and their columns


@dataclass
class Tile:
    column: int
    row: int
    grid: Grid
    cells: np.ndarray  # which of its cells were predicted
    columns: dict[str, np.ndarray]  # for those cells


def extend_features(
    run: Run,
    places: Places,
    request: Request,
    output: str,
    watch: Callable[[dict[str, np.ndarray]], None] = lambda columns: None,
) -> ExtendedLayer:
    """Writes every feature, with the requested columns added."""
    model, layer, labels = places.model, None, places.model.description.labels

    def ask(features: list[QgsFeature], progress: Progress) -> dict[str, np.ndarray]:
        table, _ = places.table(features, progress.part(0, 0.1))
        part = progress.part(0.1, 0.9)
        return model.ask(run, "columns", part, tables=[table], request=request)[0]

    request = replace(request, device=model.device, places=places.source.featureCount())
    for features, progress in batches(places.source, run.progress, 30_000):
        columns = ask(features, progress)
        layer = layer or ExtendedLayer(run, output, places.source, list(columns), labels)
        layer.add(features, columns)
        watch(columns)
    return layer or ExtendedLayer(run, output, places.source, list(ask([], run.progress)), labels)


def _note_gaps(
    gaps: Counter[str], cells: int, filled: bool, model: ModelInputs, progress: Progress
) -> None:
    outcome = (
        "There it is estimated, and the variance is wider."
        if filled
        else "They stay empty, unless 'Fill gaps in the rasters' (FILL_GAPS) is ticked."
    )
    for name, count in gaps.items():
        source = "raster" if name in model.bands else "covariate"
        progress.note(
            f"The {source} '{name}' has no data in {count:,} of {cells:,} cells. {outcome}"
        )


class _Reader:
    """Reads the covariates of a tile's cells, and counts their gaps."""

    def __init__(self, run: Run, model: ModelInputs, area: Area) -> None:
        check_covariates(model, run)
        self.run, self.model, self.area = run, model, area
        self.gaps, self.wanted = Counter[str](), 0

    def __call__(self, part: Grid) -> tuple[np.ndarray, Table]:
        model, area = self.model, self.area
        self.run.check_cancelled()
        cells = area.cells_of(part)
        points = part.centres()[cells]
        sampled = model.sample(points, part.crs, self.run.progress.part(0, 0))
        valid = np.ones(len(cells), dtype=bool)
        empty = {name: are_gaps(values) for name, values in sampled.items()}
        # Without a mask, the rasters' common outline is the study area rather than a gap.
        outlined = model.bands and not (area.mask or area.fills_gaps)
        inside = ~np.all([empty[name] for name in model.bands], 0) if outlined else valid
        self.wanted += int(inside.sum())
        self.gaps.update({name: int((each & inside).sum()) for name, each in empty.items()})
        if not area.fills_gaps:
            valid = valid & ~np.any([*empty.values()], 0)
        return cells[valid], model.table(
            points[valid], part.crs, {name: values[valid] for name, values in sampled.items()}
        )

    def completed(self, request: Request) -> Request:
        places, strict = self.area.grid.width * self.area.grid.height, self.area.strict(self.model)
        return replace(request, strict=strict, device=self.model.device, places=places)


def predict_at_once(
    run: Run, model: ModelInputs, area: Area, request: Request, part: Grid, progress: Progress
) -> Tile:
    """Any few cells of the area."""
    read = _Reader(run, model, area)
    (cells, table), request = read(part), read.completed(request)
    (columns,) = model.ask(run, "columns", progress, tables=[table], request=request)
    return Tile(0, 0, part, cells, columns)


def _in_turn(read: _Reader, request: Request, parts: list[Grid], progress: Progress) -> Answers:
    """A cluster takes many tiles at a time."""
    run, model, scheduler = read.run, read.model, read.area.scheduler
    step = CLUSTER_BATCH if scheduler else 1
    for start in range(0, len(parts), step):
        cells, tables = zip(*map(read, parts[start : start + step]), strict=True)
        share = progress.part(start / len(parts), (start + len(cells)) / len(parts))
        asked = {"tables": tables, "request": request, "scheduler": scheduler}
        yield from zip(cells, model.ask(run, "columns", share, **asked), strict=True)


def _by_crew(read: _Reader, request: Request, parts: list[Grid], progress: Progress) -> Answers:
    """The next tiles are read, and the last ones written, while the workers predict."""
    run, common = read.run, {"path": read.model.path, "request": request}
    size, threads = run.call("crew", progress.part(0, 0), **common)
    crew, waiting = (
        Crew(run, size, Task("crew", common)),
        deque[tuple[np.ndarray, Task, Progress]](),
    )
    for part, share in zip(parts, progress.split(len(parts)), strict=True):
        cells, table = read(part)
        task = crew.submit("columns", tables=[table], threads=threads, **common)
        waiting.append((cells, task, share))
        while len(waiting) > (0 if part is parts[-1] else 2 * size):
            cells, task, share = waiting.popleft()
            (columns,) = crew.answer(task, share)
            read.model.check_unchanged()
            yield cells, columns
    crew.close()


def _answers(read: _Reader, request: Request, parts: list[Grid]) -> Answers:
    """Each tile shows how long the rest will take; but the first also waits for the model.
    Nor does an empty one count: the covariates' units are checked on the first that is not."""
    progress, start = read.run.progress, time.monotonic()
    for done, answer in enumerate(_in_turn(read, request, parts, progress), 1):
        yield answer
        left, start = (time.monotonic() - start) * (len(parts) - done), time.monotonic()
        if done > 1 and len(answer[0]) and left > LONG_SECONDS and not read.area.scheduler:
            yield from _by_crew(read, request, parts[done:], progress.part(done / len(parts), 1))
            return


def predict_tiles(
    run: Run, model: ModelInputs, area: Area, request: Request, size: int = TILE
) -> Iterator[Tile]:
    read, grid = _Reader(run, model, area), area.grid
    tiles, predicted = grid.tiles(size), 0
    run.progress.part(0, 1, f"Predicting {grid.width:,} × {grid.height:,} cells of {grid.dx:g}")
    answers = _answers(read, read.completed(request), [part for _, _, part in tiles])
    for place, (cells, columns) in zip(tiles, answers, strict=True):
        predicted += len(cells)
        yield Tile(*place, cells, columns)
    _note_gaps(+read.gaps, read.wanted, area.fills_gaps, model, run.progress)
    if not predicted:
        run.progress.note(
            "No cell could be predicted: the rasters have no data there, or the mask covers none."
        )
