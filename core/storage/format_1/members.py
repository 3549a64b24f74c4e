"""Format 1's members. Their parameters were offsets, by position, from the priors written here."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...members.base import Layout, Member, Parameters
from ...members.gwr import Gwr
from ...members.kernel import KernelForm
from ...members.kriging import Kriging
from ...members.network.member import Network
from ...members.regression import LocalRegression
from ...members.trees import Trees
from ...members.trend import Trend
from ...targets.diffusion import Diffusion
from ...targets.scales import Bounds, Scale
from . import fields_of

_LAYERS = {
    "pathways.gate": "gate.shares",
    "pathways.pathways.": "gate.pathways.",
    "pair.": "gate.basics.",
    "mlp.": "weights.mlp.",
    "score.": "weights.score.",
    "summary.": "head.summary.",
    "head.": "head.mixture.",
}


def named(offsets: np.ndarray, **means: Any) -> Parameters:
    sizes = np.cumsum([np.size(mean) for mean in means.values()])
    if sizes[-1] != len(offsets):
        raise ValueError("the parameters do not fit their member")
    parts = zip(means.items(), np.split(offsets, sizes[:-1]), strict=True)
    return {name: mean + part for (name, mean), part in parts}


def _kriging(old: Any, rows: int) -> Kriging:
    form, trend = KernelForm(**fields_of(old.form)), old.trend
    p, rate = form.covariates, -0.5 * math.log(4 * form.spacing)
    each, zeros = -0.5 * math.log(max(p, 1)), np.zeros
    log = named(
        old.offsets,
        noise=-2, exposure_noise=-2, site=-3, constant=0, level=zeros(2),
        slope=each - 0.7, slopes=zeros(p), space=-1.5, space_rate=rate, stretch=zeros(2),
        varying=each - 1.5, varyings=zeros(p), varying_rate=0,
        smooth=-1.2, smooth_rate=0 if p else rate, effect=each - 0.3, effects=zeros(p),
        classes=zeros(form.coded) - 3, time_rates=zeros(3), lasting=-2.5, lasting_rate=rate,
    )  # fmt: skip
    trees = trend.trees and Trees(**fields_of(trend.trees))
    detrended = len(trend.coefficients) > 1 and not (p and old.patch_size >= rows)
    trend = Trend(Scale(**fields_of(trend.scale)), trend.coefficients, trees)
    return Kriging(
        form, trend, detrended, old.patch_size, False, 0 if old.patch_size >= rows else 6, log
    )


def _regression(old: Any) -> LocalRegression:
    zeros = np.zeros(len(old.trend) - 1)
    similarity = -1 - 0.5 * math.log(len(zeros))
    log = named(
        old.offsets,
        rate=0, similarity=similarity, similarities=zeros, penalty=0, penalties=zeros, level=1,
    )  # fmt: skip
    return LocalRegression(Scale(**fields_of(old.scale)), log, old.trend)


def _network(old: Any, diffusion: Any) -> Network:
    saved, layout, weights = old.parameters, Layout(**fields_of(old.layout)), {}
    components = 1 if old.settings.distribution in ("none", "gaussian") else 3
    for name, value in saved.items():
        if not name.startswith(("kernel.", "encoder.key.", "encoder.traits")):
            start = next((each for each in _LAYERS if name.startswith(each)), "")
            weights[_LAYERS.get(start, "") + name.removeprefix(start)] = value
    for name in ("head.mixture.weight", "head.mixture.bias"):
        weights[name] = weights[name][:: 3 // components]
    weights["keys.traits.value"] = 3 * saved["encoder.traits"]
    weights["keys.hidden.value"] = 0.3 * saved["encoder.key.weight"].T
    if old.settings.weighting == "solve":
        shared = -0.5 * math.log(max(layout.covariates, 1)) - 1.2
        paces = {"sizes": (6, -2), "rates": (3, 0), "shared": (6, shared), "time_rate": (6, 0)}
        for name, (pace, rest) in paces.items():
            value = pace * saved[f"kernel.{name}"] + rest
            weights[f"aggregation.kernel.{name}.value"] = np.asarray(value, np.float32)
    scale, limits = Scale(**fields_of(old.scale)), Bounds(**fields_of(old.limits))
    shaper = diffusion and Diffusion(diffusion.parameters)
    return Network(scale, limits, layout, old.settings, components, weights, shaper)


def upgraded_member(old: Any, model: Any) -> Member:
    match old.kind:
        case "Kriging":
            return _kriging(old, len(model.y))
        case "LocalRegression":
            return _regression(old)
        case "Network":
            return _network(old, model.diffusion)
    return Gwr(Scale(**fields_of(old.scale)), **fields_of(old, "scale"))
