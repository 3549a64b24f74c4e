"""The real `qgis_process`, and the shipped models."""

import json
import os
import subprocess
import tempfile

import numpy as np
import pytest
from qgis.core import QgsVectorLayer

from deep_gnnwr.tests.helpers import ROOT
from deep_gnnwr.tests.layers import read, read_raster, run, survey_layer


def process(*arguments):
    with tempfile.TemporaryDirectory() as profile:
        subprocess.run([ROOT / "tools/profile", profile], check=True)
        variables = os.environ | {"QGIS_CUSTOM_CONFIG_PATH": profile}
        command = ["qgis_process", *arguments]
        return subprocess.run(command, env=variables, cwd=profile, capture_output=True, text=True)


def results(name, **parameters):
    done = process(
        "run",
        f"deepgnnwr:{name}",
        "--json",
        "--",
        *(f"{key}={value}" for key, value in parameters.items()),
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["results"]


@pytest.fixture
def inputs(meuse):
    return {"INPUT": meuse.samples, "TARGET": "zinc", "RASTERS": meuse.raster}


def test_train_then_predict_in_a_new_process(inputs, meuse, tmp_path):
    trained = results(
        "train",
        **inputs,
        FIELDS="soil;landuse",
        CATEGORICAL="soil",
        PRESET=1,
        MODEL=tmp_path / "m.gnnwr",
    )
    assert trained["R2"] > 0.6
    rows = read(
        results(
            "predict",
            MODEL=trained["MODEL"],
            INPUT=meuse.samples,
            THRESHOLD=500,
            OUTPUT=tmp_path / "p.gpkg",
        )["OUTPUT"]
    )
    assert rows["zinc"].tolist() == meuse.data["zinc"].tolist()
    assert np.mean((rows["p_exceed"] > 0.5) == (rows["zinc"] > 500)) > 0.85


def test_an_error_is_one_line_without_a_traceback(meuse, tmp_path):
    done = process(
        "run",
        "deepgnnwr:train",
        "--",
        f"INPUT={meuse.samples}",
        "TARGET=landuse",
        "DISTRIBUTION=2",
        f"MODEL={tmp_path}/m.gnnwr",
    )
    assert (
        done.returncode
        and "'landuse' holds text" in done.stderr
        and "Traceback" not in done.stderr + done.stdout
    )
    assert not list(tmp_path.iterdir())


def test_the_model_train_and_map(inputs, meuse, tmp_path):
    files = {"model": "m.gnnwr", "mean": "m.tif", "variance": "v.tif", "attention": "a.gpkg"}
    results("Train and map", **inputs, **{name: tmp_path / file for name, file in files.items()})
    assert (np.isfinite(read_raster(tmp_path / "v.tif")) == np.isfinite(meuse.dist)).all()
    assert read(str(tmp_path / "a.gpkg"))["weight"].sum() == pytest.approx(9)


@pytest.mark.parametrize(
    "name", ["Train and map", "Validate and report", "Map zones over a threshold"]
)
def test_a_workflow_runs_with_only_what_its_help_requires(name, tmp_path):
    listed = json.loads(process("help", f"deepgnnwr:{name}", "--json").stdout)["parameters"]
    required = {key: each for key, each in listed.items() if not each["optional"]}
    endings = {"fileDestination": "gnnwr", "rasterDestination": "tif", "sink": "gpkg"}
    files = {
        key: tmp_path / f"{key}.{endings[each['type']['id']]}"
        for key, each in required.items()
        if each["is_destination"]
    }
    samples = run("native:savefeatures", INPUT=survey_layer(30), OUTPUT=str(tmp_path / "s.gpkg"))
    known = {"INPUT": samples["OUTPUT"], "TARGET": "y", "THRESHOLD": 10}
    given = {key: known[key] for key in required.keys() & known.keys()}
    # Through the same model in this process, whose worker is warm.
    run(name, **given, **{key: str(path) for key, path in files.items()})
    assert len(files) >= 2 and all(path.stat().st_size for path in files.values())


@pytest.mark.long
def test_the_model_validate_and_report(inputs, tmp_path):
    files = {"report": "r.html", "predictions": "p.gpkg", "surprises": "s.gpkg"}
    results(
        "Validate and report",
        **inputs,
        SCHEME=4,
        FOLD_FIELD="lime",
        **{name: tmp_path / file for name, file in files.items()},
    )
    rows = read(str(tmp_path / "p.gpkg"))
    outside = (rows["zinc"] < rows["pred_q5"]) | (rows["zinc"] > rows["pred_q95"])
    assert (
        len(read(str(tmp_path / "s.gpkg"))["zinc"]) == outside.sum()
        and "Random forest" in (tmp_path / "r.html").read_text()
    )


def test_the_model_zones_over_a_threshold(inputs, tmp_path):
    results(
        "Map zones over a threshold",
        **inputs,
        THRESHOLD=500,
        PROBABILITY=0.8,
        exceedance=tmp_path / "p.tif",
        zones=tmp_path / "z.gpkg",
    )
    zones = QgsVectorLayer(str(tmp_path / "z.gpkg"))
    area = sum(zone.geometry().area() for zone in zones.getFeatures())
    assert 0 < area == pytest.approx(1600 * np.sum(read_raster(tmp_path / "p.tif") >= 0.8))
