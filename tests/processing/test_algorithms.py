"""Each algorithm's main job."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import QgsApplication, QgsProcessingException, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QDate

from deep_gnnwr.core.data.synthetic import CASES, river
from deep_gnnwr.tests.helpers import georgia, rmse, survey
from deep_gnnwr.tests.layers import (
    CORNER,
    FAST,
    GWR,
    KRIGING,
    make_layer,
    predict,
    read,
    read_raster,
    run,
    survey_layer,
    train,
)

RASTERS = ("MEAN", "VARIANCE", "SD", "QUANTILE_BANDS", "EXCEEDANCE", "APPLICABILITY")


def box(x, y, width, height):
    return (
        f"Polygon(({x} {y}, {x + width} {y}, {x + width} {y + height}, {x} {y + height}, {x} {y}))"
    )


def test_every_algorithm_has_help_and_an_icon():
    provider = QgsApplication.processingRegistry().providerById("deepgnnwr")
    names = {algorithm.name() for algorithm in provider.algorithms()}
    assert names >= {
        "train",
        "predict",
        "predictraster",
        "attention",
        "coefficients",
        "validate",
        "simulate",
        "exampledata",
    }
    for algorithm in provider.algorithms():
        assert algorithm.shortHelpString() and not algorithm.icon().isNull()
        assert all(
            each.help() for each in algorithm.parameterDefinitions() if each.name().isupper()
        )
    options = {
        name: provider.algorithm("train").parameterDefinition(name).options()
        for name in ("PRESET", "DISTRIBUTION")
    }
    assert options["PRESET"] == [
        "Balanced",
        "Fast",
        "Thorough",
        "Classic GWR",
        "Kriging",
        "Multiscale GWR",
    ]
    assert [each.split()[0] for each in options["DISTRIBUTION"]] == [
        "Automatic",
        "None",
        "Gaussian",
        "Mixture",
        "Diffusion",
        "Counts",
        "Classes",
    ]


def test_train_gives_scores_that_its_layer_bears_out():
    results = train(survey_layer(), FIELDS=["a", "b"], OUTPUT="memory:", IMPORTANCE="memory:")
    rows, importance = read(results["OUTPUT"]), read(results["IMPORTANCE"])
    assert (
        results["RMSE"] == pytest.approx(rmse(rows["pred_mean"], rows["y"]))
        and results["RMSE"] < results["OLS_RMSE"]
    )
    assert results["COVERAGE_90"] == pytest.approx(
        np.mean((rows["pred_q5"] <= rows["y"]) & (rows["y"] <= rows["pred_q95"]))
    )
    assert importance["covariate"].tolist() == ["a", "(location)", "b"]


def test_rasters_keep_the_covariates_grid_and_agree_with_each_other(meuse, tmp_path):
    paths = {name: str(tmp_path / f"{name}.tif") for name in RASTERS}
    run("predictraster", MODEL=meuse.model, RASTERS=[meuse.raster], THRESHOLD=500, **paths)
    mean, variance, sd, quantiles, exceedance, outside = map(read_raster, paths.values())
    valid, dataset = ~np.isnan(meuse.dist), gdal.Open(paths["MEAN"])
    assert all(
        (~np.isnan(each) == valid).all()
        for each in (mean, variance, quantiles, exceedance, outside)
    )
    assert dataset.GetGeoTransform() == gdal.Open(meuse.raster).GetGeoTransform()
    assert dataset.GetSpatialRef().GetAuthorityCode(None) == "28992"
    assert dataset.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") == "DEFLATE"
    assert (
        mean[meuse.dist < 0.05].mean() > 3 * mean[meuse.dist > 0.5].mean()
    )  # highest along the river
    np.testing.assert_allclose(sd**2, variance, rtol=1e-5)
    assert ((exceedance > 0.5) == (quantiles[1] > 500)).all() and np.mean(outside[valid] == 0) > 0.8


def test_tiles_join_up_and_match_predictions_at_points(tmp_path):
    model, mask = (
        train(survey_layer())["MODEL"],
        make_layer([box(CORNER[0], CORNER[1] + 490, 900, 12)], kind="Polygon"),
    )
    mean = read_raster(
        run("predictraster", MODEL=model, MASK=mask, CELL_SIZE=3, MEAN=str(tmp_path / "m.tif"))[
            "MEAN"
        ]
    )
    centres = np.column_stack([1.5 + 3 * np.arange(300), np.full(300, 500.5)]) + CORNER
    assert mean.shape == (4, 300)
    np.testing.assert_allclose(mean[0], predict(model, make_layer(centres))["pred_mean"], rtol=1e-5)


def test_without_rasters_the_grid_covers_the_samples_and_a_mask_cuts_it(tmp_path):
    model = train(survey_layer(), PRESET=KRIGING)["MODEL"]
    dataset = gdal.Open(run("predictraster", MODEL=model, MEAN=str(tmp_path / "a.tif"))["MEAN"])
    left, size, *_ = dataset.GetGeoTransform()
    assert size == 5 and left < CORNER[0] + 5 < CORNER[0] + 995 < left + size * dataset.RasterXSize
    mask = make_layer(
        [box(*CORNER, 500, 500), box(CORNER[0] + 200, CORNER[1] + 200, 500, 500)], kind="Polygon"
    )
    mask = run("native:reprojectlayer", INPUT=mask, TARGET_CRS="EPSG:4326", OUTPUT="memory:")[
        "OUTPUT"
    ]
    mean = read_raster(
        run("predictraster", MODEL=model, MASK=mask, CELL_SIZE=100, MEAN=str(tmp_path / "b.tif"))[
            "MEAN"
        ]
    )
    assert np.isfinite(mean).sum() == 25 + 25 - 9


def test_attention_weights_sum_to_one_and_lines_end_at_their_samples(meuse):
    lines = run(
        "attention",
        MODEL=meuse.model,
        INPUT=meuse.samples,
        RASTERS=[meuse.raster],
        OUTPUT="memory:",
    )["OUTPUT"]
    rows, samples = read(lines), QgsVectorLayer(meuse.samples)
    np.testing.assert_allclose(np.bincount(rows["query_id"], rows["weight"])[1:], np.ones(155))
    for line in list(lines.getFeatures())[::50]:
        for end, key in enumerate(("query_id", "sample_id")):
            assert (
                line.geometry().vertexAt(end).distance(samples.getGeometry(line[key]).vertexAt(0))
                < 0.01
            )
        assert line["distance"] == pytest.approx(line.geometry().length(), rel=0.01, abs=0.01)


def test_outputs_load_named_and_styled(meuse):
    common = {"MODEL": meuse.model, "RASTERS": [meuse.raster]}
    processing.runAndLoadResults(
        "deepgnnwr:predictraster",
        common | {"MEAN": "TEMPORARY_OUTPUT", "VARIANCE": "TEMPORARY_OUTPUT"},
    )
    processing.runAndLoadResults(
        "deepgnnwr:attention",
        common | {"INPUT": meuse.samples, "MOST_PLACES": 3, "OUTPUT": "TEMPORARY_OUTPUT"},
    )
    layers = {layer.name(): layer for layer in QgsProject.instance().mapLayers().values()}
    mean, variance = (
        layers[f"zinc: {name}"].renderer().shader().rasterShaderFunction()
        for name in ("predicted mean", "variance")
    )
    assert mean.sourceColorRamp().color(0.5) != variance.sourceColorRamp().color(0.5)
    rules = layers["zinc: attention"].renderer().rootRule().children()
    assert [rule.label() for rule in rules] == ["Near", "Alike", "Unlike"]
    assert len(set(read(layers["zinc: attention"])["query_id"])) == 3
    QgsProject.instance().clear()


def test_classic_coefficients_match_gwr4_as_fields():
    data, expected = georgia(), georgia("georgia_BS_NN_listwise.csv")
    names = ["PctRural", "PctPov", "PctBlack"]
    layer = make_layer(
        np.column_stack([data["X"], data["Y"]]),
        "EPSG:26916",
        y=data["PctBach"],
        **{n: data[n] for n in names},
    )
    model = train(layer, FIELDS=names, PRESET=GWR, BANDWIDTH=90)["MODEL"]
    rows = read(run("coefficients", MODEL=model, INPUT=layer, OUTPUT="memory:")["OUTPUT"])
    for ours, theirs in (
        ("b_PctRural", "est_PctRural"),
        ("se_PctPov", "se_PctPov"),
        ("b_const", "est_Intercept"),
        ("local_r2", "localR2"),
    ):
        np.testing.assert_allclose(rows[ours], expected[theirs], atol=1e-4)


def test_coefficients_and_interpretation_come_as_named_bands(meuse, tmp_path):
    bands = {}
    for name in ("coefficients", "explain"):
        path = run(
            name,
            MODEL=meuse.model,
            RASTERS=[meuse.raster],
            CELL_SIZE=200,
            OUTPUT_RASTER=str(tmp_path / f"{name}.tif"),
        )["OUTPUT_RASTER"]
        dataset = gdal.Open(path)
        bands |= {
            dataset.GetRasterBand(n).GetDescription(): cells[np.isfinite(cells)]
            for n, cells in enumerate(read_raster(path), 1)
        }
    assert np.median(bands["b_dist"]) < 0 < bands["se_dist"].min()
    np.testing.assert_allclose(
        bands["gate_cnn"] + bands["gate_lstm"] + bands["gate_att"], 1, atol=1e-5
    )
    assert 100 < np.median(bands["radius"]) < 1500 and 0 < bands["similarity"].max() < 1
    assert set(bands["cluster"]) == {1, 2, 3, 4, 5}


def test_validate_compares_methods_and_reports_users_text_as_text(tmp_path):
    odd = "<script>alert(1)</script> $x^ 高"
    layer = survey_layer(**{odd: ["<b>", "b"] * 40, "part": [n // 20 for n in range(80)]})
    results = run(
        "validate",
        INPUT=layer,
        TARGET="y",
        FIELDS=["a", odd],
        PRESET=FAST,
        SCHEME=2,
        FOLDS=2,
        FOLD_FIELD="part",
        OUTPUT="memory:",
        REPORT=str(tmp_path / "r.html"),
    )
    rows, page = read(results["OUTPUT"]), Path(results["REPORT"]).read_text(encoding="utf-8")
    assert results["RMSE"] == pytest.approx(rmse(rows["pred_mean"], rows["y"]))
    assert all(len(set(rows["fold"][rows["part"] == part])) == 1 for part in range(4))
    assert (
        max(results[f"{name}_RMSE"] for name in ("GWR", "KRIGING")) < results["OLS_RMSE"]
        and results["FOREST_CRPS"] > results["CRPS"]
    )
    assert "<script>" not in page and "&lt;script&gt;alert(1)&lt;/script&gt; $x^ 高" in page
    assert len(re.findall('src="data:image/png', page)) == len(re.findall("src=|href=", page)) == 6


def test_zone_statistics_follow_from_the_realisations(tmp_path):
    model = train(survey_layer())["MODEL"]
    zones = make_layer([box(*CORNER, 500, 1000), box(0, 0, 9, 9), None], kind="Polygon")
    extent = f"{CORNER[0]},{CORNER[0] + 1000},{CORNER[1]},{CORNER[1] + 1000}"
    results = run(
        "simulate",
        MODEL=model,
        EXTENT=extent,
        CELL_SIZE=50,
        COUNT=39,
        ZONES=zones,
        THRESHOLD=10,
        OUTPUT=str(tmp_path / "s.tif"),
        ZONE_STATISTICS="memory:",
    )
    west, rows = read_raster(results["OUTPUT"])[:, :, :10], read(results["ZONE_STATISTICS"])
    means = np.sort(west.mean((1, 2)))
    np.testing.assert_allclose(
        [rows[name][0] for name in ("mean", "mean_lo", "mean_hi")],
        [means.mean(), means[1], means[-2]],
        rtol=1e-5,
    )
    np.testing.assert_allclose(
        [rows["total"][0], rows["over"][0]],
        500_000 * np.array([west.mean(), np.mean(west > 10)]),
        rtol=2e-3,
    )
    assert np.isnan(rows["mean"][1:]).all()


@pytest.mark.parametrize("case", range(len(CASES)))
def test_example_data_agree_with_their_truth(case):
    rows = read(run("exampledata", CASE=case, SIZE=4000, SEED=1, OUTPUT="memory:")["OUTPUT"])
    standard = (rows["value"] - rows["true_mean"]) / rows["true_sd"]
    assert abs(standard.mean()) < 0.06 and standard.std() == pytest.approx(1, abs=0.15)


def test_counts_give_rates_and_their_exceedance(tmp_path):
    exposure = np.random.default_rng(0).uniform(100, 5000, 80)
    layer = survey_layer(y=np.random.default_rng(1).poisson(0.002 * exposure), people=exposure)
    model = train(layer, DISTRIBUTION=5, EXPOSURE="people")["MODEL"]
    rows = predict(model, layer, THRESHOLD=0.006)
    np.testing.assert_allclose(rows["pred_mean"], rows["pred_rate"] * exposure)
    assert (
        np.median(rows["pred_rate"]) == pytest.approx(0.002, rel=0.2)
        and np.median(rows["p_exceed"]) < 0.02
    )
    rates = read_raster(
        run("predictraster", MODEL=model, CELL_SIZE=200, MEAN=str(tmp_path / "m.tif"))["MEAN"]
    )
    assert np.median(rates) == pytest.approx(0.002, rel=0.25)


def test_a_map_is_for_the_chosen_date(tmp_path):
    day, (_, _, coords) = np.arange(6).repeat(30), survey(30)
    y = 10 * np.sin(day) + np.tile(coords[:, 0], 6) / 1000
    layer = make_layer(
        np.tile(coords, (6, 1)) + CORNER, y=y, day=[QDate(2024, 2, 26).addDays(int(d)) for d in day]
    )
    model, output = (
        train(layer, TIME="day")["MODEL"],
        {"CELL_SIZE": 300, "MEAN": str(tmp_path / "m.tif")},
    )
    for when, number in (("2024-02-28", 2), ("2024-03-02", 5)):
        mean = read_raster(run("predictraster", MODEL=model, WHEN=when, **output)["MEAN"])
        assert np.median(mean) == pytest.approx(10 * np.sin(number) + 0.5, abs=0.6)
    assert rmse(predict(model, layer)["pred_mean"], y) < 0.5
    with pytest.raises(QgsProcessingException, match="Give a date"):
        run("predictraster", MODEL=model, **output)


def test_distance_follows_a_line_layer_in_another_crs():
    known, new = river(200, 0), river(200, 1)
    lines = make_layer(
        [f"LineString({', '.join(f'{x} {y}' for x, y in line + CORNER)})" for line in known.lines],
        kind="LineString",
    )
    lines = run("native:reprojectlayer", INPUT=lines, TARGET_CRS="EPSG:3857", OUTPUT="memory:")[
        "OUTPUT"
    ]
    model = train(make_layer(known.coords + CORNER, y=known.columns["value"]), LINES=lines)["MODEL"]
    assert (
        rmse(predict(model, make_layer(new.coords + CORNER))["pred_mean"], new.columns["true_mean"])
        < 0.35
    )


def test_a_model_from_python_serves_in_qgis(tmp_path):
    script = (
        "import sys; from deep_gnnwr.core import DeepGNNWR; from deep_gnnwr.tests.helpers import "
        "survey\n"
        "x, y, coords = survey(80); model = DeepGNNWR('fast').fit({'a': x[:, 0]}, y, coords)\n"
        "model.save(sys.argv[1]); print(*model.predict(x[:, :1], coords))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-P", "-c", script, tmp_path / "m.gnnwr"], text=True
    )
    rows = predict(str(tmp_path / "m.gnnwr"), survey_layer(shapes=survey(80)[2], crs=""))
    np.testing.assert_allclose(rows["pred_mean"], np.array(printed.split(), dtype=float), rtol=1e-5)


def test_the_self_check_names_the_versions_and_the_device():
    results = run("selfcheck")
    assert re.search(r"QGIS \d.*torch \d", results["VERSIONS"]) and results["DEVICE"]
