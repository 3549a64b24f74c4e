"""Every option of a model, declared once.

The Python API, the Processing parameters, the dock and the model file all derive from `Settings`.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from .codec import sent, stored
from .errors import InputError
from .kinds import KINDS
from .recipes import RECIPES, Recipe


@dataclass(frozen=True)
class Option:
    label: str
    help: str
    section: str
    choices: dict[str, str] | None = None  # value -> label; Processing numbers them in this order
    limits: tuple[float, float] | None = None
    zero: str = ""  # what a value of 0 means, where it is special


def option(default: Any, label: str, help: str, section: str, **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(label, help, section, **details)})


@stored("settings")  # its fields' names are public, and so as fixed as any key
@sent("Settings")
@dataclass(frozen=True)
class Settings:
    """The options of a model, checked when it is made.

    >>> Settings(preset="fast", neighbours=12).neighbours
    12

    Raises `InputError` for a value out of range, or for options that rule each other out.
    """

    preset: str = option(
        "balanced",
        "Preset",
        "Balanced suits most jobs. Fast trains for less time, and thorough for longer with an "
        "ensemble of networks. Classic GWR, kriging and multiscale GWR are those methods alone. "
        "Either GWR is logistic for a target of 0 and 1, and Poisson for counts.",
        "main",
        choices={name: recipe.label for name, recipe in RECIPES.items()},
    )
    distribution: str = option(
        "automatic",
        "Distribution",
        "The shape of the predicted distribution. Automatic chooses on held-out rows. None gives "
        "every place the same spread. Mixture and diffusion can have several peaks. Counts is "
        "a negative binomial for whole numbers of events. Classes gives each class a probability; "
        "Automatic takes it for a target of words.",
        "main",
        choices={name: kind.label for name, kind in KINDS.items() if kind.offered},
    )
    cnn: bool = option(
        True, "CNN", "Reads the pattern of values on a small grid around each place.", "cnn"
    )
    patch_size: int = option(
        5, "Grid size", "Cells along each side of the CNN's grid.", "cnn", limits=(3, 15)
    )
    lstm: bool = option(
        True, "LSTM", "Scans the neighbours in order, so that one can screen the next.", "lstm"
    )
    lstm_order: str = option(
        "distance",
        "Scan order",
        "The order in which the LSTM meets the neighbours: outwards, around the compass (for "
        "wind or slope), or by the order field (such as distance along a stream).",
        "lstm",
        choices={"distance": "By distance", "bearing": "By bearing", "field": "By a field"},
    )
    attention: bool = option(
        True, "Attention", "Finds similar samples, however far away they are.", "attention"
    )
    similar_samples: int = option(
        4,
        "Similar samples",
        "How many samples attention adds to each place's neighbours, where there are covariates.",
        "attention",
        limits=(1, 64),
    )
    neighbours: int = option(
        18,
        "Neighbours",
        "How many of the nearest samples the network weighs for each place.",
        "weights",
        limits=(3, 256),
    )
    weighting: str = option(
        "solve",
        "Use of the weights",
        "The solve treats each weight as that sample's precision in a small kriging system. The "
        "paper's weighted mean cannot leave the range of the neighbours' values.",
        "weights",
        choices={"solve": "Local solve", "mean": "The paper's weighted mean"},
    )
    loss: str = option(
        "hybrid",
        "Loss",
        "What the network minimises: squared error, the negative log-likelihood, or a blend.",
        "weights",
        choices={"hybrid": "Hybrid", "mse": "Squared error", "likelihood": "Likelihood"},
    )
    alpha: float = option(
        0.6, "Alpha", "The share of squared error in the hybrid loss.", "expert", limits=(0, 1)
    )
    network: bool = option(
        True, "Use the network", "Switch off to blend the classical members only.", "expert"
    )
    blend: bool = option(
        True,
        "Blend with classical members",
        "Also fits kriging and local regression, and blends all by their held-out errors.",
        "expert",
    )
    target_scale: str = option(
        "automatic",
        "Target's scale",
        "The scale on which the target is modelled. Results are always in its own units.",
        "expert",
        choices={"automatic": "Automatic", "plain": "As it is", "root": "Root", "log": "Log"},
    )
    minimum: float | None = option(
        None,
        "Target's minimum",
        "The least value that the target can take, such as 0 for a concentration. By default a "
        "limit is inferred where the values press against it; a very low one switches that off.",
        "expert",
        limits=(-1e300, 1e300),
    )
    maximum: float | None = option(
        None,
        "Target's maximum",
        "The greatest value that it can take, such as 100 for a percentage.",
        "expert",
        limits=(-1e300, 1e300),
    )
    keep_suspects: bool = option(
        False,
        "Keep suspect values",
        "By default a value that the other rows make implausible, such as a no-data code or a "
        "slipped decimal point, is named and left out.",
        "expert",
    )
    reduce_spectra: bool = option(
        True,
        "Reduce spectra",
        "A hundred or more covariates that repeat each other, such as a spectrum's bands, become "
        "one covariate: their principal components.",
        "expert",
    )
    steps: int = option(
        0,
        "Training steps",
        "The most steps that the network trains for; it stops early when it no longer improves. "
        "0 follows the preset and the number of rows.",
        "expert",
        limits=(0, 100_000),
        zero="Automatic",
    )
    gwr_kernel: str = option(
        "bisquare",
        "GWR kernel",
        "How classic GWR's weights fall with distance.",
        "gwr",
        choices={"bisquare": "Bisquare", "gaussian": "Gaussian", "exponential": "Exponential"},
    )
    adaptive: bool = option(
        True,
        "Adaptive GWR bandwidth",
        "Classic GWR's bandwidth is a number of neighbours if on, and a distance if off.",
        "gwr",
    )
    bandwidth: float = option(
        0.0,
        "GWR bandwidth",
        "In neighbours, or in metres (map units without a CRS). 0 chooses it by AICc; multiscale "
        "GWR then chooses one for each covariate.",
        "gwr",
        limits=(0, 1e9),
        zero="Automatic",
    )
    seed: int = option(
        0, "Seed", "The same seed gives the same result.", "expert", limits=(0, 2**31 - 1)
    )
    device: str = option(
        "automatic",
        "Device",
        "Where to compute. Automatic takes a CUDA GPU if there is one and the job is large.",
        "expert",
        choices={"automatic": "Automatic", "cpu": "CPU", "cuda": "CUDA GPU"},
    )

    def __post_init__(self) -> None:
        for name, spec in OPTIONS.items():
            value, kind = getattr(self, name), type(getattr(Settings, name))
            if spec.choices and value not in spec.choices:
                raise InputError(f"{name} must be one of {', '.join(spec.choices)}, not {value!r}.")
            if kind is bool and value not in (True, False):
                raise InputError(f"{name} must be True or False, not {value!r}.")
            if spec.limits and not (value is None and kind is type(None)):
                low, high = spec.limits
                number, noun = (Integral, "whole number") if kind is int else (Real, "number")
                if not (isinstance(value, number) and low <= float(value) <= high):
                    raise InputError(
                        f"{name} must be a {noun} from {low} to {high}, not {value!r}."
                    )
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise InputError("The target's minimum must lie below its maximum.")
        if not self.learners:
            raise InputError("Nothing is left to fit: switch on the network or the blend.")
        if KINDS[self.distribution].needs_network and not self.has_network:
            raise InputError(
                f"The {self.distribution} distribution needs the network. Switch it on with the "
                "balanced, fast or thorough preset, or choose another distribution."
            )

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.preset]

    @property
    def has_network(self) -> bool:
        return self.network and self.recipe.networks > 0

    @property
    def pathways(self) -> list[str]:
        return [name for name in PATHWAYS if getattr(self, name)]

    @property
    def asks_for_network(self) -> bool:
        """Whoever sets the network up wants to see its effect, however small that is."""
        own = (name for name, spec in OPTIONS.items() if spec.section in (*PATHWAYS, "weights"))
        changed = any(getattr(self, e) != getattr(Settings, e) for e in (*own, *NETWORK_EXPERT))
        return changed or self.recipe.networks > 1 or KINDS[self.distribution].needs_network

    @property
    def learners(self) -> tuple[str, ...]:
        """The modules of `members` to fit. The blend's switch only matters beside a network."""
        others = self.recipe.learners if self.blend or not self.recipe.networks else ()
        return (*others, "network") if self.has_network else others


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Settings)}
NETWORK_EXPERT = ("alpha", "steps")  # the expert options that only the network reads
# A pathway is a switch that heads a section of its own name.
PATHWAYS = [name for name, spec in OPTIONS.items() if spec.section == name]


def sections(preset: str, network: bool) -> set[str]:
    """The sections whose options have an effect."""
    recipe = RECIPES[preset]
    learned = [*PATHWAYS, "weights"] if network and recipe.networks else []
    return {"main", "expert", *recipe.sections, *learned}
