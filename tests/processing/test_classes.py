"""A target of classes, through every algorithm."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsProject
from sklearn.metrics import accuracy_score, log_loss

from deep_gnnwr.tests.layers import (
    CORNER,
    FAST,
    GWR,
    Log,
    box_layer,
    make_layer,
    predict,
    read,
    read_raster,
    run,
    train,
)

CLASSES = 6
LABELS = ["<b>Peat", "Clay", "Sandy loam"]
AREA = {"EXTENT": "500000,501000,5700000,5701000 [EPSG:32631]", "CELL_SIZE": 50}


def soil_at(coords):
    """Peat on the western 30%; of the rest, clay in the south and loam in the north."""
    return np.where(coords[:, 0] < 300, 0, 1 + (coords[:, 1] > 500))


@pytest.fixture(scope="module")
def soils(tmp_path_factory):
    folder, coords = tmp_path_factory.mktemp("soils"), np.random.default_rng(0).random((150, 2))
    truth = soil_at(1000 * coords)
    words = [LABELS[each] for each in truth]
    words[0] = words[0].upper() + " "
    layer = make_layer(
        1000 * coords + CORNER,
        y=words,
        code=10 * truth + 10,
        peat=(truth == 0).tolist(),
        answer=["yes" if each == 0 else "no" for each in truth],
        id=[f"pit {number}" for number in range(150)],
        same=["Clay"] * 150,
    )
    files = {"MODEL": str(folder / "m.gnnwr"), "REPORT": str(folder / "r.html")}
    results = train(layer, PRESET=0, OUTPUT="memory:", **files)
    return SimpleNamespace(layer=layer, truth=truth, results=results, model=files["MODEL"])


def test_training_scores_the_held_out_probabilities(soils):
    held, results = read(soils.results["OUTPUT"]), soils.results
    p = np.column_stack([held[f"p_{label}"] for label in LABELS])
    assert results["BRIER"] == pytest.approx(np.square(p - np.eye(3)[soils.truth]).sum(1).mean())
    assert results["LOG_LOSS"] == pytest.approx(log_loss(soils.truth, p))
    assert results["ACCURACY"] == accuracy_score(np.take(LABELS, soils.truth), held["pred_class"])
    assert results["BRIER"] < 0.15 < results["LOGISTIC_BRIER"] and results["AUC"] > 0.97
    page = Path(results["REPORT"]).read_text()
    assert all(text in page for text in ("confusion matrix", "Reliability", "&lt;b&gt;Peat"))
    assert "<b>Peat" not in page


def test_features_get_the_likeliest_class_and_each_probability(soils):
    places = make_layer([(500_100, 5_700_500), (500_700, 5_700_800), None], id=[1, 2, 3])
    fields = predict(soils.model, places)
    p = np.column_stack([fields[f"p_{label}"] for label in LABELS])
    assert fields["pred_class"].tolist() == ["<b>Peat", "Sandy loam", "nan"]
    np.testing.assert_allclose(p[:2].sum(1), 1)
    np.testing.assert_allclose(fields["confidence"], p.max(1))
    assert "pred_mean" not in fields


def test_rasters_are_named_and_styled_and_skip_what_the_dialog_ticks(soils):
    outputs = dict.fromkeys(("MEAN", "CLASS", "PROBABILITIES", "CONFIDENCE"), "TEMPORARY_OUTPUT")
    results = processing.runAndLoadResults(
        "deepgnnwr:predictraster", {"MODEL": soils.model, **AREA, **outputs}
    )
    (layer,) = QgsProject.instance().mapLayersByName("y: likeliest class")
    assert [(each.value, each.label) for each in layer.renderer().classes()] == [
        *enumerate(LABELS, 1)
    ]
    QgsProject.instance().clear()
    codes, p = read_raster(results["CLASS"]), read_raster(results["PROBABILITIES"])
    x, y = np.meshgrid(np.arange(25, 1000, 50), np.arange(975, 0, -50))
    assert np.mean(codes.ravel() == 1 + soil_at(np.column_stack([x.ravel(), y.ravel()]))) > 0.92
    assert (codes == p.argmax(0) + 1).all() and "MEAN" not in results
    np.testing.assert_allclose(read_raster(results["CONFIDENCE"]), p.max(0))
    dataset = gdal.Open(results["CLASS"])
    assert dataset.GetRasterBand(1).GetDefaultRAT().GetValueAsString(2, 1) == "Sandy loam"


def test_codes_stay_as_they_are(soils, tmp_path):
    model = train(soils.layer, TARGET="code", DISTRIBUTION=CLASSES)["MODEL"]
    assert np.mean(predict(model, soils.layer)["pred_class"] == 10 * soils.truth + 10) > 0.95
    path = run("predictraster", MODEL=model, CLASS=str(tmp_path / "c.tif"), **AREA)["CLASS"]
    assert np.unique(read_raster(path)).tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    ("target", "distribution", "band"),
    [("answer", 0, "p_yes"), ("peat", 0, "p_1"), ("peat", CLASSES, "p_1")],
)
def test_two_classes_give_one_map_and_a_boolean_keeps_its_mean(
    soils, tmp_path, target, distribution, band
):
    results = train(
        soils.layer, TARGET=target, DISTRIBUTION=distribution, REPORT=str(tmp_path / "r.html")
    )
    fields, path = predict(results["MODEL"], soils.layer), str(tmp_path / "p.tif")
    run("predictraster", MODEL=results["MODEL"], PROBABILITIES=path, **AREA)
    dataset = gdal.Open(path)
    assert (dataset.RasterCount, dataset.GetRasterBand(1).GetDescription()) == (1, band)
    assert results["BRIER"] < 0.1 and np.mean((fields[band] > 0.5) == (soils.truth == 0)) > 0.95
    assert np.array_equal(fields.get("pred_mean"), fields.get("p_1"))
    if band == "p_1" and not distribution:
        assert results["RMSE"] < results["OLS_RMSE"] and results["CRPS"] < results["OLS_CRPS"]


def test_simulation_gives_each_class_its_area(soils):
    zone = box_layer(500_000, 5_700_000, 501_000, 5_701_000)
    results = run(
        "simulate",
        MODEL=soils.model,
        ZONES=zone,
        ZONE_STATISTICS="memory:",
        OUTPUT="TEMPORARY_OUTPUT",
        **AREA,
    )
    zones = {name: values[0] for name, values in read(results["ZONE_STATISTICS"]).items()}
    assert sum(zones[f"area_{label}"] for label in LABELS) == pytest.approx(zones["sim_area"])
    for label, share in zip(LABELS, (0.3, 0.35, 0.35), strict=True):
        low, high = (zones[f"area_{label}_{end}"] / zones["sim_area"] for end in ("lo", "hi"))
        assert low - 0.02 < share < high + 0.02 and 0.005 < high - low < 0.25
    assert np.unique(read_raster(results["OUTPUT"])).tolist() == [1, 2, 3]


@pytest.mark.parametrize("target", ["y", "peat"])
def test_validation_sets_it_beside_logistic_regression_and_a_forest(soils, tmp_path, target):
    report, log = str(tmp_path / "r.html"), Log()
    results = run(
        "validate", log, INPUT=soils.layer, TARGET=target, PRESET=FAST, FOLDS=2, REPORT=report
    )
    assert max(results["BRIER"], results["FOREST_BRIER"]) < 0.2 < results["LOGISTIC_BRIER"]
    assert "Random forest" in log and "confusion matrix" in Path(report).read_text()


def test_attention_links_a_place_to_its_samples(soils):
    place = make_layer([(500_100, 5_700_500)], id=[1])
    links = read(run("attention", MODEL=soils.model, INPUT=place, OUTPUT="memory:")["OUTPUT"])
    assert links["weight"].sum() == pytest.approx(1, abs=0.05)
    assert links["weight"] @ (links["value"] == "<b>Peat") > 0.8
    assert (links["value"] == np.take(LABELS, soils.truth[links["sample_id"] - 1])).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"TARGET": "same"}, "only one class"),
        ({"TARGET": "id"}, "150 classes in 150 rows, like an id"),
        ({"PRESET": GWR}, "cannot take a target of classes"),
        ({"MINIMUM": 0}, "no minimum"),
    ],
)
def test_bad_input_is_refused(soils, parameters, message):
    with pytest.raises(QgsProcessingException, match=message):
        train(soils.layer, **parameters)


def test_what_only_a_number_has_is_refused(soils, tmp_path):
    for name, parameters, message in (
        ("predictraster", {"MEAN": str(tmp_path / "m.tif")}, "no MEAN. It gives: CLASS"),
        ("predict", {"INPUT": soils.layer, "THRESHOLD": 1, "OUTPUT": "memory:"}, "no threshold"),
        ("coefficients", {"INPUT": soils.layer, "OUTPUT": "memory:"}, "has no coefficients"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            run(name, MODEL=soils.model, **parameters)
    fields = read(run("explain", MODEL=soils.model, INPUT=soils.layer, OUTPUT="memory:")["OUTPUT"])
    assert (fields["radius"] > 0).all()
