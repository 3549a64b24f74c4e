"""Models that each release saved, with what it predicted. Never regenerate these files.

Half of each file's places lie among the samples, and half ever further beyond them.
"""

import json
import re
import zipfile

import numpy as np
import pytest

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.codec import stored
from deep_gnnwr.tests.helpers import ROOT

FOLDER, LATEST = ROOT / "tests/data/format-1", ROOT / "tests/data/format-2"
FROM_PYTHON = [
    *(e for e in sorted(FOLDER.glob("*.gnnwr")) if not e.stem.startswith(("qgis-", "gwr-log"))),
    *sorted(LATEST.glob("*.gnnwr")),
]


def assert_as_released(model, path):
    then = json.loads(path.with_suffix(".json").read_text())
    now = model.predict_distribution(then["X"], then["coords"], **then["extras"])
    if "probabilities" in then:
        np.testing.assert_allclose(now.probabilities, then["probabilities"], atol=0.005)
        return
    summaries = {"mean": now.mean, "sd": np.sqrt(now.variance)}
    summaries |= {f"q{percent}": now.quantile(percent / 100) for percent in (5, 50, 95)}
    for key, values in summaries.items():
        np.testing.assert_array_less(np.abs(values - then[key]) / then["sd"], 0.02, key)


@pytest.mark.parametrize("name", ["qgis-rasters", "qgis-kriging"])
def test_a_model_from_qgis_takes_its_own_layers_coordinates(name):
    then = json.loads((FOLDER / f"{name}.json").read_text())
    model = DeepGNNWR.load(FOLDER / f"{name}.gnnwr")
    query = model.query(None, then["coords"])
    assert query.distance.max() < 2 * model.model_.reach


def test_gwr_on_the_log_scale_now_gives_the_mean_and_not_the_median():
    then = json.loads((FOLDER / "gwr-log.json").read_text())
    model = DeepGNNWR.load(FOLDER / "gwr-log.gnnwr")
    now, (gwr,) = model.predict(then["X"], then["coords"]), model.model_.panel.predictors
    scale = gwr.member.scale
    lognormal = (then["mean"] + np.array(scale.shift)) * np.exp(gwr.noise * scale.spread**2 / 2)
    # The mean takes no tail beyond the highest sample, so only low places follow the formula.
    low = now < np.median(now)
    np.testing.assert_allclose((now + scale.shift)[low], lognormal[low], rtol=0.01)


@pytest.mark.parametrize("path", FROM_PYTHON, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_predicts_as_it_did_and_survives_being_saved_again(path, tmp_path):
    model = DeepGNNWR.load(path)
    assert_as_released(model, path)
    model.save(tmp_path / "again.gnnwr")
    assert_as_released(DeepGNNWR.load(tmp_path / "again.gnnwr"), path)


def test_the_latest_formats_files_hold_every_tag():
    found = set()
    for path in LATEST.glob("*.gnnwr"):
        with zipfile.ZipFile(path) as archive:
            for name in (name for name in archive.namelist() if name.endswith(".json")):
                found |= set(re.findall(r'"tag": ?"([^"]+)"', archive.read(name).decode()))
    assert not sorted(set(stored.forms) - found)
