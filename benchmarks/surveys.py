"""Samples as people lay them out, scored over the whole map beside kriging."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.targets.scores import LEVELS, score
from . import datasets
from .jobs import Bench, Result, cell, print_table

NEIGHBOURS = 100  # for large surveys; GPBoost's own 40 all lie on the near side of a wide gap


def surveyed(folder: Path, dataset: str, name: str) -> Result:
    """The scores of "kriging" or "default" over the map, and the RMSE that ours expects there."""
    from . import ours, peers

    [(train, test)] = datasets.load(dataset, folder)
    if name == "kriging":
        # The coordinates are its covariates, which gives it a linear trend.
        train, test = (
            replace(each, covariates=pd.DataFrame(each.coords)) for each in (train, test)
        )
        return score(test.y, *peers.kriging(train, test, NEIGHBOURS))
    predicted = ours.fitted(train).predict_distribution(test.covariates, test.coords)
    expected = {"expected_rmse": predicted.expected_rmse}
    return score(test.y, predicted.mean, predicted.quantile(LEVELS)) | expected


def surveys(bench: Bench) -> None:
    rows, ratios = [], {}
    for dataset in (*datasets.SURVEYS, "satellite"):
        peer, ours = (bench.measure(surveyed, dataset, name) for name in ("kriging", "default"))
        ratios[dataset] = ours.get("crps", np.nan) / peer.get("crps", np.nan)
        scores = (cell(each, "rmse", "crps", "coverage90") for each in (peer, ours))
        rows.append([dataset, *scores, f"{ratios[dataset]:.3f}", cell(ours, "expected_rmse")])
    mean = np.mean([ratios[dataset] for dataset in datasets.SURVEYS])
    rows.insert(-1, [f"Mean of these {len(datasets.SURVEYS)}", "", "", f"{mean:.3f}", ""])
    header = ["", "Kriging (GPBoost)", "Ours", "Our CRPS over kriging's", "Our expected RMSE"]
    print_table("Surveys: RMSE / CRPS / coverage of the 90% interval", header, rows)
