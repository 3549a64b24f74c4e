"""The usual job, ours and a peer's one after the other in one process: the speed is their ratio."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.readable import readable
from ..core.targets.scores import score
from . import datasets
from .accuracy import method_named, on_best_scale
from .inputs import for_forests
from .jobs import Bench, Result, cell, print_table
from .ours import fitted
from .peers import THREADS

SIDE, CELLS = 10_000, 1000  # of the map, in metres and in cells
WINDOW = 512  # cells across the part of it that is timed


def _field(coords: np.ndarray, seed: int) -> np.ndarray:
    """Waves from a fifth to a hundredth of the map's width."""
    rng, lengths = np.random.default_rng(seed), np.geomspace(SIDE / 100, SIDE / 5, 40)
    waves = np.cos(coords @ (rng.standard_normal((2, 40)) / lengths) + rng.uniform(0, 7, 40))
    return waves @ (lengths / lengths[-1]) ** 0.6 / 2.3


def _landscape(coords: np.ndarray, covariates: int) -> datasets.Rows:
    """Rasters that are rough from cell to cell, of which five have an effect."""
    rng = np.random.default_rng(len(coords))
    x = {f"c{n}": _field(coords, n) + rng.normal(0, 0.1, len(coords)) for n in range(covariates)}
    y = _field(coords, 99) + rng.normal(0, 0.3, len(coords))
    if covariates:
        y += x["c0"] + np.sin(2 * x["c1"]) + x["c2"] * x["c3"] + (x["c4"] > 0.3)
    return datasets.Rows(pd.DataFrame(x, index=range(len(y))), y, coords)


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start, answer = time.perf_counter(), work()
    return time.perf_counter() - start, answer


def _forest_map(train: datasets.Rows, cells: datasets.Rows) -> tuple[float, np.ndarray]:
    from quantile_forest import RandomForestQuantileRegressor

    x, new = for_forests(train, cells)
    forest = RandomForestQuantileRegressor(200, max_features=0.5, n_jobs=THREADS, random_state=0)
    forest.fit(x, train.y)
    seconds, quantiles = _timed(lambda: forest.predict(new, quantiles=[0.05, 0.5, 0.95]))
    return seconds, quantiles[:, 1]


def _kriged_map(train: datasets.Rows, cells: datasets.Rows) -> tuple[float, np.ndarray]:
    from pykrige.ok import OrdinaryKriging

    model = OrdinaryKriging(*train.coords.T, train.y, "exponential", nlags=20)
    return _timed(
        lambda: model.execute("points", *cells.coords.T, backend="C", n_closest_points=24)[0]
    )


def mapping(_: Path, samples: int, covariates: int) -> Result:
    """Our mean and variance, against the forest's three quantiles or kriging's two numbers."""
    train = _landscape(np.random.default_rng(0).uniform(0, SIDE, (samples, 2)), covariates)
    steps = (np.arange(WINDOW) + 0.5) * SIDE / CELLS
    cells = _landscape(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2), covariates)
    model = fitted(train)

    def ours() -> np.ndarray:
        predicted = model.predict_distribution(cells.covariates, cells.coords)
        assert predicted.variance.all()
        return predicted.mean

    both = {
        "ours": _timed(ours),
        "peer": (_forest_map if covariates else _kriged_map)(train, cells),
    }
    result: Result = {"network": model.description_.shares["network"]}
    for name, (seconds, mean) in both.items():
        result[name] = seconds / WINDOW**2 * 1e6
        result[f"{name}_error"] = float(np.sqrt(np.mean((mean - cells.y) ** 2)))
    return result


def fitting(folder: Path, dataset: str, peer: str) -> Result:
    """`dataset` is a name, or a number of rows with eight covariates."""
    if dataset.isdigit():
        rows = _landscape(np.random.default_rng(1).uniform(0, SIDE, (int(dataset) + 1000, 2)), 8)
        train, test = rows.take(np.arange(1000, len(rows.y))), rows.take(np.arange(1000))
    else:
        train, test = datasets.load(dataset, folder)[0]
    few = _landscape(np.random.default_rng(2).uniform(0, SIDE, (40, 2)), 5)
    result: Result = {}
    for name, label in (("default", "ours"), (peer, "peer")):
        method_named(name)(few, few)  # first-use costs are not the method's
        method = on_best_scale(name, train)
        result[label], answer = _timed(lambda: method(train, test))  # noqa: B023
        result[f"{label}_error"] = score(test.y, *answer)["crps"]
    return result


def _row(label: str, peer: str, result: Result) -> list[str]:
    ratio = result.get("failed") or readable(result["peer"] / result["ours"], 2)
    return [
        label,
        peer,
        cell(result, "ours", "peer"),
        ratio,
        cell(result, "ours_error", "peer_error"),
    ]


def races(bench: Bench) -> None:
    rows = []
    for samples, covariates in ((400, 14), (2000, 14), (12_000, 14), (3000, 0)):
        result = bench.measure(mapping, samples, covariates)
        peer = "Quantile forest" if covariates else "PyKrige"
        rows.append([*_row(f"{samples:,} x {covariates}", peer, result), cell(result, "network")])
    header = ["Peer", "Ours / peer's", "Our speed"]
    print_table(
        "Maps: microseconds a cell",
        ["Samples x covariates", *header, "RMSE", "The network's share"],
        rows,
    )
    fits = dict.fromkeys(("150", "600", "2400", "california", "king_county"), "catboost")
    rows = [
        _row(dataset, peer, bench.measure(fitting, dataset, peer))
        for dataset, peer in (fits | {"pm10": "lightgbm"}).items()
    ]
    print_table("Fit and predict: seconds", ["Data, or rows", *header, "CRPS"], rows)
