"""The presets, as data: which learners, how much effort, and how they are blended.

To add one, add an entry at the end of `RECIPES`: Processing numbers them in this order.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class Recipe:
    label: str
    learners: tuple[str, ...]  # modules of `members`, besides the network
    networks: int = 1
    network_effort: float = 2.6  # its steps, over the root of the number of rows
    batch: int = 256
    trees: int = 150
    kernel_steps: int = 40
    kernel_budget: int = 500_000  # kernel values computed at each step
    kernel_scales: int = 2  # a small table gets a kriging member on each of this many scales
    kriging_rows: int = 8000  # with more, kriging on covariates only stands by
    pilot_steps: int = 20
    # Whether held-out rows choose the scale and the shape, and correct the mean and the spread. If
    # not, the method is the textbook's: Gaussian, with one factor on its own spread.
    tuned: bool = True
    linked: bool = False  # it is a logistic regression for yes or no, and a Poisson one for counts
    keeps_crs: bool = False  # works in the layer's CRS if that is true to scale, as other tools do
    sections: tuple[str, ...] = ()  # those sections of the settings that only this recipe reads
    steps: tuple[str, ...] = ()  # the dock's picture of it, if it has no network


_textbook = partial(Recipe, networks=0, tuned=False, keeps_crs=True)
_ALL = ("kriging", "boosting", "regression")

RECIPES = {
    "balanced": Recipe("Balanced", _ALL),
    "fast": Recipe(
        "Fast",
        ("kriging", "regression"),
        network_effort=0.33,
        batch=160,
        kernel_steps=15,
        kernel_budget=80_000,
        kernel_scales=1,
        kriging_rows=2500,
        pilot_steps=8,
    ),
    "thorough": Recipe(
        "Thorough",
        _ALL,
        networks=3,
        network_effort=4.0,
        trees=400,
        kernel_steps=80,
        kernel_budget=1_000_000,
        kriging_rows=100_000,
    ),
    "gwr": _textbook(
        "Classic GWR",
        ("gwr",),
        linked=True,
        sections=("gwr",),
        steps=("Weights by\ndistance", "Local linear\nregression"),
    ),
    "kriging": _textbook(
        "Kriging",
        ("universal",),
        kernel_steps=60,
        kernel_budget=300_000,
        steps=("Fitted\nvariogram", "Universal\nkriging"),
    ),
    "mgwr": _textbook(
        "Multiscale GWR",
        ("multiscale",),
        linked=True,
        sections=("gwr",),
        steps=("A bandwidth for\neach covariate", "Local regressions,\nbackfitted"),
    ),
}
