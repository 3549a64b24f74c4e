"""The error that is promised is that of the map as it is drawn."""

from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from deep_gnnwr.core.storage.model_file import read_description
from deep_gnnwr.tests.layers import (
    CORNER,
    GWR,
    box_layer,
    make_layer,
    read,
    read_raster,
    run,
    survey_layer,
    train,
    write_raster,
)

MATCHING = 5


def mapped(model, folder, **parameters):
    results = run("predictraster", MODEL=model, VARIANCE=str(folder / "v.tif"), **parameters)
    variance = read_raster(results["VARIANCE"])
    assert results["EXPECTED_RMSE"] == pytest.approx(np.sqrt(np.nanmean(variance)), rel=1e-4)
    return results["EXPECTED_RMSE"]


def test_training_foretells_the_error_of_the_default_map_of_the_rasters(meuse, tmp_path):
    expected = mapped(meuse.model, tmp_path, RASTERS=[meuse.raster])
    assert read_description(meuse.model).map_rmse == pytest.approx(expected, rel=0.06)


def test_the_promised_map_has_the_covariates_of_vector_layers(tmp_path):
    rng = np.random.default_rng(0)
    coords, wells = rng.uniform(0, 1000, (80, 2)), rng.uniform(0, 1000, (150, 2))
    nearest = np.linalg.norm(coords[:, None] - wells, axis=2).min(1)
    layer = make_layer(coords + CORNER, y=nearest + rng.normal(0, 2, 80))
    given = {"DISTANCES": [make_layer(wells + CORNER, id=range(150))]}
    trained = train(layer, **given)
    expected = mapped(trained["MODEL"], tmp_path, CELL_SIZE=20, **given)
    assert trained["MAP_RMSE"] == pytest.approx(expected, rel=0.1)


def test_a_map_without_the_fields_is_promised_its_own_error(tmp_path):
    layer = survey_layer()
    trained = train(layer, FIELDS=["a", "b"], REPORT=str(tmp_path / "report.html"))
    assert trained["MAP_RMSE"] == pytest.approx(mapped(trained["MODEL"], tmp_path), rel=0.05)
    assert trained["MAP_RMSE"] > 1.5 * trained["RMSE"]
    assert "A map has no values for the fields (a, b)" in Path(trained["REPORT"]).read_text("utf-8")
    results = run("predict", MODEL=trained["MODEL"], INPUT=layer, OUTPUT="memory:")
    variance = read(results["OUTPUT"])["pred_var"]
    assert results["EXPECTED_RMSE"] == pytest.approx(np.sqrt(variance.mean()))


@pytest.mark.parametrize("with_raster", [False, True])
def test_a_map_of_the_whole_world_has_an_error_too(with_raster, tmp_path):
    rng = np.random.default_rng(0)
    places = np.column_stack([rng.uniform(-180, 180, 80), rng.uniform(-85, 85, 80)])
    layer = make_layer(places, "EPSG:4326", y=np.cos(np.radians(places)).prod(1))
    cells = rng.normal(size=(19, 36))  # their centres lie on the poles and on 360°
    rasters = [write_raster(tmp_path / "a.tif", cells, (5, 95), 10, "EPSG:4326")] * with_raster
    trained = train(layer, RASTERS=rasters)
    expected = mapped(trained["MODEL"], tmp_path, RASTERS=rasters, CELL_SIZE=10)
    assert trained["MAP_RMSE"] == pytest.approx(expected, rel=0.15)


def test_folds_match_the_map_area_and_keep_duplicates_together():
    rng = np.random.default_rng(0)
    centres = np.vstack([[500, 500], rng.uniform(0, 1000, (9, 2))]).repeat(8, 0)
    coords = (centres + rng.normal(0, 15, (80, 2))).repeat(2, 0) + rng.normal(0, 0.05, (160, 2))
    layer = make_layer(coords + CORNER, y=np.sin(coords / 100).sum(1))
    given = {"INPUT": layer, "TARGET": "y", "PRESET": GWR, "FOLDS": 2, "OUTPUT": "memory:"}
    inside = box_layer(*np.add(CORNER, 495), *np.add(CORNER, 505))
    folds = [
        read(run("validate", SCHEME=MATCHING, MAP_AREA=area, **given)["OUTPUT"])["fold"]
        for area in (None, inside)
    ]
    whole_clusters = [(np.ptp(each.reshape(10, 16), axis=1) == 0).sum() for each in folds]
    assert whole_clusters[0] >= 6 and whole_clusters[1] <= 3
    assert all((each[::2] == each[1::2]).all() for each in folds)
    with pytest.raises(QgsProcessingException, match="would ignore the map area"):
        run("validate", MAP_AREA=inside, **given)
