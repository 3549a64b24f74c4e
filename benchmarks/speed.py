"""Time and peak memory beside each peer, through Python and through `qgis_process`."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from ..core.targets.scores import score
from . import datasets
from .accuracy import BAGS, VARIANTS, method_named, on_best_scale
from .jobs import Bench, Result, cell, print_table

ROOT = Path(__file__).resolve().parents[1]
SIDE, CRS = 100_000, "EPSG:32631"
_KEPT: list[Any] = []  # QGIS must outlive the function that starts it
DOCK = {
    "load": "Loading the plugin",
    "meuse": "Meuse, from Run to three layers",
    "eberg": "Ebergötzen with four rasters, from Run to three layers",
    "preview": "The same at 11 million cells, from Redraw to a coarse map",
    "click": "Inspecting a place among 20,000 samples (median)",
}


def generated(size: int, covariates: int, classes: int = 0) -> datasets.Rows:
    """Waves of all lengths in space, with smooth, stepped and varying effects."""
    rng = np.random.default_rng(0)
    unit, x = rng.random((size, 2)), rng.standard_normal((size, covariates))
    y = rng.normal(0, 0.3, size)
    for frequency in np.geomspace(3, 300, 24):
        y += np.cos(unit @ rng.normal(0, frequency, 2) + rng.uniform(0, 7)) / frequency**0.4
    table = pd.DataFrame(x, columns=[f"c{column}" for column in range(covariates)])
    if covariates:
        y += (
            x[:, 0] * np.sin(6 * unit[:, 0])
            + np.tanh(x[:, 1] * x[:, 2])
            + (x[:, 3] > 0.5)
            + 0.3 * x[:, 4]
        )
    if classes:
        table["code"] = rng.integers(classes, size=size)
        y += rng.normal(0, 0.5, classes)[table["code"]]
    return datasets.Rows(
        table, y, unit * SIDE + (450_000, 5_000_000), categorical=("code",) * bool(classes)
    )


def _split(folder: Path, dataset: str) -> datasets.Split:
    """A name, or ROWSxCOVARIATES[xCLASSES]."""
    if not dataset[0].isdigit():
        return datasets.load(dataset, folder)[0]
    size, *others = map(int, dataset.split("x"))
    rows = generated(size + 5000, *others)
    return rows.take(np.arange(size)), rows.take(np.arange(size, size + 5000))


def fit(folder: Path, dataset: str, name: str) -> Result:
    train, test = _split(folder, dataset)
    if name in ("lightgbm", "catboost", "fast", "default"):
        method_named(name)(*_split(folder, "30x5"))  # first-use costs are not the method's
    method, start = on_best_scale(name, train), time.perf_counter()
    answer = method(train, test)
    return {"seconds": time.perf_counter() - start} | score(test.y, *answer)


def cells(_: Path, name: str, neighbours: int = 24) -> Result:
    """Mean and variance at a million cells from 5,000 samples, the fit included.

    `neighbours` is for the peers. Each of our patches holds 56 samples.
    """
    from .ours import fitted

    train, steps = generated(5000, 0), (np.arange(1000) + 0.5) * SIDE / 1000
    grid = np.stack(np.meshgrid(steps + 450_000, steps + 5_000_000), -1).reshape(-1, 2)
    start = time.perf_counter()
    if name == "pykrige":
        from pykrige.ok import OrdinaryKriging

        # It is given its variogram; the others fit theirs.
        model = OrdinaryKriging(*train.coords.T, train.y, "exponential", [1, 20_000, 0.1])
        for part in np.array_split(grid, 10):
            model.execute("points", *part.T, backend="C", n_closest_points=neighbours)
    elif name == "gpboost":
        method_named("kriging")(
            train, datasets.Rows(pd.DataFrame(index=range(len(grid))), grid[:, 0], grid), neighbours
        )
    else:
        assert fitted(train, **VARIANTS[name]).predict_distribution(None, grid).variance.all()
    return {"seconds": time.perf_counter() - start}


def process(algorithm: str, **parameters: Any) -> float:
    """Its seconds. A list repeats its parameter."""
    words = " ".join(
        f"'--{name}={each}'"
        for name, value in parameters.items()
        for each in (value if isinstance(value, list) else [value])
    )
    start = time.perf_counter()
    subprocess.run(
        ["make", "-s", "-C", ROOT, "process", f"ARGS=run deepgnnwr:{algorithm} {words}"], check=True
    )
    return time.perf_counter() - start


def _layer(rows: datasets.Rows, path: Path) -> Path:
    import geopandas

    points = geopandas.points_from_xy(*rows.coords.T, crs="EPSG:4326" if rows.geographic else CRS)
    geopandas.GeoDataFrame(rows.covariates.assign(target=rows.y), geometry=points).to_file(path)
    return path


def through_qgis(folder: Path, dataset: str, preset: int, cell_count: int) -> Result:
    """`train`, with its output layer; and with a cell count, `predictraster` alone."""
    train, _ = _split(folder, dataset)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        inputs = {
            "INPUT": _layer(train, scratch / "in.gpkg"),
            "TARGET": "target",
            "FIELDS": ";".join(train.covariates),
        }
        inputs["CATEGORICAL"] = ",".join(train.categorical)
        seconds = process("train", **inputs, PRESET=preset, MODEL=scratch / "m.gnnwr")
        if cell_count:
            area = {"EXTENT": "450000,550000,5000000,5100000", "CELL_SIZE": SIDE / cell_count**0.5}
            seconds = process(
                "predictraster",
                MODEL=scratch / "m.gnnwr",
                **area,
                MEAN=scratch / "m.tif",
                VARIANCE=scratch / "v.tif",
            )
    return {"seconds": seconds}


def in_the_dock(folder: Path) -> Result:
    from ..tools.desktop import launch

    os.environ["BENCH_DATA"] = str(folder)
    with tempfile.TemporaryDirectory() as profile:
        printed = launch(Path(__file__).with_name("dock_scenes.py"), Path(profile)).stdout
    figures = dict(re.findall(r"^figure (\w+) (.+)", printed, re.MULTILINE))
    return {name: float(figures[name]) for name in DOCK}


def reading_and_writing(folder: Path) -> Result:
    """Seconds for 100,000 features with an output layer: in all, and outside the worker."""
    import processing
    from processing.core.Processing import Processing
    from qgis.core import QgsApplication

    from .. import classFactory
    from ..processing.run import Run

    train, call, waited = _split(folder, "100000x10")[0], Run.call, []

    def timed(*arguments: Any, **keywords: Any) -> Any:
        start, answer = time.perf_counter(), call(*arguments, **keywords)
        waited.append(time.perf_counter() - start)
        return answer

    with tempfile.TemporaryDirectory() as name, mock.patch.object(Run, "call", timed):
        _KEPT.extend([QgsApplication([], False, name), classFactory(None)])
        _KEPT[0].initQgis()
        Processing.initialize()
        _KEPT[1].initProcessing()
        files = {"INPUT": str(_layer(train, Path(name, "in.gpkg"))), "MODEL": f"{name}/m.gnnwr"}
        jobs: Result = {
            "train": {"TARGET": "target", "FIELDS": list(train.covariates)},
            "predict": {},
        }
        result: Result = {}
        for job, more in jobs.items():
            waited.clear()
            start = time.perf_counter()
            processing.run(f"deepgnnwr:{job}", {**files, **more, "OUTPUT": f"{name}/{job}.gpkg"})
            seconds = time.perf_counter() - start
            result |= {job: seconds, f"{job}_layers": seconds - sum(waited)}
    return result


def speed(bench: Bench) -> None:
    everyone = ("gwr", "gnnwr", "lightgbm", "catboost", "fast", "default")
    fits = {
        "meuse": ("gwr", "catboost", "fast", "default"),
        "deforestation": ("gwr", "gnnwr", "default"),
        "california": everyone,
        "king_county": everyone,
        **dict.fromkeys(
            ("2400x10", "2600x10", "20000x100", "20000x10x1000", "100000x10", "1000000x10"),
            ("lightgbm", "default"),
        ),
    }
    rows = [
        [
            dataset,
            *(
                cell(bench.measure(fit, dataset, name), "seconds", "gb", "crps")
                if name in names
                else ""
                for name in everyone
            ),
        ]
        for dataset, names in fits.items()
    ]
    header = ["Data, or rows x covariates x classes", *everyone]
    print_table(f"Fit and predict in Python: seconds / GB / CRPS{BAGS}", header, rows)
    rasters: dict[str, tuple[Any, ...]] = {
        "PyKrige, 24 neighbours": ("pykrige",),
        "PyKrige, 56 neighbours": ("pykrige", 56),
        "Kriging preset": ("kriging preset",),
        "GPBoost, 24 neighbours": ("gpboost",),
        "Default": ("default",),
    }
    rows = [
        [label, cell(bench.measure(cells, *job), "seconds", "gb")] for label, job in rasters.items()
    ]
    print_table("A million cells from 5,000 samples, in Python", ["", "Seconds / GB"], rows)
    jobs = {
        "`train`, King County, fast": ("king_county", 1, 0),
        "`train`, King County": ("king_county", 0, 0),
        "`train`, 100,000 rows": ("100000x10", 0, 0),
        "`train`, 1,000,000 rows": ("1000000x10", 0, 0),
        "`predictraster`, a million cells": ("5000x0", 0, 10**6),
        "`predictraster`, 25 million cells": ("5000x0", 0, 25 * 10**6),
    }
    rows = [
        [label, cell(bench.measure(through_qgis, *job), "seconds", "gb")]
        for label, job in jobs.items()
    ]
    print_table(
        "Through `qgis_process`, its start included", ["", "Seconds / GB, all processes"], rows
    )
    dock, layers = bench.measure(in_the_dock), bench.measure(reading_and_writing)
    rows = [[label, cell(dock, name)] for name, label in DOCK.items()]
    rows += [
        [
            f"`{job}`, 100,000 features: all / reading and writing",
            cell(layers, job, f"{job}_layers"),
        ]
        for job in ("train", "predict")
    ]
    print_table("In QGIS", ["", "Seconds"], rows)
