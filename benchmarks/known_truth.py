"""The synthetic cases, and the Walker Lake grid, where the right answer is known."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..core import DeepGNNWR
from ..core.analysis.attention import links
from ..core.analysis.coefficients import LocalEffects
from ..core.analysis.simulation import Simulation
from ..core.analysis.zones import ZoneTotals
from ..core.data.synthetic import TARGET, Example, example, river
from ..core.targets.scores import LEVELS, score
from . import datasets, peers
from .accuracy import method_named, scored
from .jobs import Bench, Result, cell, print_table

SEEDS = range(3)
HOLES = {5: 60, 15: 12, 30: 5, 60: 2}  # width in cells: how many


def _fitted(data: Example, **settings: Any) -> DeepGNNWR:
    return DeepGNNWR(**settings).fit(
        data.covariates, data.columns[TARGET], data.coords, lines=data.lines
    )


def _rows(data: Example) -> datasets.Rows:
    return datasets.Rows(pd.DataFrame(data.covariates), data.columns[TARGET], data.coords)


def _averaged(results: list[Result]) -> Result:
    return pd.DataFrame(results).mean().to_dict()


def effects(_: Path, case: str, preset: str) -> Result:
    new, results = example(case, 400, 99), []
    for seed in SEEDS:
        model = _fitted(example(case, 1000, seed), preset=preset)
        found = LocalEffects(model.model_)(model.query(new.covariates, new.coords))
        error = found["b_x1"] - new.columns["true_b1"]
        results.append(
            {"rmse": peers.rms(error), "coverage": np.mean(np.abs(error) < 1.96 * found["se_x1"])}
        )
    return _averaged(results)


def two_regions(_: Path, variant: str, size: int = 1000) -> Result:
    settings: dict[str, Any] = {
        "GWR": {"preset": "gwr"},
        "no attention": {"attention": False},
        "default": {},
    }
    new, results = example("two_regions", 3000, 99), []
    region = new.columns["region"]
    for seed in SEEDS:
        known = example("two_regions", size, seed)
        model = _fitted(known, **settings[variant])
        error = model.predict(new.covariates, new.coords) - new.columns["true_mean"]
        found = links(model.model_, model.query(new.covariates, new.coords), new.coords)
        twin = region[found["place"]] * known.columns["region"][found["sample_id"]] == 2
        results.append(
            {
                "rmse": peers.rms(error[region > 0]),
                "twin": found["attention"][twin].sum() / np.sum(region > 0),
            }
        )
    return _averaged(results)


def noise(_: Path) -> Result:
    new = example("noise", 2000, 99)
    variances = [
        _fitted(example("noise", 1000, seed))
        .predict_distribution(new.covariates, new.coords)
        .variance
        for seed in SEEDS
    ]
    return {
        "correlation": np.mean(
            [np.corrcoef(np.sqrt(each), new.columns["true_sd"])[0, 1] for each in variances]
        )
    }


def along_a_river(_: Path, with_lines: bool) -> Result:
    known, new = river(400, 0), river(1000, 99)
    known.lines = known.lines if with_lines else []
    return {"rmse": peers.rms(_fitted(known).predict(None, new.coords) - new.columns["true_mean"])}


def shape(_: Path, case: str, name: str) -> Result:
    known, new, normal = example(case, 6000, 0), example(case, 2000, 99), stats.norm.ppf
    truth = {key.removeprefix("true_"): values[:, None] for key, values in new.columns.items()}
    if case == "skewed":
        exact = truth["floor"] + truth["size"] * np.exp(normal(LEVELS))
    else:  # the modes do not overlap
        low = 1 - truth["p"]
        exact = np.where(
            low > LEVELS,
            truth["low"] + 0.25 * normal(LEVELS / low),
            truth["high"] + 0.25 * normal((LEVELS - low) / truth["p"]),
        )
    mean, y = new.columns["true_mean"], new.columns[TARGET]
    answer = (
        peers.gaussian(mean, truth["sd"])
        if name == "true Gaussian"
        else method_named(name)(_rows(known), _rows(new))
    )
    scores = score(y, *answer)
    return scores | {"ratio": scores["crps"] / score(y, mean, exact)["crps"]}


def _holes_cut(coords: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each cell, the width of the hole that it lies in, or 0. No two holes touch."""
    widths, last = np.zeros(len(coords), int), coords.max(0)
    for width, count in sorted(HOLES.items(), reverse=True):
        while np.sum(widths == width) < count * width**2:
            offset = coords - rng.integers(5, last - width - 4)
            if not widths[((offset >= -4) & (offset < width + 4)).all(1)].any():
                widths[((offset >= 0) & (offset < width)).all(1)] = width
    return widths


def holes(folder: Path, name: str) -> Result:
    """Five random layouts of square holes; 8,000 of the other cells are the samples."""
    grid, results = datasets.load("walker", folder)[0][1], []
    for rng in map(np.random.default_rng, range(5)):
        widths = _holes_cut(grid.coords, rng)
        known, cut = rng.permutation(np.flatnonzero(widths == 0))[:8000], np.flatnonzero(widths)
        mean, quantiles = method_named(name)(grid.take(known), grid.take(cut))
        for width in HOLES:
            hole = widths[cut] == width
            scores = score(grid.y[cut][hole], mean[hole], quantiles[hole])
            results.append(
                {f"rmse{width}": scores["rmse"], f"coverage{width}": scores["coverage90"]}
            )
    return _averaged(results)


def simulated(folder: Path) -> Result:
    sample, grid = datasets.load("walker", folder)[0]
    model = DeepGNNWR().fit(None, sample.y, sample.coords)
    query, simulate = model.query(None, grid.coords), Simulation(model.model_, 100, 0)
    draws = np.vstack(
        [simulate(query[rows]) for rows in np.array_split(np.arange(len(grid.y)), 60)]
    )
    fields, truth, result = draws.reshape(300, 260, -1), grid.y.reshape(300, 260, 1), {}
    for lag in (1, 5, 20, 50):
        ours, true = (
            np.mean((v[lag:] - v[:-lag]) ** 2) + np.mean((v[:, lag:] - v[:, :-lag]) ** 2)
            for v in (fields, truth)
        )
        result[f"lag{lag}"] = ours / true
    block = ((grid.coords - 1) // 20 @ (1, 13)).astype(int)
    drawn, real = (ZoneTotals(block.max() + 1, count, 500) for count in (100, 1))
    for zone in np.unique(block):
        drawn.add(zone, draws[block == zone], np.ones(400))
        real.add(zone, grid.y[block == zone, None], np.ones(400))
    intervals, true = drawn.columns(), real.columns()
    for name in ("mean", "over"):
        result[f"coverage_{name}"] = np.mean(
            (intervals[f"{name}_lo"] <= true[name]) & (true[name] <= intervals[f"{name}_hi"])
        )
    return result


def synthetic(bench: Bench) -> None:
    def both(job: Any, *arguments: Any, keys: tuple[str, ...]) -> list[str]:
        return [
            cell(bench.measure(job, *arguments, preset), *keys) for preset in ("gwr", "balanced")
        ]

    rows = [
        [case, *both(effects, case, keys=("rmse", "coverage"))] for case in ("linear", "nonlinear")
    ]
    print_table(
        "The effect of x1: RMSE / coverage of its 95% interval",
        ["", "Classic GWR", "Default"],
        rows,
    )
    rows = [
        [
            name,
            *(
                cell(bench.measure(two_regions, name, *size), "rmse", "twin")
                for size in ([], [3000])
            ),
        ]
        for name in ("GWR", "no attention", "default")
    ]
    print_table(
        "Two regions: RMSE in them / weight on the twin region",
        ["", "1,000 rows", "3,000 rows"],
        rows,
    )
    rows = [
        [
            "Varying noise: correlation of the predicted with the true SD",
            cell(bench.measure(noise), "correlation"),
        ],
        *(
            [f"River: RMSE {how}", cell(bench.measure(along_a_river, on), "rmse")]
            for how, on in (("in a straight line", False), ("along the lines", True))
        ),
    ]
    print_table("Noise and routes", ["", "Result"], rows)


def shapes(bench: Bench) -> None:
    rows = []
    for name in (
        "true Gaussian",
        "quantile_forest",
        "treeffuser",
        "default",
        "mixture",
        "diffusion",
    ):
        real = (
            ""
            if name == "true Gaussian"
            else cell(bench.measure(scored, "california", name, 1), "crps", "seconds")
        )
        rows.append(
            [
                name,
                *(
                    cell(bench.measure(shape, case, name), "ratio", "coverage90")
                    for case in ("two_modes", "skewed")
                ),
                real,
            ]
        )
    header = [
        "",
        "Two modes: CRPS over the truth's / coverage",
        "Skewed",
        "California, first fold: CRPS / seconds",
    ]
    print_table("Shapes", header, rows)


def walker_lake(bench: Bench) -> None:
    results = {name: bench.measure(holes, name) for name in ("kriging", "default")}
    rows = [
        [name, *(cell(result, f"rmse{w}", f"coverage{w}") for w in HOLES)]
        for name, result in results.items()
    ]
    print_table("Holes: RMSE / coverage", ["Width in cells", *map(str, HOLES)], rows)
    result = bench.measure(simulated)
    rows = [
        [
            "Variogram over the truth's, at lags of 1 / 5 / 20 / 50 cells",
            cell(result, "lag1", "lag5", "lag20", "lag50"),
        ],
        [
            "Coverage in 195 blocks of 20 × 20 cells: mean / area over 500",
            cell(result, "coverage_mean", "coverage_over"),
        ],
    ]
    print_table("100 simulated fields, from the 470 samples", ["", "Result"], rows)
