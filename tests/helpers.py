"""Data and checks that several test files use."""

import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]


def shipped(package, relative):
    return Path(find_spec(package).origin).parent / relative


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True, autostrip=True)


def meuse():
    """The columns, and the coordinates in EPSG:28992."""
    columns = table(shipped("skgstat", "data/samples/meuse.txt"))
    return columns, np.column_stack([columns["x"], columns["y"]])


def georgia(name="GData_utm.csv"):
    return table(shipped("libpysal", f"examples/georgia/{name}"))


def field(rng, coords, reach, waves=600):
    """A unit-variance Gaussian field with exponential covariance."""
    frequency = rng.normal(size=(coords.shape[1], waves)) / np.abs(rng.normal(size=waves)) / reach
    return np.sqrt(2 / waves) * np.cos(coords @ frequency + rng.uniform(0, 2 * np.pi, waves)).sum(1)


def survey(size=120, seed=0):
    """Two covariates, a target that follows the first and a smooth surface, and metres."""
    rng = np.random.default_rng(seed)
    coords, x = rng.uniform(0, 1000, (size, 2)), rng.normal(size=(size, 2))
    surface = np.sin(coords[:, 0] / 200) + np.cos(coords[:, 1] / 250)
    return x, 10 + 2 * x[:, 0] + surface + rng.normal(0, 0.3, size), coords


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - b) ** 2)))


def coverage(distribution, y):
    low, high = distribution.quantile([0.05, 0.95]).T
    return float(np.mean((low <= y) & (y <= high)))


def run(*command, **options):
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout
