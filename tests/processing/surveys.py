"""Seeded surveys of many layouts and kinds of target, with fields and rasters as covariates."""

from dataclasses import dataclass

import numpy as np
from osgeo import gdal
from scipy.special import expit

from deep_gnnwr.core.kinds import KINDS
from deep_gnnwr.core.recipes import RECIPES
from deep_gnnwr.tests.helpers import field
from deep_gnnwr.tests.layers import CORNER, make_layer, write_raster

SIDE, CELL = 10, 100  # of the rasters
TOP_LEFT = CORNER[0], CORNER[1] + SIDE * CELL
CENTRES = CELL * (np.array([(x, y) for y in range(SIDE)[::-1] for x in range(SIDE)]) + 0.5)


def _grid(rng, size):
    side = int(np.ceil(np.sqrt(size)))
    return 21 + 960 // side * np.column_stack(np.divmod(np.arange(size), side)).astype(float)


def _around(rng, size, spots, spread):
    return rng.uniform(100, 900, (spots, 2))[np.arange(size) % spots] + rng.normal(
        0, spread, (size, 2)
    )


def _lines(size, count):
    return np.column_stack([np.linspace(11, 989, size), 130 + 290 * (np.arange(size) % count)])


LAYOUTS = {
    "scattered": lambda rng, size: rng.uniform(1, 999, (size, 2)),
    "grid": _grid,
    "line": lambda rng, size: _lines(size, 1),
    "lines": lambda rng, size: _lines(size, 3),
    "clusters": lambda rng, size: _around(rng, size, 5, 20),
    "repeats": lambda rng, size: _around(rng, size, max(12, size // 9), 0),
    "twins": lambda rng, size: _around(rng, size, size // 2, 0.1),
}
# Each from a signal of about unit variance.
TARGETS = {
    "signed": lambda rng, z: 3 * z,
    "heights": lambda rng, z: 4000 + 5 * z,
    "skewed": lambda rng, z: np.exp(3 + z),
    "zeros": lambda rng, z: 40 * np.maximum(z, 0),
    "percent": lambda rng, z: 100 * expit(1.5 + 1.5 * z),
    "depths": lambda rng, z: -np.exp(0.7 * z),
    "binary": lambda rng, z: 1.0 * (z > 0.3),
    "levels": lambda rng, z: 1.0 + np.digitize(z, [-0.7, 0, 0.7]),
    "counts": lambda rng, z: 1.0 * rng.poisson(np.exp(1 + 0.7 * z)),
}


@dataclass(frozen=True)
class Case:
    layout: str
    target: str
    preset: str
    distribution: str = "automatic"
    size: int = 60
    covariates: bool = True
    timed: bool = False
    seed: int = 0

    @classmethod
    def drawn(cls, seed):
        rng = np.random.default_rng(seed)
        layout, target = (list(each)[seed % len(each)] for each in (LAYOUTS, TARGETS))
        preset = str(rng.choice(list(RECIPES), p=[0.2, 0.3, 0.05, 0.15, 0.15, 0.15]))
        kinds = [
            name
            for name, kind in KINDS.items()
            if name not in ("counts", "classes", "presence")
            and (RECIPES[preset].networks or not kind.needs_network)
        ]
        kind = str(rng.choice(kinds)) if rng.random() < 0.4 else "automatic"
        kind = "counts" if target == "counts" and rng.random() < 0.7 else kind
        size, (covariates, timed) = int(rng.choice([25, 60, 150])), rng.random(2) < (0.75, 0.2)
        return cls(layout, target, preset, kind, size, bool(covariates), bool(timed), seed)

    def __str__(self):
        return "-".join(map(str, vars(self).values()))


class Survey:
    """A case's samples, and places to predict at: the rasters' cells, then some of the samples."""

    def __init__(self, case):
        self.case, rng = case, np.random.default_rng(case.seed)
        known = LAYOUTS[case.layout](rng, case.size).clip(1, 999)
        self.coords = coords = np.vstack([known, CENTRES, known[:5]])
        self.samples, self.places = np.split(np.arange(len(coords)), [case.size])
        self.rasters = {name: field(rng, CENTRES, 300).reshape(SIDE, SIDE) for name in "rs"}
        column, row = (coords // CELL).astype(int).T
        a, soil, day = rng.normal(size=len(coords)), *rng.integers(0, [[3], [9]], (2, len(coords)))
        z = field(rng, coords, 300) + self.rasters["r"][-1 - row, column] + a + soil + day / 9
        z = z + rng.normal(0, 0.5, len(z))
        self.y = TARGETS[case.target](rng, (z - z[: case.size].mean()) / z[: case.size].std())
        self.fields = {
            "a": np.where(rng.random(len(a)) < 0.05, np.nan, a),
            "area": np.exp(rng.normal(4, 0.6, len(a))),
            "soil": np.array(["clay", "loam", "peat"])[soil],
        }
        self.extras = {"day": day.astype(float)}
        if not case.covariates:
            self.fields, self.rasters = {}, {}

    def convert(self, target):
        """Puts the target and every quantity in other units."""
        self.y = self.y * target
        self.extras["day"] = 24 * self.extras["day"]
        if self.case.covariates:
            self.fields |= {"a": self.fields["a"] * 1.8 + 32, "area": self.fields["area"] / 1e4}
            self.rasters = {name: 1000 * cells for name, cells in self.rasters.items()}

    def reorder(self):
        self.samples = np.random.default_rng(1).permutation(self.samples)
        self.fields, self.rasters = (
            dict(reversed(each.items())) for each in (self.fields, self.rasters)
        )

    def layer(self, rows):
        columns = self.fields | self.extras | {"y": self.y}
        return make_layer(self.coords[rows] + CORNER, **{k: v[rows] for k, v in columns.items()})

    def raster_files(self, folder):
        return [
            write_raster(folder / f"{name}.tif", cells, TOP_LEFT, CELL, kind=gdal.GDT_Float64)
            for name, cells in self.rasters.items()
        ]

    def training(self):
        """The parameters of `train` and `validate`, but for the rasters."""
        return {
            "INPUT": self.layer(self.samples),
            "TARGET": "y",
            "FIELDS": list(self.fields),
            "TIME": "day" if self.case.timed else None,
            "PRESET": list(RECIPES).index(self.case.preset),
            "DISTRIBUTION": list(KINDS).index(self.case.distribution),
        }
