"""What training found out about a model, small enough for its description. QGIS reads it
without torch."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..codec import sent, stored

NETWORK = "network"
SURE = 1.96  # standard errors, for 95%
LEVEL = 0.05  # of every test
RATIOS = {"logit": ("or", "Odds ratio"), "log": ("rr", "Rate ratio")}  # by link: prefix and name
SLIGHT = 0.5  # percent of the RMSE: no map would show less


@stored("worth", "rmse_rise standard_error")
@sent("Worth")
@dataclass
class Worth:
    """How much the held-out RMSE rises, in percent, when a part of the model is switched off."""

    rise: float
    error: float

    @property
    def shown(self) -> str:
        return f"{round(self.rise, 1) + 0:+.1f}% ± {SURE * self.error:.1f}"

    @property
    def verdict(self) -> str:
        if self.rise == self.error == 0:
            return "Not used"
        if abs(self.rise) < max(SURE * self.error, SLIGHT):
            return "Nothing measurable"
        return "It helps" if self.rise > 0 else "It harms"


@stored("variogram", "scale nugget sill range anisotropy bearing lags pairs observed fitted")
@sent("Variogram")
@dataclass
class Variogram:
    """Of the residuals from a linear trend, on the `scale`. Distances are in metres."""

    scale: str
    nugget: float
    sill: float  # the nugget included
    range: float  # the longest distance at which a correlation of 5% is left
    anisotropy: float  # the shortest range over the longest
    bearing: float  # of the longest, in degrees clockwise from north
    lags: list[float]  # this and the rest: for each bin of distances
    pairs: list[int]
    observed: list[float]
    fitted: list[float]  # what the covariance function expects of the same pairs


@stored("effect", "name mean sd quartiles positive negative critical_t p_varies reach")
@sent("Effect")
@dataclass
class Effect:
    """One local effect, over the samples."""

    name: str
    mean: float
    sd: float
    quartiles: list[float]  # from the least to the greatest
    positive: float  # the share at which it is significantly so
    negative: float
    critical_t: float
    p_varies: float  # the chance of so much variation over space, if there were none
    reach: str  # global, regional or local


@stored("fitness", "parameters deviance aicc r2 adjusted_r2")
@sent("Fitness")
@dataclass
class Fitness:
    """Of a regression, on its own rows. With a link, R² is the share of the deviance."""

    parameters: float  # the trace of the hat matrix
    deviance: float  # without a link, the residual sum of squares
    aicc: float
    r2: float
    adjusted_r2: float


@stored("global term", "name estimate standard_error p")
@sent("GlobalTerm")
@dataclass
class GlobalTerm:
    name: str
    estimate: float
    error: float
    p: float


@stored(
    "regression",
    "link scale adaptive bandwidths parameters fitness global_fitness global_terms effects "
    "condition",
)
@sent("Regression")
@dataclass
class Regression:
    """The diagnostics of the GWR family."""

    link: str  # a key of RATIOS, or empty
    scale: str
    adaptive: bool
    bandwidths: dict[str, float]  # by term, in neighbours or metres
    parameters: dict[str, float]  # each term's effective number
    fitness: Fitness
    global_fitness: Fitness
    global_terms: list[GlobalTerm]
    effects: list[Effect]
    condition: list[float]  # the median local condition number, and the greatest

    @property
    def bandwidth(self) -> float:
        """Of several, the narrowest."""
        return min(self.bandwidths.values())


@stored("findings", "worth variogram regression")
@sent("Findings")
@dataclass
class Findings:
    worth: dict[str, Worth] = field(default_factory=dict)  # of NETWORK, and of each pathway
    variogram: Variogram | None = None
    regression: Regression | None = None
