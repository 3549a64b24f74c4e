"""`sampling` and `zones`, through the worker."""

from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsGeometry, QgsProcessingException, QgsVectorLayer

from deep_gnnwr.processing.writing.plan_styles import Ranked, zoned
from deep_gnnwr.tests.helpers import survey
from deep_gnnwr.tests.layers import (
    CORNER,
    GWR,
    KRIGING,
    Log,
    box_layer,
    make_layer,
    read,
    read_raster,
    run,
    survey_layer,
    train,
    write_raster,
)

X, Y = CORNER
TRIANGLE = (
    f"Polygon(({X + 13} {Y + 17}, {X + 990} {Y + 40}, {X + 470} {Y + 985}, {X + 13} {Y + 17}))"
)


@pytest.fixture(scope="module")
def model():
    return train(survey_layer(), FIELDS=["a"], PRESET=KRIGING)["MODEL"]


def shapes(layer):
    return [feature.geometry() for feature in layer.getFeatures()]


def test_sampling_ranks_places_in_the_mask_and_plots_their_worth(model, tmp_path):
    area = {"MODEL": model, "MASK": make_layer([TRIANGLE], kind="Polygon", id=[1]), "CELL_SIZE": 25}
    area["CONSTANTS"] = "a=0"
    results = run("sampling", **area, COUNT=8, OUTPUT="memory:", REPORT=str(tmp_path / "p.html"))
    layer, rows = results["OUTPUT"], read(results["OUTPUT"])
    assert rows["rank"].tolist() == list(range(1, 9)) and rows["rank"].dtype == int
    assert all(QgsGeometry.fromWkt(TRIANGLE).contains(each) for each in shapes(layer))
    variance = read_raster(
        run("predictraster", **area, VARIANCE=str(tmp_path / "v.tif"))["VARIANCE"]
    )
    assert results["ERROR_BEFORE"] == pytest.approx(np.sqrt(np.nanmean(variance)), rel=1e-4)
    assert results["ERROR_AFTER"] == rows["exp_error"][-1] < results["ERROR_BEFORE"]
    page = Path(results["REPORT"]).read_text()
    assert results["SUMMARY"] in page and "data:image/png" in page
    Ranked()(layer)
    assert layer.labelsEnabled()


def test_sampling_chooses_among_candidates_and_keeps_their_fields(model):
    places = [None, *((X + 100 * n, Y + 500) for n in range(12))]
    layer = make_layer(places, a=[0.0] * 13, name=[f"plot {n}" for n in range(13)], rank=[7] * 13)
    common, log = {"MODEL": model, "CANDIDATES": layer, "OUTPUT": "memory:", "THRESHOLD": 10}, Log()
    mask = box_layer(X + 250, Y, X + 650, Y + 1000)
    rows = read(run("sampling", log, **common, COUNT=4, MASK=mask, CELL_SIZE=50)["OUTPUT"])
    assert sorted(rows["name"]) == ["plot 4", "plot 5", "plot 6", "plot 7"]
    assert rows["rank"].tolist() == [7] * 4 and rows["rank_2"].tolist() == [1, 2, 3, 4]
    assert "8 of 12 candidates lie outside" in log and "p_exceed" in rows
    assert len(set(read(run("sampling", **common, COUNT=12)["OUTPUT"])["name"])) == 12
    with pytest.raises(QgsProcessingException, match="12 places to choose from"):
        run("sampling", **common, COUNT=13)
    with pytest.raises(QgsProcessingException, match="no candidate .* inside the mask"):
        run("sampling", **common, MASK=box_layer(X, Y, X + 50, Y + 50))


def test_sampling_for_classes_and_without_kriging():
    words = np.where(survey(80)[2][:, 0] > 500, "clay", "sand").tolist()
    common = {"MODEL": train(survey_layer(y=words), PRESET=KRIGING)["MODEL"], "OUTPUT": "memory:"}
    results = run("sampling", **common, COUNT=3, CELL_SIZE=50)
    assert "Brier" in results["SUMMARY"]
    assert all(abs(each.asPoint().x() - X - 500) < 200 for each in shapes(results["OUTPUT"]))
    with pytest.raises(QgsProcessingException, match="no threshold"):
        run("sampling", **common, THRESHOLD=1)
    with pytest.raises(QgsProcessingException, match="classes has no mean"):
        run("zones", **common)
    with pytest.raises(QgsProcessingException, match="kriging, which this model lacks"):
        run("sampling", MODEL=train(survey_layer(), PRESET=GWR)["MODEL"], OUTPUT="memory:")


def test_zones_tile_the_mask_with_clean_polygons(tmp_path):
    row, column = np.indices((100, 100))
    level = (row > 0.6 * column + 30) + 2.0 * (np.hypot(row - 35, column - 48) < 12)
    noisy = level + np.random.default_rng(0).normal(0, 0.3, level.shape)
    maps = [write_raster(tmp_path / "organic_carbon.tif", noisy, (X, Y + 1000), 10)]
    maps.append(write_raster(tmp_path / "clay.tif", level[::2, ::2], (X, Y + 1000), 20))
    mask, whole = make_layer([TRIANGLE], kind="Polygon", id=[1]), QgsGeometry.fromWkt(TRIANGLE)
    results = run(
        "zones", MAPS=maps, MASK=mask, COUNT=3, MIN_AREA=2, OUTPUT=str(tmp_path / "z.gpkg")
    )
    layer = QgsVectorLayer(results["OUTPUT"])
    rows, polygons = read(layer), shapes(layer)
    assert rows["mean_organic_carbon"] == pytest.approx([0, 1, 2], abs=0.1)
    assert rows["hectares"][2] == pytest.approx(np.pi * 1.2**2, rel=0.08)
    assert all(each.isGeosValid() and each.constGet().partCount() == 1 for each in polygons)
    assert sum(each.area() for each in polygons) == pytest.approx(whole.area())
    assert QgsGeometry.unaryUnion(polygons).symDifference(whole).area() < 1e-3
    assert polygons[2].length() < 1.08 * 2 * np.pi * 120  # a circle of steps is 1.27 times as long
    zoned(layer)
    assert layer.renderer().categories()[2].label().startswith("Zone 3: ")
    for options, message in (
        ({}, "Give the maps"),
        ({"MAPS": maps, "MIN_AREA": 60}, "do not fit"),
        ({"MAPS": maps, "MASK": box_layer(0, 0, 9, 9)}, "overlap"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            run("zones", **options, OUTPUT="memory:")


def test_a_zones_interval_is_that_of_simulate(model):
    common = {"MODEL": model, "CONSTANTS": "a=0", "CELL_SIZE": 40}
    layer = run("zones", **common, COUNT=3, OUTPUT="memory:")["OUTPUT"]
    rows = read(
        run("simulate", **common, COUNT=400, SEED=5, ZONES=layer, ZONE_STATISTICS="memory:")[
            "ZONE_STATISTICS"
        ]
    )
    assert rows["mean"] == pytest.approx(rows["mean_y"])
    assert rows["mean"] == pytest.approx(rows["mean_2"], abs=0.05)
    width = rows["mean_hi_2"] - rows["mean_lo_2"]
    assert rows["mean_hi"] - rows["mean_lo"] == pytest.approx(width, rel=0.2)  # 400 draws each
