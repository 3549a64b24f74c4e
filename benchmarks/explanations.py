"""The explanations, against a known truth, against mgwr, and against the clock."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from ..core import DeepGNNWR
from ..core.analysis.coefficients import LocalEffects
from ..core.data.synthetic import three_scales
from ..core.ensemble.panel import Panel
from . import datasets
from .jobs import Bench, Result, cell, print_table

DRAWS = range(8)
TERMS = ("const", "x1", "x2")
WEAK_PLANE = 0.3  # from side to side; least squares would see it at about four standard errors
HOUSE = (
    "bedrooms bathrooms sqft_living sqft_lot floors waterfront view condition grade sqft_above "
    "yr_built sqft_living15 sqft_lot15 date zipcode"
)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def removal(_: Path) -> Result:
    """On Georgia: how well each field ranks the samples by what removing them does."""
    known, new = datasets.load("georgia", _)[0]
    estimator = DeepGNNWR().fit(known.covariates, known.y, known.coords)
    model, query = estimator.model_, estimator.query(new.covariates, new.coords)
    moved, whole = np.zeros((len(new.y), len(model.y))), model.mean(query)
    for row, sample_id in enumerate(model.ids):
        rest = model.panel.samples[np.delete(np.arange(len(model.y)), row)]
        without = replace(model, panel=Panel(model.panel.members, rest))
        moved[:, sample_id] = (without.mean(query) - whole).abs()
    links = estimator.attention_links(new.covariates, new.coords)
    moved = moved[links["place"], links["sample_id"]]
    return {name: float(spearmanr(links[name], moved)[0]) for name in ("weight", "attention")}


def scales(_: Path, preset: str) -> Result:
    results = []
    for seed in DRAWS:
        known = three_scales(seed)
        model = DeepGNNWR(preset).fit(known.covariates, known.columns["value"], known.coords)
        found = model.coefficients(known.covariates, known.coords)
        errors = {name: found[f"b_{name}"] - known.columns[f"true_{name}"] for name in TERMS}
        inside = [np.abs(errors[name]) < 1.96 * found[f"se_{name}"] for name in TERMS]
        results.append({k: _rms(v) for k, v in errors.items()} | {"coverage": np.mean(inside)})
    return pd.DataFrame(results).mean().to_dict()


def verdicts(_: Path, preset: str) -> Result:
    """With two more covariates: one without any effect, and one whose effect is a weak plane."""
    results = []
    for seed in DRAWS:
        known = three_scales(seed)
        idle, weak = np.random.default_rng([seed, 1]).normal(size=(2, len(known.coords)))
        east = known.coords[:, 0] / known.coords[:, 0].max()
        x, y = known.covariates | {"idle": idle, "weak": weak}, known.columns["value"]
        model = DeepGNNWR(preset).fit(x, y + WEAK_PLANE * east * weak, known.coords)
        const, _x1, _x2, idle_effect, weak_effect = LocalEffects(model.model_).summary()
        results.append(
            {
                "significant": idle_effect.positive + idle_effect.negative,
                "varying": np.mean([each.reach != "global" for each in (const, idle_effect)]),
                "found": float(weak_effect.reach != "global"),
            }
        )
    return pd.DataFrame(results).mean().to_dict()


def multiscale(_: Path, whose: str, side: int) -> Result:
    """Bandwidths, coefficients and standard errors. Ours also cross-validates."""
    known = three_scales(0, side)
    y, start = known.columns["value"], time.process_time()
    if whose == "ours":
        model = DeepGNNWR("mgwr").fit(known.covariates, y, known.coords)
        found = model.coefficients(known.covariates, known.coords)
        effects, aicc = [found[f"b_{name}"] for name in TERMS], model.aicc_
    else:
        from mgwr.gwr import MGWR
        from mgwr.sel_bw import Sel_BW

        data = known.coords, y[:, None], np.column_stack(list(known.covariates.values()))
        selector = Sel_BW(*data, multi=True, n_jobs=1)
        selector.search()
        fit = MGWR(*data, selector, n_jobs=1).fit()
        effects, aicc = fit.params.T, fit.aicc
    errors = {n: _rms(b - known.columns[f"true_{n}"]) for n, b in zip(TERMS, effects, strict=True)}
    return errors | {"seconds": time.process_time() - start, "aicc": float(aicc)}


def houses(folder: Path, rows: int) -> Result:
    """The contributions of 1,000 houses in King County, from a model of so many rows."""
    rng, names = np.random.default_rng(0), HOUSE.split()
    known, new = (
        each.take(rng.permutation(len(each.y))[:count])
        for each, count in zip(datasets.load("king_county", folder)[0], (rows, 1000), strict=True)
    )
    model = DeepGNNWR().fit(
        known.covariates[names], known.y, known.coords, geographic=True, categorical=["zipcode"]
    )
    start = time.process_time()
    quick = pd.DataFrame(model.contributions(new.covariates[names], new.coords))
    seconds, few = time.process_time() - start, new.take(np.arange(10))
    careful = model.contributions(few.covariates[names], few.coords, background=200)
    error = (quick[:10] - pd.DataFrame(careful)).filter(like="c_").to_numpy()
    return {"seconds": seconds, "error": _rms(error) / known.y.std()}


def explanations(bench: Bench) -> None:
    ranked, presets = bench.measure(removal), ("balanced", "mgwr", "gwr")
    print_table(
        "Rank correlation with the effect of removing a sample",
        ["Data", "weight", "attention"],
        [["Georgia", cell(ranked, "weight"), cell(ranked, "attention")]],
    )
    both = {name: (bench.measure(scales, name), bench.measure(verdicts, name)) for name in presets}
    print_table(
        f"A constant, a plane and a hill, over {len(DRAWS)} draws",
        ["Preset", "RMSE of each", "Inside ±1.96 SE", "No effect, yet significant"]
        + ["Constant, yet said to vary", "Weak plane found"],
        [
            [name, cell(errors, *TERMS), cell(errors, "coverage")]
            + [cell(said, key) for key in ("significant", "varying", "found")]
            for name, (errors, said) in both.items()
        ],
    )
    runs = (("mgwr", 45), ("ours", 45), ("ours", 142))
    timed = {run: bench.measure(multiscale, *run) for run in runs}
    print_table(
        "Multiscale GWR",
        ["Whose", "Rows", "CPU seconds / GB", "AICc", "RMSE of each"],
        [
            [whose, f"{side**2:,}", cell(e, "seconds", "gb"), cell(e, "aicc"), cell(e, *TERMS)]
            for (whose, side), e in timed.items()
        ],
    )
    print_table(
        "Contributions of 1,000 houses with 15 covariates",
        ["Training rows", "CPU seconds / error over the prices' SD"],
        [[f"{n:,}", cell(bench.measure(houses, n), "seconds", "error")] for n in (1000, 17_000)],
    )
