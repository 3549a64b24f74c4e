"""Censored values and measurement errors on known fields, and farm fields with few rows."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ..core import DeepGNNWR
from .jobs import Bench, Result, cell, print_table

SAMPLES, PLACES = 400, 800
SPREADS = (1, 1.5, 2)


def _field(seed: int) -> tuple[np.random.Generator, np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    coords = rng.uniform(0, 1000, (SAMPLES + PLACES, 2))
    covariance = np.exp(-cdist(coords, coords) / 250)
    return rng, coords, covariance, np.linalg.cholesky(covariance) @ rng.normal(size=len(coords))


def _rmse(predicted: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def censored(folder: Path, seed: int, form: str) -> Result:
    _, coords, _, z = _field(seed)
    y, truth = np.split(np.exp(SPREADS[seed] * z), [SAMPLES])
    limit = np.quantile(y, 0.4)
    forms = {
        "censored": np.where(y < limit, f"<{limit}", y.astype(str)),
        "half the limit": np.where(y < limit, limit / 2, y),
        "all measured": y,
    }
    model = DeepGNNWR().fit(None, forms[form], coords[:SAMPLES])
    predicted = model.predict_distribution(None, coords[SAMPLES:])
    low, median, high = predicted.quantile([0.05, 0.5, 0.95]).T
    covered = np.mean((low <= truth) & (truth <= high))
    return {"rmse": _rmse(np.log(median.clip(1e-9)), np.log(truth)), "coverage90": covered}


def with_errors(folder: Path, seed: int) -> Result:
    rng, coords, covariance, z = _field(seed)
    error = np.where(np.arange(SAMPLES) < SAMPLES // 4, 0.05, 0.6 * SPREADS[seed])
    y, truth = z[:SAMPLES] + rng.normal(0, error), z[SAMPLES:]
    load = np.linalg.solve(covariance[:SAMPLES, :SAMPLES] + np.diag(error**2), y)
    model = DeepGNNWR().fit(None, y, coords[:SAMPLES], error=error)
    ours = _rmse(model.predict(None, coords[SAMPLES:]), truth)
    return {"ratio": ours / _rmse(covariance[SAMPLES:, :SAMPLES] @ load, truth)}


def farm_field(folder: Path, field: str, target: str) -> Result:
    table = pd.read_csv(folder / "soda" / f"{field}.csv")
    x, y, coords = table.iloc[:, 6:], table[f"{target}_target"], table[["x", "y"]]
    found = np.zeros((len(y), 3))
    for fold in table["fold"].unique():
        asked = (table["fold"] == fold).to_numpy()
        model = DeepGNNWR().fit(x[~asked], y[~asked], coords[~asked])
        predicted = model.predict_distribution(x[asked], coords[asked])
        found[asked] = np.column_stack([predicted.mean, predicted.quantile([0.05, 0.95])])
    covered = np.mean((found[:, 1] <= y) & (y <= found[:, 2]))
    return {"rmse": _rmse(found[:, 0], y.to_numpy()), "coverage90": covered}


def lab(bench: Bench) -> None:
    forms = ("censored", "half the limit", "all measured")
    rows = [
        [
            str(spread),
            *(cell(bench.measure(censored, seed, form), "rmse", "coverage90") for form in forms),
            cell(bench.measure(with_errors, seed), "ratio"),
        ]
        for seed, spread in enumerate(SPREADS)
    ]
    header = ["Spread", *map(str.capitalize, forms), "With errors: RMSE over the best possible"]
    print_table("Lab data: RMSE of the log / coverage", header, rows)


def farm_fields(bench: Bench) -> None:
    published = pd.read_csv(bench.data / "soda" / "published_rmse.csv")
    results = pd.DataFrame(bench.measure(farm_field, *task) for task in published.to_numpy()[:, :2])
    found = results.reindex(columns=["rmse", "coverage90"]).set_index(
        [published["Dataset"], published["Property"]]
    )
    found["rmse"] /= published.iloc[:, 2:].min(axis=1).to_numpy()

    def shown(tasks: pd.DataFrame) -> list[str]:
        return [f"{ratio:.2f} / {covered:.0%}" for ratio, covered in tasks.to_numpy()]

    rows = [[field, *shown(tasks)] for field, tasks in found.groupby(level=0)]
    rows.append(["Mean", *shown(found.groupby(level=1).mean())])
    header = ["", *published["Property"].unique()]
    print_table("Farm fields: RMSE over the best published / coverage", header, rows)
    print(
        f"All {len(found)} tasks: {found['rmse'].mean():.3f} / {found['coverage90'].mean():.1%}\n"
    )
