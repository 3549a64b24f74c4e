"""What users bring, in the cells of a layer."""

import numpy as np
import pytest
from qgis.core import (
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsRemappingSinkDefinition,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime

from deep_gnnwr.core.storage.model_file import read_description
from deep_gnnwr.tests.helpers import rmse, survey
from deep_gnnwr.tests.layers import (
    CORNER,
    GWR,
    KRIGING,
    Log,
    make_layer,
    predict,
    read,
    run,
    survey_layer,
    train,
)

X, Y, COORDS = survey(80)


def changed(values, **cells):
    """`changed(values, _3=None)` replaces the cell in row 3."""
    return [cells.get(f"_{row}", value) for row, value in enumerate(np.asarray(values).tolist())]


def test_rows_without_a_target_or_a_place_are_counted_and_kept():
    log, layer = (
        Log(),
        survey_layer(
            y=changed(Y, _0=None, _1=np.nan, _2=np.inf, _4=-9999.0),
            shapes=changed(COORDS + CORNER, _3=None),
        ),
    )
    results = train(layer, log, OUTPUT="memory:")
    assert (
        "1 row is left out for no geometry" in log
        and "3 rows are left out for an empty or infinite 'y'" in log
        and "Feature 5 has a value of 'y'" in log
        and "-9999" in log
    )
    assert np.isnan(read(results["OUTPUT"])["pred_mean"]).tolist() == [True] * 5 + [False] * 75
    assert np.flatnonzero(read(results["OUTPUT"])["suspect"]).tolist() == [4]
    assert np.isnan(predict(results["MODEL"], layer)["pred_mean"]).tolist() == [
        row == 3 for row in range(80)
    ]


def test_all_presets_share_their_folds_in_any_order_of_the_rows():
    forward = [read(train(survey_layer(), PRESET=p, OUTPUT="memory:")["OUTPUT"]) for p in (1, 3, 4)]
    backward = make_layer(COORDS[::-1] + CORNER, y=Y[::-1])
    backward = read(train(backward, OUTPUT="memory:")["OUTPUT"])
    assert all((each["fold"] == backward["fold"][::-1]).all() for each in forward)
    np.testing.assert_allclose(forward[0]["pred_mean"], backward["pred_mean"][::-1], rtol=1e-5)


def test_limits_reach_the_model_and_its_decisions_reach_the_report(tmp_path):
    layer = survey_layer(y=changed(Y, _4=1e20))
    results = train(layer, MINIMUM=1.5, MAXIMUM=17, REPORT=str(tmp_path / "r.html"))
    rows = predict(results["MODEL"], layer, QUANTILES="0.01,99.99")
    assert (rows["pred_q0_01"].min(), rows["q99_99"].max()) == (1.5, 17)
    (decision,) = read_description(results["MODEL"]).decisions
    assert (
        decision.startswith("Feature 5 has")
        and "Feature 5 has" in (tmp_path / "r.html").read_text()
    )


def test_an_empty_covariate_is_used_and_widens_the_variance():
    results = train(
        survey_layer(a=changed(X[:, 0], _0=None, _1=np.nan)), FIELDS=["a", "b"], OUTPUT="memory:"
    )
    assert np.isfinite(read(results["OUTPUT"])["pred_mean"]).all()
    rows = predict(
        results["MODEL"], make_layer([COORDS[9] + CORNER + 9] * 2, a=[0.0, None], b=[0.0, 0.0])
    )
    assert rows["pred_sd"][0] < 0.8 and rows["pred_sd"][1] == pytest.approx(
        2, abs=0.6
    )  # y is 2a plus a little


@pytest.mark.parametrize("preset", [0, GWR, KRIGING])
def test_useless_covariates_are_named_and_a_rare_flag_fits(preset):
    log, extra = (
        Log(),
        {
            "same": [1.0] * 80,
            "twice": 2 * X[:, 0],
            "rare": [row < 2 for row in range(80)],
            "remark": [f"row {n}" for n in range(80)],
            "id": list(range(80)),
        },
    )
    assert train(survey_layer(**extra), log, FIELDS=["a", *extra], PRESET=preset)["R2"] > 0.8
    assert all(
        text in log
        for text in (
            "'same' is constant",
            "'twice' is a multiple",
            "'remark' differs in most rows",
            "'id' looks like a row id",
        )
    )


@pytest.mark.parametrize(
    ("changes", "parameters", "message"),
    [
        ({"y": [3.0] * 80}, {}, "'y' is constant"),
        ({"y": ["low", "high"] * 40}, {"DISTRIBUTION": 2}, "'y' holds text"),
        ({"y": [*Y[:19].tolist(), *[None] * 61]}, {}, "Only 19 rows"),
        ({"a": changed(X[:, 0].astype(str), _7="<0.2")}, {"FIELDS": ["a"]}, "'a' .*'<0.2'"),
        ({}, {"FIELDS": ["a", "y"]}, "'y' is also among the covariates"),
        ({"a": changed(Y, _3=None)}, {"FIELDS": ["a"]}, "'a' is a copy of the target"),
        ({"a": [f"{n // 2} m2" for n in range(80)]}, {"FIELDS": ["a"]}, "'a' .* '0 m2'"),
        ({}, {"TARGET": "zinc"}, "no field 'zinc'"),
        ({}, {"FIELDS": ["a"], "CATEGORICAL": "soil"}, "'soil' is listed as a class"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(changes, parameters, message, tmp_path):
    with pytest.raises(QgsProcessingException, match=message) as caught:
        train(
            survey_layer(**changes),
            MODEL=str(tmp_path / "m.gnnwr"),
            OUTPUT=str(tmp_path / "o.gpkg"),
            **parameters,
        )
    assert "Traceback" not in str(caught.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize("classes", [3, 20])
def test_classes_keep_their_coding_and_a_new_one_is_unknown(classes):
    (_, _, coords), code = survey(200), np.arange(200) % classes
    y = 10.0 * (code % 3) + np.random.default_rng(0).normal(0, 0.3, 200)
    model = train(
        make_layer(coords + CORNER, y=y, soil=code), FIELDS=["soil"], CATEGORICAL=" SOIL"
    )["MODEL"]
    log = Log()
    rows = predict(model, make_layer([coords[0] + CORNER + 20] * 3, soil=["2", "1.0", "peat"]), log)
    np.testing.assert_allclose(rows["pred_mean"][:2], [20, 10], atol=1.5)
    assert rows["pred_sd"][2] > 5 > rows["pred_sd"][0] and "'peat'" in log


def test_numbers_as_text_and_dates_give_the_same_model_as_numbers():
    days, flag = np.random.default_rng(0).integers(0, 900, 80), X[:, 1] > 0
    epoch, fields = QDate(1970, 1, 1), ["a", "day", "moment", "flag"]
    moments = [
        QDateTime.fromString(f"1970-01-01T{hour:02}:00", "yyyy-MM-ddThh:mm") for hour in days % 24
    ]
    typed = survey_layer(
        a=[str(v).replace(".", ",") for v in X[:, 0]],
        y=Y.astype(str),
        day=[epoch.addDays(int(d)) for d in days],
        moment=moments,
        flag=flag,
    )
    plain = survey_layer(day=days, moment=days % 24 / 24, flag=flag.astype(int))
    first, second = (
        predict(train(layer, FIELDS=fields)["MODEL"], layer)["pred_mean"]
        for layer in (typed, plain)
    )
    np.testing.assert_allclose(first, second, rtol=1e-5)


def test_many_rows_at_one_location_share_a_fold_and_leave_intervals_honest():
    rng = np.random.default_rng(0)
    site, level = np.arange(40).repeat(15), rng.normal(0, 1, 40)
    results = train(
        make_layer(COORDS[site] + CORNER, y=level[site] + rng.normal(0, 0.05, 600)),
        OUTPUT="memory:",
    )
    assert (np.ptp(read(results["OUTPUT"])["fold"].reshape(40, 15), axis=1) == 0).all()
    assert predict(results["MODEL"], make_layer(COORDS[40:] + CORNER))["pred_sd"].min() > 0.6


def test_neighbours_are_capped_and_zeros_give_no_negative_quantile():
    layer = survey_layer(25, y=np.maximum(survey(25)[1] - 10, 0))
    model = train(layer, FIELDS=["a"], NEIGHBOURS=200)["MODEL"]
    assert predict(model, survey_layer(), QUANTILES="0.1 2.5")["pred_q0_1"].min() == 0
    assert (
        predict(train(survey_layer(y=Y - 50), FIELDS=["a"])["MODEL"], survey_layer())[
            "pred_q95"
        ].max()
        < 0
    )


@pytest.mark.parametrize("distribution", [0, 4])
def test_predictions_are_the_same_twice_and_in_any_order(distribution):
    model, (x, _, coords) = (
        train(survey_layer(), FIELDS=["a"], DISTRIBUTION=distribution)["MODEL"],
        survey(700, 1),
    )
    first, backwards, again = (
        predict(model, make_layer(coords[::way] + CORNER, a=x[::way, 0])) for way in (1, -1, 1)
    )
    for name in ("pred_mean", "pred_var", "pred_q5"):
        np.testing.assert_array_equal(first[name], again[name])
        np.testing.assert_allclose(first[name], backwards[name][::-1], rtol=1e-4)


def test_fields_match_in_another_case_or_cut_short_and_otherwise_are_named():
    model = train(survey_layer(elevation_model=X[:, 0]), FIELDS=["elevation_model"])["MODEL"]
    assert rmse(predict(model, survey_layer(ELEVATION_=X[:, 0]))["pred_mean"], Y) < 0.5
    with pytest.raises(QgsProcessingException, match="'elevation_model'"):
        predict(model, survey_layer())
    assert len(predict(model, make_layer([]), CONSTANTS="elevation_model=1")["pred_mean"]) == 0


@pytest.mark.parametrize(
    "output",
    [
        "{}.gpkg",
        "{}.shp",
        "{}.geojson",
        "{}.csv",
        "{}.fgb",
        "ogr:dbname='{}.gpkg' table=\"t\" (geom)",
    ],
)
def test_nothing_is_overwritten_or_dropped(output, tmp_path):
    layer = survey_layer(pred_mean=np.arange(80.0), fid=[7, 3] * 40, geom=["x"] * 80)
    rows = predict(train(layer)["MODEL"], layer, OUTPUT=output.format(tmp_path / "out"))
    assert rows["fid"].astype(float).tolist() == [7, 3] * 40
    assert rows["pred_mean"].astype(float).tolist() == list(range(80))
    assert np.isfinite(rows["pred_mean2"].astype(float)).all()


def test_appending_to_a_layer_keeps_its_rows(tmp_path):
    layer, path = survey_layer(), str(tmp_path / "out.gpkg")
    model = train(layer)["MODEL"]
    predict(model, layer, OUTPUT=path)
    mapping, output = QgsRemappingSinkDefinition(), QgsProcessingOutputLayerDefinition(path)
    existing = QgsVectorLayer(path)
    mapping.setDestinationFields(existing.fields())
    mapping.setDestinationWkbType(existing.wkbType())
    mapping.addMappedField("pred_mean", QgsProperty.fromField("pred_mean"))
    output.setRemappingDefinition(mapping)
    run("predict", MODEL=model, INPUT=layer, OUTPUT=output)
    first, second = read(path)["pred_mean"].reshape(2, 80)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", ["soil=clay", " elev", "a;b", "a (m)"])
def test_a_constant_can_name_any_field(name):
    layer = survey_layer(**{name: np.linspace(0, 1, 80)})
    model = train(layer, FIELDS=["a", name], PRESET=KRIGING)["MODEL"]
    given = predict(model, survey_layer(), CONSTANTS=f"{name} = 0.5; a=1;")
    as_fields = predict(model, survey_layer(**{name: [0.5] * 80, "a": [1.0] * 80}))
    np.testing.assert_allclose(given["pred_mean"], as_fields["pred_mean"])


def test_the_report_lists_the_gaps_that_reading_found(tmp_path):
    layer = survey_layer(b=[None] * 10 + np.linspace(0, 1, 70).tolist())
    train(layer, FIELDS=["a", "b"], REPORT=str(tmp_path / "r.html"))
    assert "is empty in 10 of 80 rows" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("quantiles", ["0,50", "5,100", "five", "0.05,0.95", "2,5;97,5"])
def test_impossible_quantiles_are_refused(meuse, quantiles):
    with pytest.raises(QgsProcessingException, match="ercentages"):
        predict(meuse.model, meuse.samples, QUANTILES=quantiles)


def test_a_date_is_not_confused_with_a_number():
    layer = survey_layer(day=[QDate(2020, 1, 1).addDays(n * 7 % 80) for n in range(80)])
    model = train(layer, FIELDS=["day"])["MODEL"]
    with pytest.raises(QgsProcessingException, match="'2020' does not suit 'day'"):
        predict(model, layer, CONSTANTS="day=2020")
    log = Log()
    predict(model, survey_layer(day=[2020] * 80), log)
    assert "'day' has values far outside" in log
