"""Every algorithm through `qgis_process`, on a small survey and on a large one."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from .classes import EBERG
from .jobs import Bench, Result, cell, print_table
from .speed import process

# The CRS, the target, the rasters, those of them that hold classes, and a coarse cell size.
SURVEYS = {
    "meuse": ("EPSG:28992", "zinc", ("dist", "soil", "ffreq"), "soil,ffreq", 40),
    "eberg": ("EPSG:31467", "sand", EBERG, "geology,landcover", 100),
}
EBERG_SIDE = 10_000  # metres


def _saved(table: pd.DataFrame, crs: str, path: Path) -> Path:
    import geopandas

    points = geopandas.points_from_xy(table.x, table.y, crs=crs)
    geopandas.GeoDataFrame(table, geometry=points).to_file(path)
    return path


def _inputs(folder: Path, survey: str, scratch: Path) -> tuple[Result, Result]:
    """The parameters of training, and of any use of its model."""
    crs, target, names, classes, _ = SURVEYS[survey]
    layer = _saved(pd.read_csv(folder / survey / "samples.csv"), crs, scratch / "in.gpkg")
    rasters = {"RASTERS": [folder / survey / f"{name}.tif" for name in names]}
    training = {"INPUT": layer, "TARGET": target, "CATEGORICAL": classes}
    return training | rasters, rasters | {"MODEL": scratch / "m.gnnwr"}


def each_algorithm(folder: Path, survey: str) -> Result:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        training, model = _inputs(folder, survey, scratch)
        layer, raster = {"OUTPUT": scratch / "out.gpkg"}, scratch / "out.tif"
        features = model | layer | {"INPUT": training["INPUT"]}
        jobs: dict[str, Result] = {
            "selfcheck": {},
            "train": training | model,
            "validate": training,
            "predict": features,
            "predictraster": model | {"MEAN": raster, "VARIANCE": scratch / "variance.tif"},
            "simulate": model | {"OUTPUT": raster, "CELL_SIZE": SURVEYS[survey][-1]},
            "attention": features | {"MOST_PLACES": 100},
            "coefficients": features,
            "contributions": features,
            "curves": layer | {"MODEL": model["MODEL"]},
            "explain": features,
            "report": model | {"REPORT": scratch / "report.html"},
            "sampling": model | layer,
            "zones": model | layer,
        }
        seconds = {}
        for job, parameters in jobs.items():
            (scratch / "out.gpkg").unlink(missing_ok=True)
            seconds[job] = process(job, **parameters)
    return seconds


def large_map(folder: Path, cells: int, cores: int) -> Result:
    os.environ.update({f"{each}_NUM_THREADS": str(cores) for each in ("OMP", "MKL")})
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        training, model = _inputs(folder, "eberg", scratch)
        process("train", **training | model)
        outputs = {"MEAN": scratch / "mean.tif", "VARIANCE": scratch / "variance.tif"}
        size = EBERG_SIDE / cells**0.5
        return {"seconds": process("predictraster", **model, **outputs, CELL_SIZE=size)}


def lab_data(folder: Path) -> Result:
    """`train` on Meuse's zinc as it is, with 40% censored and with errors; and on a spectrum."""
    table, spectra = (
        pd.read_csv(folder / "meuse/samples.csv"),
        pd.read_csv(folder / "soda/H.138.csv"),
    )
    limit = table.zinc.quantile(0.4)
    table["censored"] = np.where(table.zinc < limit, f"<{limit}", table.zinc.astype(str))
    table["error"] = np.where(np.arange(len(table)) % 4, 100, 10)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        common = {"INPUT": _saved(table, "EPSG:28992", scratch / "in.gpkg"), "FIELDS": "dist"}
        model, bands = {"MODEL": scratch / "m.gnnwr"}, ";".join(spectra.columns[6:])
        # A GeoPackage holds at most 2,000 fields.
        wide = {"INPUT": _saved(spectra, "EPSG:32632", scratch / "in.fgb"), "FIELDS": bands}
        return {
            "plain": process("train", **common, **model, TARGET="zinc"),
            "censored": process("train", **common, **model, TARGET="censored"),
            "errors": process("train", **common, **model, TARGET="zinc", ERROR="error"),
            "spectra": process("train", **wide, **model, TARGET="SOC_target"),
        }


def algorithms(bench: Bench) -> None:
    small, large = (bench.measure(each_algorithm, survey) for survey in SURVEYS)
    rows = [[f"`{job}`", cell(small, job), cell(large, job)] for job in small if job != "gb"]
    print_table("Through `qgis_process`: seconds", ["", "Meuse", "Ebergötzen"], rows)
    lab = bench.measure(lab_data)
    rows = [[job, cell(lab, job)] for job in ("plain", "censored", "errors", "spectra")]
    print_table("`train` on lab data", ["", "Seconds"], rows)
    rows = [
        [f"{cells:,}", str(cores), cell(bench.measure(large_map, cells, cores), "seconds", "gb")]
        for cells, cores in ((10**6, 1), (4 * 10**6, 1), (4 * 10**6, 2))
    ]
    print_table("A fine map of Ebergötzen", ["Cells", "Cores", "Seconds / GB"], rows)
