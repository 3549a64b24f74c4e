"""The report of a saved model, and its effect curves."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from deep_gnnwr.core.readable import readable
from deep_gnnwr.core.report.maps import bar_metres
from deep_gnnwr.core.storage.model_file import read_held_out
from deep_gnnwr.processing.run import Run
from deep_gnnwr.tests.helpers import ROOT, survey
from deep_gnnwr.tests.layers import GWR, read, read_raster, run, survey_layer, train

NAME = "<b>a</b>"


def page(**parameters):
    text = Path(run("report", REPORT="TEMPORARY_OUTPUT", **parameters)["REPORT"]).read_text()
    return " ".join(re.sub(r'src="data:[^"]*"', "", text).split())


@pytest.fixture(scope="module")
def northern(qgis):
    """A GWR in Web Mercator at 60° north, where a unit is half a metre."""
    x, _, coords = survey(80)
    layer = survey_layer(shapes=coords + (1e6, 8_399_238), crs="EPSG:3857", **{NAME: x[:, 0]})
    return layer, train(layer, FIELDS=[NAME], PRESET=GWR, OUTPUT="memory:")


def test_the_model_keeps_what_it_predicted_for_held_out_rows(northern):
    results = northern[1]
    held, rows = read_held_out(results["MODEL"]), read(results["OUTPUT"])
    np.testing.assert_allclose(held.mean, rows["pred_mean"][held.ids - 1])
    np.testing.assert_allclose(held.observed, rows["y"][held.ids - 1], rtol=1e-6)
    at_90 = np.isclose(held.calibration.stated, 0.9)
    assert held.calibration.seen[at_90] == pytest.approx(results["COVERAGE_90"])


def test_a_report_is_true_of_its_model_and_maps_in_the_layers_crs(northern, monkeypatch):
    (layer, results), sent, call = northern, {}, Run.call

    def watched(self, job, progress, **arguments):
        sent.update(arguments)
        return call(self, job, progress, **arguments)

    monkeypatch.setattr(Run, "call", watched)
    area = {"MODEL": results["MODEL"], "CELL_SIZE": 50, "CONSTANTS": f"{NAME}=1"}
    text, sheet = page(**area), sent["sheet"]
    mapped = run("predictraster", MEAN="TEMPORARY_OUTPUT", **area)
    np.testing.assert_allclose(
        sheet.columns["pred_mean"], read_raster(mapped["MEAN"]).ravel(), atol=1e-5
    )
    np.testing.assert_allclose(sheet.samples.min(0)[0], layer.extent().xMinimum(), atol=0.01)
    assert sheet.metres_per_unit == pytest.approx(0.5, rel=0.01) and "EPSG:3857" in text
    assert f"RMSE of about {readable(mapped['EXPECTED_RMSE'])}" in text
    assert f"(RMSE {readable(results['RMSE'])})" in text and text.count('alt="Map: ') == 2
    method = re.search("<h2>Method</h2> <p>(.*?)</p>", text)[1]
    assert f"bandwidth is {results['BANDWIDTH']:.0f} neighbours" in method
    assert "network" not in method and html.escape(NAME) in method and NAME not in text
    y = read(layer)["y"]
    assert "".join(f"<td>{readable(v)}</td>" for v in (y.min(), y.mean(), y.max())) in text


def test_a_model_of_format_1_gets_a_report_without_its_rasters():
    text = page(MODEL=str(ROOT / "tests/data/format-1/qgis-rasters.gnnwr"), CELL_SIZE=200)
    assert "Not known there" in text and "Observed against" in text and "Calibration." not in text


def test_a_scale_bar_is_round_and_fits():
    assert [bar_metres(width) for width in (10, 700, 3400, 450_000)] == [2, 200, 1000, 100_000]


def test_the_curve_of_a_linear_effect_has_the_coefficients_slope(northern, tmp_path):
    layer, results = northern
    curve = read(run("curves", MODEL=results["MODEL"], OUTPUT="memory:")["OUTPUT"])
    local = run("coefficients", MODEL=results["MODEL"], INPUT=layer, OUTPUT="memory:")["OUTPUT"]
    slope = np.polyfit(curve["value"], curve["effect"], 1)[0]
    assert slope == pytest.approx(read(local)[f"b_{NAME}"].mean(), rel=0.05)
    with pytest.raises(QgsProcessingException, match="Cannot open the model"):
        run("curves", MODEL=str(tmp_path / "none.gnnwr"), OUTPUT="memory:")


def test_zero_has_no_sign():
    assert (readable(-0.0), readable(-1e-7)) == ("0", "-1e-07")
