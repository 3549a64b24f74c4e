"""Targets of classes beside forests, CatBoost and logistic regression; and vector covariates."""

from __future__ import annotations

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from osgeo import gdal

from .datasets import Rows, five_folds
from .inputs import for_boosters, standardised
from .jobs import Bench, Result, cell, print_table
from .speed import process

EBERG = ("dem", "ndvi", "tir", "twi", "geology", "landcover")
NAMED = {"eberg_soil_type": "Ebergötzen: soil type", "landslides": "Landslides"}
DEVELOPED = {
    "meuse_soil": "Meuse: soil",
    "meuse_ffreq": "Meuse: flooding",
    "meuse_lime": "Meuse: lime",
    "eberg_geology": "Ebergötzen: geology",
    "eberg_landcover": "Ebergötzen: land cover",
    "walker": "Walker Lake: fifths of V",
    "deforestation": "Deforestation",
}
UNTUNED = {
    "eberg_unit": "Ebergötzen: parent material",
    "terrain": "Jacksboro: fifths of the height",
    "atlantic": "Atlantic: thirds of the rate",
    "california": "California: quarters of the price",
    "corn": "Corn: thirds of the yield",
}
PEERS = ("Forest", "Extra trees", "CatBoost", "Logistic")
# The file, the field to cut, and the number of classes.
CUT = {
    "walker": ("more/walker_exhaustive.csv", "V", 5),
    "terrain": ("surveys/terrain_cloud.csv", "value", 5),
    "atlantic": ("benchmark/atlantic.csv", "Rate", 3),
    "california": ("benchmark/california_housing.csv", "median_house_value", 4),
    "corn": ("more/corn_yield.csv", "yield", 3),
}
SAMPLED = 700  # rows of the larger tables, as many as a field survey has


def _cells(path: Path, coords: np.ndarray) -> np.ndarray:
    """(bands, points)."""
    dataset = gdal.Open(str(path))
    left, dx, _, top, _, dy = dataset.GetGeoTransform()
    bands = dataset.ReadAsArray().reshape(-1, dataset.RasterYSize, dataset.RasterXSize)
    column, row = (
        np.minimum((coords - (left, top)) // (dx, dy), np.array(bands.shape[:0:-1]) - 1)
        .astype(int)
        .T
    )
    values = bands[:, row, column].astype(float)
    return np.where(values == dataset.GetRasterBand(1).GetNoDataValue(), np.nan, values)


def _eberg(folder: Path, target: str) -> tuple[pd.DataFrame, list[str]]:
    import geopandas

    table = pd.read_csv(folder / "eberg/samples.csv")
    for name in EBERG:
        (table[name],) = _cells(folder / f"eberg/{name}.tif", table[["x", "y"]].to_numpy())
    polygons = geopandas.read_file(folder / "eberg/parent_material.gpkg")
    points = geopandas.GeoDataFrame(
        geometry=geopandas.points_from_xy(table.x, table.y), crs=polygons.crs
    )
    table["unit"] = points.sjoin(polygons).groupby(level=0)["unit"].first()
    if target != "soil_type":
        table = table.sample(SAMPLED, random_state=1)
    return table, [name for name in EBERG if name != target]


def load(name: str, folder: Path) -> Rows:
    """With the classes numbered from 0."""
    source, _, target = name.partition("_")
    if source == "eberg":
        table, covariates = _eberg(folder, target)
    elif source == "meuse":
        table, covariates = pd.read_csv(folder / "meuse/samples.csv"), ["dist", "elev"]
    elif source == "landslides":
        table, target = pd.read_csv(folder / "landslides/samples.csv"), "landslide"
        bands = _cells(folder / "landslides/terrain.tif", table[["x", "y"]].to_numpy())
        covariates = [f"terrain_{number}" for number in range(1, len(bands) + 1)]
        table[covariates] = bands.T
    else:
        file, target, count = CUT.get(
            name, ("benchmark/deforestation.csv", "deforestation_quantile", 0)
        )
        table = pd.read_csv(folder / file)
        table = table.sample(min(SAMPLED, len(table)), random_state=1)
        table[target] = pd.qcut(table[target], count, False) if count else table[target]
        others = [each for each in table if each not in ("x", "y", "FIPS", target)]
        covariates = others if file.startswith("benchmark") else []
    table = table.dropna(subset=target)
    return Rows(
        table[covariates],
        pd.factorize(table[target], sort=True)[0],
        table[["x", "y"]].to_numpy(float),
        name == "corn",
        tuple(each for each in covariates if each in ("geology", "landcover")),
    )


def _peer(name: str, train: Rows, test: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The classes that it saw, and their probabilities."""
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    from .peers import THREADS

    model: Any
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        x, new = for_boosters(
            *(replace(e, covariates=e.covariates.fillna(-1)) for e in (train, test))
        )
        model = CatBoostClassifier(
            300,
            0.05,
            5,
            thread_count=THREADS,
            verbose=0,
            allow_writing_files=False,
            one_hot_max_size=64,
        )
        model.fit(x, train.y, cat_features=list(x.select_dtypes("category")))
    else:
        x, new = standardised(
            *(
                replace(
                    e, covariates=e.covariates.assign(east=e.coords[:, 0], north=e.coords[:, 1])
                )
                for e in (train, test)
            )
        )
        model = {
            "Forest": RandomForestClassifier(300, min_samples_leaf=2, random_state=0),
            "Extra trees": ExtraTreesClassifier(300, min_samples_leaf=2, random_state=0),
            "Logistic": LogisticRegression(max_iter=500),
        }[name].fit(x, train.y)
    return model.classes_, model.predict_proba(new)


def classified(folder: Path, dataset: str, name: str) -> Result:
    """The Brier score, summed over the classes, and the seconds for a fold."""
    from . import ours

    rows, scores = load(dataset, folder), []
    start, every = time.process_time(), np.arange(rows.y.max() + 1)
    for train, test in five_folds(rows):
        if name in PEERS:
            classes, probabilities = _peer(name, train, test)
        else:
            model = ours.fitted(train, distribution="classes")
            classes, probabilities = (
                model.classes_,
                model.predict_proba(test.covariates, test.coords),
            )
        errors = probabilities @ (classes[:, None] == every) - (test.y[:, None] == every)
        scores.append(np.square(errors).sum(1).mean())
    return {"brier": np.mean(scores), "seconds": (time.process_time() - start) / len(scores)}


def eberg_through_qgis(folder: Path) -> Result:
    """Seconds for each job. The number is the clay at the rows that have a soil type."""
    import geopandas

    table = pd.read_csv(folder / "eberg/samples.csv").dropna(subset="soil_type")
    points = geopandas.points_from_xy(table.x, table.y, crs="EPSG:31467")
    rasters = {"RASTERS": [folder / f"eberg/{name}.tif" for name in EBERG]}
    vectors = {"POLYGONS": folder / "eberg/parent_material.gpkg"}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        geopandas.GeoDataFrame(table, geometry=points).to_file(scratch / "in.gpkg")
        geopandas.read_file(vectors["POLYGONS"]).boundary.to_file(scratch / "borders.gpkg")
        vectors["DISTANCES"], model = scratch / "borders.gpkg", scratch / "m.gnnwr"
        samples: Result = {"INPUT": scratch / "in.gpkg", "MODEL": model}
        train = samples | rasters | {"CATEGORICAL": "geology,landcover"}
        grid: Result = {"MODEL": model, "EXTENT": "3570000,3580000,5708000,5718000"}
        maps = {output: scratch / f"{output}.tif" for output in ("CLASS", "PROBABILITIES")}
        quick = {"MEAN": scratch / "m.tif", "CELL_SIZE": 10}
        few = geopandas.read_file(scratch / "in.gpkg").sample(100, random_state=0)
        few.to_file(scratch / "few.gpkg")
        small = samples | {"INPUT": scratch / "few.gpkg", "TARGET": "clay", "PRESET": 4}
        return {
            "number": process("train", **train, TARGET="clay"),
            "classes": process("train", **train, TARGET="soil_type"),
            "map": process("predictraster", **grid, **rasters, **maps, CELL_SIZE=50),
            "trained": process("train", **small),
            "without": process("predictraster", **grid, **quick),
            "retrained": process("train", **small, **vectors),
            "with": process("predictraster", **grid, **quick, **vectors),
        }


def classes(bench: Bench) -> None:
    rows = []
    for group, title in ((NAMED, ""), (DEVELOPED, "developed on"), (UNTUNED, "not tuned on")):
        ratios = []
        for dataset, label in group.items():
            *peers, ours = (bench.measure(classified, dataset, name) for name in (*PEERS, "ours"))
            ratios.append(ours.get("brier", np.nan) / min(e.get("brier", np.inf) for e in peers))
            scores = (cell(each, "brier") for each in (*peers, ours))
            rows.append([label, *scores, f"{ratios[-1]:.3f}"])
        if title:
            rows.append([f"Mean of these, {title}", *[""] * 5, f"{np.mean(ratios):.3f}"])
    print_table("Classes: Brier score", ["", *PEERS, "Ours", "Over the best peer's"], rows)
    timed = bench.measure(eberg_through_qgis)
    jobs = {
        "number": "`train`, a number",
        "classes": "`train`, 13 classes on the same rows",
        "map": "`predictraster`, 13 classes, 40,000 cells",
        "without": "`predictraster`, a million cells, kriging 100 rows",
        "with": "The same, with a polygon's attribute and a distance",
    }
    rows = [[label, cell(timed, job)] for job, label in jobs.items()]
    print_table("Ebergötzen through `qgis_process`, its start included", ["", "Seconds"], rows)
