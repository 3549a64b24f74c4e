"""Whole maps of classes, from fields that compete for each place.

Cutting a field into classes makes it rougher: indicators with the correlation r come from a field
with about sin(π r / 2). So the fields must be smoother than the kernel that kriging found for the
indicators, or the classes' areas would vary too little. And a class only says on which side of a
cut a field lies, so fewer samples pin the fields down. Each place keeps its probabilities.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..ensemble.model import Model
from ..ensemble.panel import Panel
from ..members.abilities import Correlating
from ..members.base import Parameters
from ..members.trend import Trend
from ..targets.scales import Scale
from .simulation import Simulation

# These were set by the coverage of areas, on maps whose classes are known everywhere.
ROUGH = 0.1  # what the fields keep of the exponential term; the rest becomes smooth
NUGGET = 0.25  # and of the nugget
THINNING = 3  # the samples are in random order


def _smoother(log: Parameters, has_smooth: bool) -> Parameters:
    log = log | {name: log[name] + np.log(NUGGET) for name in ("noise", "exposure_noise", "site")}
    if not has_smooth:
        return log
    sizes = np.exp([log["space"], log["smooth"]])
    return log | {
        "space": log["space"] + np.log(ROUGH),
        "smooth": np.log(sizes[1] + (1 - ROUGH) * sizes[0]),
        "smooth_rate": np.average([log["space_rate"], log["smooth_rate"]], 0, sizes),
    }


class ClassSimulation(Simulation):
    def __init__(self, model: Model, count: int, seed: int) -> None:
        panel, fields = model.panel, model
        if predictor := panel.able(Correlating):
            member: Any = panel.members[panel.predictors.index(predictor)]
            kriging = getattr(member, "kriging", member)  # without its columns for the classes
            kriging = replace(
                kriging,
                trend=Trend(Scale("plain", 0.0, 1.0), kriging.trend.coefficients),
                parameters=_smoother(kriging.parameters, not kriging.form.classic),
            )
            first = panel.samples[: len(panel.samples) // THINNING]
            fields = replace(model, panel=Panel([kriging], first))
        super().__init__(fields, count * model.blend.target.fields, seed)
        self.model = model
