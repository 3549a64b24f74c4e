"""Lab data and spectra, through Processing."""

from pathlib import Path

import numpy as np
from qgis.core import QgsFeatureRequest

from deep_gnnwr.tests.helpers import survey
from deep_gnnwr.tests.layers import CORNER, make_layer, predict, read, run, survey_layer, train


def test_limits_and_errors_are_read_from_a_layer():
    y = np.exp(survey(80)[1] / survey(80)[1].std())
    limit, error = np.quantile(y, 0.3).round(2), np.r_[1000, np.full(79, 0.01)]
    cells = np.where(y < limit, f"<{limit}", (y + 500 * (error > 1)).round(3).astype(str))
    layer = survey_layer(y=cells.tolist(), sd=error)
    model = train(layer, FIELDS=["a", "b"], ERROR="sd")["MODEL"]
    predicted = predict(model, layer)["pred_mean"]
    assert np.corrcoef(np.log(predicted), np.log(y))[0, 1] > 0.9
    assert predicted[0] < y[0] + 50 and np.median(predicted[y < limit]) < limit


def test_a_spectrum_is_one_covariate_in_the_report_and_the_contributions(tmp_path):
    x, y, coords = survey(60)
    shapes = np.sin(np.outer([2, 5], np.linspace(0, 1, 120)) + 1)
    bands = {f"wl_{n}": each for n, each in enumerate((5 + x @ shapes).T, 400)}
    layer = make_layer(coords + CORNER, y=y, **bands)
    trained = train(
        layer, FIELDS=list(bands), REPORT=str(tmp_path / "r.html"), IMPORTANCE="memory:"
    )
    assert read(trained["IMPORTANCE"])["covariate"][0] == "wl_400_to_wl_519"
    assert "read as one spectrum" in Path(trained["REPORT"]).read_text("utf-8")
    places = layer.materialize(QgsFeatureRequest().setLimit(2))
    parts = read(
        run("contributions", MODEL=trained["MODEL"], INPUT=places, OUTPUT="memory:")["OUTPUT"]
    )
    assert "b_const" in read(
        run("coefficients", MODEL=trained["MODEL"], INPUT=places, OUTPUT="memory:")["OUTPUT"]
    )
    total = parts["c_base"] + parts["c_location"] + parts["c_wl_400_to_wl_519"]
    np.testing.assert_allclose(total, predict(trained["MODEL"], places)["pred_mean"], atol=1e-3)
