"""The benchmark data as lists of (train, test) splits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

PAPER = {
    "meuse": ("meuse.csv", "zinc"),
    "plants": ("plants.csv", "richness_species_vascular"),
    "atlantic": ("atlantic.csv", "Rate"),
    "deforestation": ("deforestation.csv", "deforestation_quantile"),
    "california": ("california_housing.csv", "median_house_value"),
}
UNTUNED = ("walker", "georgia", "berlin", "baltimore")
LAYOUTS = ("random", "twins", "clusters", "transects", "one_side", "cloud")
SURVEYS = tuple(f"{field}_{layout}" for field in ("walker", "terrain") for layout in LAYOUTS)


@dataclass
class Rows:
    covariates: pd.DataFrame
    y: np.ndarray
    coords: np.ndarray
    geographic: bool = False
    categorical: tuple[str, ...] = ()
    time: np.ndarray | None = None
    exposure: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Rows:
        return replace(
            self,
            covariates=self.covariates.iloc[rows],
            y=self.y[rows],
            coords=self.coords[rows],
            time=None if self.time is None else self.time[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
        )


Split = tuple[Rows, Rows]


def rows_of(table: pd.DataFrame, target: str, covariates: list[str] | None = None) -> Rows:
    if covariates is None:
        covariates = [name for name in table if name not in ("x", "y", target)]
    return Rows(table[covariates], table[target].to_numpy(float), table[["x", "y"]].to_numpy(float))


def five_folds(rows: Rows, groups: np.ndarray | None = None) -> list[Split]:
    """The paper's folds: a seed-42 shuffle cut into five runs, the remainder in the last."""
    unit = np.arange(len(rows.y)) if groups is None else pd.factorize(groups)[0]
    count = unit.max() + 1
    runs = np.split(np.random.RandomState(42).permutation(count), np.arange(1, 5) * (count // 5))
    held = [np.isin(unit, run) for run in runs]
    return [(rows.take(np.flatnonzero(~test)), rows.take(np.flatnonzero(test))) for test in held]


def shipped(name: str) -> pd.DataFrame:
    """A table that libpysal ships, with lower-case x and y."""
    import geopandas
    import libpysal

    path = libpysal.examples.get_path(name)
    table = pd.read_csv(path) if name.endswith(".csv") else geopandas.read_file(path)
    return table.rename(columns={"X": "x", "Y": "y", "X_CENTROID": "x", "Y_CENTROID": "y"})


def load(name: str, folder: Path) -> list[Split]:
    if name in PAPER:
        file, target = PAPER[name]
        rows = rows_of(pd.read_csv(folder / "benchmark" / file), target)
        return five_folds(replace(rows, geographic=name == "plants"))
    if name in (*SURVEYS, "satellite"):
        table = pd.read_csv(folder / "surveys" / f"{name}.csv")
        rows = replace(rows_of(table, "value", []), geographic=name == "satellite")
        test = table["test"].to_numpy(bool)
        return [(rows.take(np.flatnonzero(~test)), rows.take(np.flatnonzero(test)))]
    if name == "walker":
        sample = pd.read_csv(folder / "more/walker_sample.csv")
        truth = pd.read_csv(folder / "more/walker_exhaustive.csv")
        return [(rows_of(sample, "V", []), rows_of(truth, "V", []))]
    if name == "king_county":
        table = pd.read_csv(folder / "more/king_county.csv", parse_dates=["date"])
        table["date"] = (table["date"] - table["date"].min()).dt.days
        rows = rows_of(table, "price")
        return five_folds(replace(rows, geographic=True, categorical=("zipcode",)))
    if name == "pm10":
        table = pd.read_csv(folder / "more/de_pm10_2005.csv")
        rows = rows_of(table, "PM10", ["station_altitude"])
        rows.time = table["day"].to_numpy(float)
        return five_folds(rows, table["station_european_code"].to_numpy())
    if name == "georgia":
        covariates = ["TotPop90", "PctRural", "PctEld", "PctFB", "PctPov", "PctBlack"]
        return five_folds(rows_of(shipped("GData_utm.csv"), "PctBach", covariates))
    if name == "berlin":
        covariates = ["accommodat", "review_sco", "bedrooms", "bathrooms", "beds"]
        return five_folds(rows_of(shipped("prenzlauer.zip"), "price", covariates))
    if name == "baltimore":
        table = shipped("baltim.shp").drop(columns=["STATION", "geometry"])
        return five_folds(rows_of(table, "PRICE"))
    if name == "tokyo":
        table = shipped("Tokyomortality.csv")
        rows = rows_of(table, "db2564", ["OCC_TEC", "OWNH", "POP65", "UNEMP"])
        return five_folds(replace(rows, exposure=table["eb2564"].to_numpy()))
    raise KeyError(name)
