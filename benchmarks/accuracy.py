"""The paper's Table 2 and ablation, and the data that the defaults were not tuned on."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import numpy as np

from ..core.targets.scores import score
from . import datasets
from .jobs import Bench, Result, cell, print_table

PEERS = {
    "OLS": "ols",
    "SLX": "slx",
    "GWR (mgwr)": "gwr",
    "Random forest": "forest",
    "Forest with coordinates": "forest_with_coordinates",
    "Spatial forest": "spatial_forest",
    "Regression kriging (PyKrige)": "regression_kriging",
    "GNNWR (gnnwr)": "gnnwr",
    "Kriging (GPBoost)": "kriging",
    "Quantile forest": "quantile_forest",
    "LightGBM": "lightgbm",
    "CatBoost": "catboost",
}
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"preset": "fast"},
    "kriging preset": {"preset": "kriging"},
    "literal": {"blend": False, "weighting": "mean", "distribution": "gaussian"},
    "deterministic": {"blend": False, "loss": "mse", "distribution": "none"},
    "Gaussian": {"blend": False, "loss": "likelihood", "distribution": "gaussian"},
    "network alone": {"blend": False},
    "no CNN": {"blend": False, "cnn": False},
    "no LSTM": {"blend": False, "lstm": False},
    "no attention": {"blend": False, "attention": False},
    "squared error": {"blend": False, "loss": "mse"},
    "likelihood": {"blend": False, "loss": "likelihood"},
    "mixture": {"distribution": "mixture"},
    "diffusion": {"distribution": "diffusion"},
}
BAGS = " (boosters are bags of five)"
ABLATION = list(VARIANTS)[6:12]
STRONGEST = ("kriging", "gwr", "quantile_forest", "lightgbm", "catboost")
# The peers that may take the log scale, each with the quick one of its kind that tries both.
# The paper's other baselines keep its set-up, so that its table can be checked.
JUDGES = {"kriging": "kriging"} | dict.fromkeys(
    ("lightgbm", "catboost", "quantile_forest", "regression_kriging"), "lightgbm"
)


def method_named(name: str) -> Any:
    if name in VARIANTS:
        from .ours import ours

        return ours(**VARIANTS[name])
    from . import peers

    return getattr(peers, name)


def on_best_scale(name: str, train: datasets.Rows) -> Any:
    """Call this before starting the clock: a user makes the choice once, not at every fit."""
    from .scales import log_helps, on_log_scale

    if name in JUDGES and log_helps(method_named(JUDGES[name]), train):
        return on_log_scale(method_named(name))
    return method_named(name)


def scored(folder: Path, dataset: str, name: str, folds: int = 5) -> Result:
    """Each score's mean over the folds, and the seconds to fit and predict one."""
    results = []
    for train, test in datasets.load(dataset, folder)[:folds]:
        method, start = on_best_scale(name, train), time.perf_counter()
        answer = method(train, test)
        results.append({"seconds": time.perf_counter() - start} | score(test.y, *answer))
    return {key: float(np.mean([each[key] for each in results])) for key in results[0]}


def paper(bench: Bench) -> None:
    methods = PEERS | {
        f"Ours, {name}": name for name in ("literal", "deterministic", "Gaussian", "default")
    }
    results = {
        label: [bench.measure(scored, each, name) for each in datasets.PAPER]
        for label, name in methods.items()
    }
    tables = {
        "RMSE / CRPS": ("rmse", "crps"),
        "MAE / R²": ("mae", "r2"),
        f"Coverage of the 90% interval / seconds a fold{BAGS}": ("coverage90", "seconds"),
    }
    for title, keys in tables.items():
        rows = ([label, *(cell(each, *keys) for each in row)] for label, row in results.items())
        print_table(title, ["", *map(str.capitalize, datasets.PAPER)], rows)


def ablation(bench: Bench) -> None:
    folds = {"meuse": 5, "california": 1}
    rows = (
        [
            name,
            *(
                cell(bench.measure(scored, each, name, count), "rmse", "crps")
                for each, count in folds.items()
            ),
        ]
        for name in ABLATION
    )
    print_table("Ablation: RMSE / CRPS", ["", "Meuse", "California, first fold"], rows)


def untuned(bench: Bench) -> None:
    rows = []
    for dataset in (*datasets.UNTUNED, "king_county"):
        ours, *others = (bench.measure(scored, dataset, name) for name in ("default", *STRONGEST))
        best = min((each["crps"] for each in others if "crps" in each), default=np.nan)
        change = f"{ours.get('crps', np.nan) / best - 1:+.1%}"
        rows.append(
            [
                dataset,
                *(cell(each, "crps") for each in (*others, ours)),
                change,
                cell(ours, "coverage90"),
            ]
        )
    rows[-1][0] += " (tuned on)"
    header = [
        "",
        "Kriging",
        "GWR",
        "Quantile forest",
        "LightGBM",
        "CatBoost",
        "Ours",
        "Against the best",
        "Our coverage",
    ]
    print_table("Other data: CRPS", header, rows)


def counts_and_time(bench: Bench) -> None:
    jobs = {"tokyo": ("poisson_gwr", "default"), "pm10": ("daily_kriging", "lightgbm", "default")}
    keys = ("rmse", "crps", "coverage90", "seconds")
    rows = (
        [dataset, name, cell(bench.measure(scored, dataset, name), *keys)]
        for dataset, names in jobs.items()
        for name in names
    )
    print_table(
        f"Counts and time{BAGS}", ["Data", "Method", "RMSE / CRPS / coverage / seconds"], rows
    )
