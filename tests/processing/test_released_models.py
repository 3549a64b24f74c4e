"""Models that release 0.1.0 trained in QGIS. Never regenerate these files."""

import json

import numpy as np
import pytest

from deep_gnnwr.tests.helpers import ROOT
from deep_gnnwr.tests.layers import make_layer, predict

FOLDER = ROOT / "tests/data/format-1"


@pytest.mark.parametrize("name", ["qgis-rasters", "qgis-kriging"])
def test_it_finds_its_bands_and_its_crs_and_predicts_as_it_did(name):
    then = json.loads((FOLDER / f"{name}.json").read_text())
    now = predict(
        str(FOLDER / f"{name}.gnnwr"),
        make_layer(then["coords"], then["crs"]),
        RASTERS=[str(FOLDER / "stack.tif")],
    )
    for key in ("mean", "sd", "q5", "q50", "q95"):
        np.testing.assert_array_less(np.abs(now[f"pred_{key}"] - then[key]) / then["sd"], 0.02, key)
