"""The paper's synthetic cases, and a few more, on a 10 km square, each with its truth."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

SIDE = 10_000.0
TARGET = "value"
Columns = dict[str, np.ndarray]


@dataclass
class Example:
    """Covariates are named x1, x2 and so on; the truth's columns start with `true_`."""

    coords: np.ndarray
    columns: Columns
    lines: list[np.ndarray] = field(default_factory=list)

    @property
    def covariates(self) -> Columns:
        return {name: values for name, values in self.columns.items() if name.startswith("x")}


def _gaussian(rng: np.random.Generator, mean: np.ndarray, sd: np.ndarray | float) -> Columns:
    sd = np.broadcast_to(sd, mean.shape)
    return {TARGET: rng.normal(mean, sd), "true_mean": mean, "true_sd": sd}


def _wave(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * u) + np.cos(2 * np.pi * v)


def _linear(rng: np.random.Generator, u: np.ndarray, v: np.ndarray) -> Columns:
    x1, x2 = rng.standard_normal((2, len(u)))
    effect = 1 + _wave(u, v)
    return {
        "x1": x1,
        "x2": x2,
        **_gaussian(rng, effect * x1 + 0.5 * x2 + 3 * u * v, 0.5),
        "true_b1": effect,
    }


def _nonlinear(rng: np.random.Generator, u: np.ndarray, v: np.ndarray) -> Columns:
    x1, x2 = rng.standard_normal((2, len(u)))
    strength = 1 + _wave(u, v)
    mean = strength * (np.sin(1.5 * x1) + 0.25 * x1**2) + 0.5 * x2 + 3 * u * v
    return {
        "x1": x1,
        "x2": x2,
        **_gaussian(rng, mean, 0.5),
        "true_b1": strength * (1.5 * np.cos(1.5 * x1) + 0.5 * x1),
    }


def _two_regions(rng: np.random.Generator, u: np.ndarray, v: np.ndarray) -> Columns:
    """Two far corners share one winding response to x1; x2, like an elevation, is high in both."""
    x1 = rng.uniform(-2, 2, len(u))
    region = (np.hypot(u - 0.17, v - 0.17) < 0.17) + 2 * (np.hypot(u - 0.83, v - 0.83) < 0.17)
    x2 = 2.0 * (region > 0) + rng.normal(0, 0.3, len(u))
    mean = np.where(region > 0, 2 * np.sin(4 * x1) - x1, 0.5 * x1) + 0.5 * _wave(u, v)
    return {"x1": x1, "x2": x2, **_gaussian(rng, mean, 0.3), "region": region}


def _noise(rng: np.random.Generator, u: np.ndarray, v: np.ndarray) -> Columns:
    x1 = rng.standard_normal(len(u))
    return {"x1": x1, **_gaussian(rng, x1 + _wave(u, v), 0.2 + 1.3 * u**2)}


def _two_modes(rng: np.random.Generator, u: np.ndarray, v: np.ndarray) -> Columns:
    x1 = rng.standard_normal(len(u))
    centre, gap, upper = 0.5 * x1 + 0.5 * _wave(u, v), 1.5 + v, 0.15 + 0.7 * u
    value = centre + np.where(rng.random(len(u)) < upper, gap, -gap) + rng.normal(0, 0.25, len(u))
    sd = np.sqrt(4 * upper * (1 - upper) * gap**2 + 0.25**2)
    truth = {"true_mean": centre + (2 * upper - 1) * gap, "true_sd": sd}
    return {
        "x1": x1,
        TARGET: value,
        **truth,
        "true_low": centre - gap,
        "true_high": centre + gap,
        "true_p": upper,
    }


def _skewed(rng: np.random.Generator, u: np.ndarray, v: np.ndarray) -> Columns:
    """A surface plus log-normal noise whose size varies."""
    x1 = rng.standard_normal(len(u))
    floor, size = x1 + _wave(u, v), 0.5 + v
    truth = {"true_mean": floor + size * np.exp(0.5), "true_sd": size * np.sqrt(np.e * (np.e - 1))}
    return {
        "x1": x1,
        TARGET: floor + size * rng.lognormal(size=len(u)),
        **truth,
        "true_floor": floor,
        "true_size": size,
    }


CASES: dict[str, tuple[str, Callable[[np.random.Generator, np.ndarray, np.ndarray], Columns]]] = {
    "linear": ("Sinusoidal coefficient, linear", _linear),
    "nonlinear": ("Sinusoidal coefficient, not linear", _nonlinear),
    "two_regions": ("Two distant regions that behave alike", _two_regions),
    "noise": ("Noise that varies over space", _noise),
    "two_modes": ("Two modes", _two_modes),
    "skewed": ("Skewed, heavy-tailed noise", _skewed),
}


def example(case: str, size: int, seed: int) -> Example:
    rng = np.random.default_rng(seed)
    unit = rng.random((size, 2))
    return Example(unit * SIDE, CASES[case][1](rng, *unit.T))


def three_scales(seed: int, side: int = 25) -> Example:
    """The usual test of multiscale GWR: on a grid, a constant intercept, a plane and a hill."""
    rng, steps = np.random.default_rng(seed), np.linspace(0, 24, side)
    u, v = (each.ravel() for each in np.meshgrid(steps, steps))
    x1, x2 = rng.standard_normal((2, len(u)))
    plane, hill = 1 + (u + v) / 12, 1 + (36 - (6 - u / 2) ** 2) * (36 - (6 - v / 2) ** 2) / 324
    truth = {"true_const": np.full(len(u), 3.0), "true_x1": plane, "true_x2": hill}
    values = _gaussian(rng, 3 + plane * x1 + hill * x2, 0.5)
    return Example(np.column_stack([u, v]) * SIDE / 24, {"x1": x1, "x2": x2, **values, **truth})


def river(size: int, seed: int, branches: int = 6) -> Example:
    """Branches that wind side by side, 60 m apart, and meet only at the mouth; each has its own
    values."""
    rng, along = np.random.default_rng(seed), np.linspace(0, 1, 200)

    def course(branch: np.ndarray | int, t: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [SIDE * t, 600 * np.sin(9 * t) + 60 * branch * np.minimum(20 * t, 1)]
        )

    branch, t = rng.integers(branches, size=size), rng.random(size)
    phase = 2 * np.pi * np.arange(branches) * 0.382
    mean = 2 * np.minimum(5 * t, 1) * np.sin(8 * t + phase[branch])
    lines = [course(each, along) for each in range(branches)]
    return Example(course(branch, t), {**_gaussian(rng, mean, 0.2), "branch": branch}, lines)
