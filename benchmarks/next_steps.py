"""What the next samples are worth, and zones on a field of corn."""

from __future__ import annotations

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from . import datasets
from .jobs import Bench, Result, cell, print_table

ADDED, REPEATS, TIMED_CELLS = 30, 4, 100_000
SURVEYS = [name for name in datasets.SURVEYS if name.endswith(("clusters", "one_side"))]
DESIGNS = ("random", "even", "ours")


def evenly_spread(old: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spatial coverage sampling: k-means with the old samples as fixed centres, so that it fills
    the gaps. The best of several starts."""
    gap, tries = KDTree(old).query(free)[0], []
    for _ in range(20):
        new = free[rng.choice(len(free), ADDED, replace=False, p=gap**2 / np.sum(gap**2))]
        for _ in range(25):
            distance, nearest = KDTree(new).query(free)
            for centre in np.unique(nearest[distance < gap]):
                new[centre] = free[(nearest == centre) & (distance < gap)].mean(0)
        tries.append((np.square(np.minimum(distance, gap)).sum(), new))
    return KDTree(free).query(min(tries, key=lambda each: each[0])[1])[1]


def with_more_samples(folder: Path, dataset: str, *wanted: str) -> Result:
    """Each repeat may sample one half of the map's cells, trains again, and scores on the other."""
    from .ours import fitted

    [(train, test)] = datasets.load(dataset, folder)
    model, rng, scores = fitted(train), np.random.default_rng(0), []
    for _ in range(REPEATS):
        free, scored = np.array_split(rng.permutation(len(test.y)), 2)
        plan = model.sampling(None, test.coords, ADDED, candidates=free)
        designs = {
            "random": free[:ADDED],
            "even": free[evenly_spread(train.coords, test.coords[free], rng)],
            "ours": plan.rows,
        }
        models = {"before": model}
        for name in wanted or DESIGNS:
            rows = designs[name]
            y, coords = np.r_[train.y, test.y[rows]], np.r_[train.coords, test.coords[rows]]
            models[name] = fitted(datasets.Rows(pd.DataFrame(index=range(len(y))), y, coords))
        errors = {
            n: m.predict(None, test.coords[scored]) - test.y[scored] for n, m in models.items()
        }
        rmse = {name: np.sqrt(np.mean(each**2)) for name, each in errors.items()}
        scores.append(rmse | {"expected_before": plan.expected[0], "expected": plan.expected[-1]})
    cells = rng.uniform(test.coords.min(0), test.coords.max(0), (TIMED_CELLS, 2))
    start = time.process_time()
    model.sampling(None, cells, ADDED)
    return {"seconds": time.process_time() - start} | pd.DataFrame(scores).mean().to_dict()


def corn_zones(folder: Path, count: int) -> Result:
    """Zones from the map of half the readings, scored by the variance of the other half's."""
    from ..core import DeepGNNWR, zones

    table = pd.read_csv(folder / "more/corn_yield.csv")
    coords, y = table[["x", "y"]].to_numpy(), table["yield"].to_numpy()
    known = np.random.default_rng(0).random(len(y)) < 0.5
    model = DeepGNNWR().fit(None, y[known], coords[known], geographic=True)
    shape, corner = np.array([100, 175]), coords.min(0)  # cells of 4 m
    size = np.ptp(coords, axis=0) / (shape - 1)
    cells = corner + size * np.indices(tuple(shape)).reshape(2, -1).T
    mean = model.predict(None, cells).reshape(shape)
    whole, parts = (zones(mean, count, contiguous=each).labels for each in (True, False))
    column, row = np.round((coords[~known] - corner) / size).astype(int).T

    def explained(groups: np.ndarray) -> float:
        return float(pd.Series(y[~known]).groupby(groups).transform("mean").var() / y[~known].var())

    strips = max(explained(each * count // n) for each, n in zip((column, row), shape, strict=True))
    return {
        "whole": explained(whole[column, row]),
        "parts": explained(parts[column, row]),
        "strips": strips,
    }


def next_steps(bench: Bench) -> None:
    rows, ratios = [], []
    for dataset in SURVEYS:
        got = bench.measure(with_more_samples, dataset)
        ratios.append([got.get("ours", np.nan) / got.get(name, np.nan) for name in DESIGNS[:2]])
        cells = [cell(got, name) for name in ("before", *DESIGNS)]
        cells += [f"{each:.3f}" for each in ratios[-1]]
        rows.append(
            [dataset, *cells, cell(got, "expected_before", "expected"), cell(got, "seconds")]
        )
    rows.append(["Mean", *[""] * 4, *(f"{each:.3f}" for each in np.mean(ratios, 0)), "", ""])
    header = ["", "Before", "At random", "Evenly spread", "Ours", "Over random", "Over even"]
    header += ["Expected before / after", f"Seconds for {TIMED_CELLS:,} cells"]
    print_table(f"True RMSE with {ADDED} more samples", header, rows)
    got = bench.measure(corn_zones, 4)
    rows = [["4", *(cell(got, key) for key in ("whole", "parts", "strips"))]]
    header = ["Zones", "Each in one piece", "In several parts", "Equal strips"]
    print_table("Corn: the share of unseen readings' variance that zones explain", header, rows)
