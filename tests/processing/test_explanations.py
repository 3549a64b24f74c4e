"""Attention, significance, contributions and the GWR family, through Processing."""

import numpy as np
import processing
import pytest
from qgis.core import (
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingException,
    QgsProject,
)
from qgis.PyQt.QtCore import QSize

from deep_gnnwr.processing.writing.significance import GREY
from deep_gnnwr.tests.helpers import survey
from deep_gnnwr.tests.layers import (
    CORNER,
    GWR,
    Log,
    box_layer,
    predict,
    read,
    run,
    survey_layer,
    train,
)

MGWR = 5


def colours(layer):
    """Those that cover a fair part of what the layer draws."""
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setExtent(layer.extent())
    settings.setOutputSize(QSize(200, 200))
    (job := QgsMapRendererSequentialJob(settings)).start()
    job.waitForFinished()
    image = job.renderedImage()
    drawn = [image.pixelColor(x, y).name() for x in range(200) for y in range(200)]
    names, counts = np.unique([each for each in drawn if each != "#ffffff"], return_counts=True)
    return set(names[counts > 0.1 * counts.sum()])


@pytest.fixture(scope="module")
def houses(qgis):
    layer = survey_layer(address=[f"{n} High Street" for n in range(1, 81)], rank=list(range(80)))
    return layer, train(layer, FIELDS=["a", "b"])["MODEL"]


def test_links_carry_fields_of_the_training_layer_and_of_no_other(houses):
    layer, model = houses
    given = {"MODEL": model, "INPUT": layer, "MOST_PLACES": 4, "OUTPUT": "memory:"}
    given |= {"SAMPLE_FIELDS": ["address", "rank"], "OUTPUT_SAMPLES": "memory:"}
    results = run("attention", SAMPLES=layer, **given)
    for rows in (read(results["OUTPUT"]), read(results["OUTPUT_SAMPLES"])):
        assert rows["address"].tolist() == [f"{n} High Street" for n in rows["sample_id"]]
    assert (read(results["OUTPUT"])["rank_2"] == read(results["OUTPUT"])["sample_id"] - 1).all()
    reordered = survey_layer(shapes=survey(80)[2][::-1] + CORNER, address=["?"] * 80, rank=[1] * 80)
    for samples, message in ((reordered, "not those that"), (None, "give the training layer")):
        with pytest.raises(QgsProcessingException, match=message):
            run("attention", SAMPLES=samples, **given)


def test_a_maps_links_start_inside_its_mask_and_it_leans_on_the_samples_there(houses):
    mask = box_layer(*CORNER, CORNER[0] + 400, CORNER[1] + 1000)
    results = run(
        "attention", MODEL=houses[1], MASK=mask, OUTPUT="memory:", OUTPUT_SAMPLES="memory:"
    )
    starts = {f.geometry().vertexAt(0).x() - CORNER[0] for f in results["OUTPUT"].getFeatures()}
    assert min(starts) > 0 and max(starts) < 400
    assert len(set(read(results["OUTPUT"])["query_id"])) == 9
    samples = read(results["OUTPUT_SAMPLES"])
    east = survey(80)[2][samples["sample_id"] - 1, 0]
    assert samples["weight"].sum() == pytest.approx(1)
    assert samples["weight"][east < 400].mean() > 3 * samples["weight"][east > 600].mean()


def test_contributions_add_up_to_what_predict_gives(houses):
    layer, model = houses
    rows = read(run("contributions", MODEL=model, INPUT=layer, OUTPUT="memory:")["OUTPUT"])
    total = sum(rows[f"c_{name}"] for name in ("base", "location", "a", "b"))
    np.testing.assert_allclose(total, predict(model, layer)["pred_mean"], rtol=1e-5)
    assert np.polyfit(rows["a"], rows["c_a"], 1)[0] == pytest.approx(2, abs=0.2)


def test_each_effect_loads_as_a_layer_that_is_grey_where_it_is_not_significant(houses, tmp_path):
    layer, model = houses
    project, given = QgsProject.instance(), {"MODEL": model, "CONSTANTS": "", "CELL_SIZE": 100}
    for outputs in (
        {"INPUT": layer, "OUTPUT": "TEMPORARY_OUTPUT"},
        {"OUTPUT_RASTER": str(tmp_path / "b.tif")},
    ):
        processing.runAndLoadResults("deepgnnwr:coefficients", given | outputs)
        for name, significant in (("a", True), ("b", False)):
            (shown,) = project.mapLayersByName(f"y: effect of {name}")
            assert (GREY not in colours(shown)) == significant and colours(shown)
        project.clear()
    table = read(run("coefficients", **given, **outputs, SUMMARY="memory:")["SUMMARY"])
    assert table["term"].tolist() == ["const", "a", "b"] and table["positive"][1] == 1
    assert table["reach"][0] != "global" == table["reach"][1]


@pytest.mark.parametrize("preset", [GWR, MGWR])
def test_gwrs_diagnostics_reach_the_results_the_log_and_the_report(preset, tmp_path):
    given, log = {"INPUT": survey_layer(), "TARGET": "y", "FIELDS": ["a"], "PRESET": preset}, Log()
    trained = train(given["INPUT"], log, **given, REPORT=str(tmp_path / "r.html"))
    validated = run("validate", **given, FOLDS=2)
    for name in ("BANDWIDTH", "AICC", "ENP"):
        assert validated[name] == pytest.approx(trained[name])
    page = (tmp_path / "r.html").read_text()
    assert f"{trained['AICC']:,.1f}" in log and f"{trained['AICC']:,.1f}" in page
    assert "The global model" in page and "Effect curves" in page
    assert validated["MEDIAN_RATIO"] == pytest.approx(1, abs=0.03) and 1 < validated["COD"] < 8


def test_a_threshold_can_ask_about_the_underlying_rate(houses):
    counts = np.random.default_rng(0).poisson(3 * survey(80)[1].clip(1))
    layer = survey_layer(y=counts, people=[3.0] * 80)
    model = train(layer, FIELDS=["a"], DISTRIBUTION=5, EXPOSURE="people")["MODEL"]
    new, rate = (predict(model, layer, THRESHOLD=12, OF_RATE=on) for on in (False, True))
    low = new["pred_rate"] < 10
    assert (rate["p_exceed"][low] < new["p_exceed"][low]).all()
    with pytest.raises(QgsProcessingException, match="Only a model of counts"):
        predict(houses[1], houses[0], THRESHOLD=12, OF_RATE=True)
