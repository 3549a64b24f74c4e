"""What users bring, as files, layers, geometries and coordinate systems."""

import numpy as np
import processing
import pytest
from pyproj import Transformer
from qgis.core import (
    QgsField,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QMetaType, QUrl

from deep_gnnwr.processing.writing import styles
from deep_gnnwr.tests.helpers import rmse, survey
from deep_gnnwr.tests.layers import (
    CORNER,
    KRIGING,
    UTM,
    Log,
    make_layer,
    predict,
    read,
    read_raster,
    run,
    survey_layer,
    train,
)

X, Y, COORDS = survey(80)
PLACES = COORDS + CORNER


def means(layer, log=None, **parameters):
    return predict(train(layer, log, **{"FIELDS": ["a"]} | parameters)["MODEL"], layer)["pred_mean"]


@pytest.fixture(scope="module")
def expected():
    return means(survey_layer())


def assert_same(values, expected):
    np.testing.assert_allclose(values, expected, atol=0.01 * Y.std())


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson", "xlsx"])
def test_every_format_gives_the_same_result(ending, expected, tmp_path):
    folder = tmp_path / "данные 土 & co"
    folder.mkdir()
    layer = survey_layer(east=PLACES[:, 0], north=PLACES[:, 1])
    path = run("native:savefeatures", INPUT=layer, OUTPUT=str(folder / f"my samples.{ending}"))[
        "OUTPUT"
    ]
    if ending == "xlsx":
        with pytest.raises(QgsProcessingException, match="has no geometry"):
            train(path)
        path = run(
            "native:createpointslayerfromtable",
            INPUT=path,
            XFIELD="east",
            YFIELD="north",
            TARGET_CRS=UTM,
            OUTPUT="memory:",
        )["OUTPUT"]
    assert_same(means(path, MODEL=str(folder / "模型 1.gnnwr")), expected)


def delimited(path, options):
    return QgsVectorLayer(
        f"{QUrl.fromLocalFile(str(path)).toString()}?xField=east&yField=north&crs={UTM}&{options}",
        "csv",
        "delimitedtext",
    )


def test_a_csv_as_a_spreadsheet_saves_it(expected, tmp_path):
    rows = [
        f"{x:.9f};{y:.9f};{f'{a:.12f};{v:.12f}'.replace('.', ',')}"
        for (x, y), a, v in zip(PLACES, X[:, 0], Y, strict=True)
    ]
    path = tmp_path / "export.csv"
    path.write_bytes(
        "\r\n".join(
            ["Survey 2024;;;", "east;north;a;y", *rows[:9], ";;;", "", *rows[9:], ";;;"]
        ).encode("utf-8-sig")
    )
    for types in ("yes", "no"):
        values = means(delimited(path, f"delimiter=;&skipLines=1&detectTypes={types}"))
        assert_same(values[np.isfinite(values)], expected)
    with pytest.raises(QgsProcessingException, match="no field 'y'. Its fields are: Survey 2024"):
        train(str(path))


def reprojected(crs):
    return survey_layer(
        shapes=np.column_stack(Transformer.from_crs(UTM, crs, always_xy=True).transform(*PLACES.T)),
        crs=crs,
    )


@pytest.mark.parametrize(
    "crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=31 +datum=WGS84 +units=us-ft"]
)
def test_the_crs_changes_neither_the_result_nor_the_metres(crs, expected):
    layer = (
        reprojected(crs)
        if crs.startswith("EPSG")
        else survey_layer(shapes=PLACES * 3937 / 1200, crs=f"PROJ:{crs}")
    )
    assert_same(means(layer), expected)
    for preset in (1, KRIGING):
        links = read(
            run(
                "attention",
                MODEL=train(layer, PRESET=preset)["MODEL"],
                INPUT=survey_layer(),
                MOST_PLACES=2,
                OUTPUT="memory:",
            )["OUTPUT"]
        )
        true = np.linalg.norm(
            COORDS[links["query_id"] - 1] - COORDS[links["sample_id"] - 1], axis=1
        )
        np.testing.assert_allclose(links["distance"], true, rtol=5e-3, atol=0.01)


@pytest.mark.parametrize(
    ("crs", "centre"),
    [("EPSG:3832", (3_339_584, -1_900_000)), ("EPSG:3995", (0, 0))],
    ids=["180", "pole"],
)
def test_across_180_degrees_and_around_a_pole(crs, centre, tmp_path):
    metres = (COORDS - 500) * 100 + centre
    degrees = np.column_stack(Transformer.from_crs(crs, 4326, always_xy=True).transform(*metres.T))
    assert np.ptp(degrees[:, 0]) > 300
    layer = survey_layer(shapes=degrees, crs="EPSG:4326")
    assert_same(means(layer), means(survey_layer(shapes=metres, crs=crs)))
    if centre[0]:
        mean = read_raster(
            run(
                "predictraster",
                MODEL=train(layer)["MODEL"],
                CELL_SIZE=0.1,
                MEAN=str(tmp_path / "m.tif"),
            )["MEAN"]
        )
        assert mean.shape[1] < 15 and np.isfinite(mean).all()


def test_worldwide_samples_wrap_around():
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-180, 180, 150), np.degrees(np.arcsin(rng.uniform(-1, 1, 150)))
    model = train(
        make_layer(
            np.column_stack([lon, lat]),
            "EPSG:4326",
            y=np.cos(np.radians(lon)) * np.cos(np.radians(lat)),
        )
    )["MODEL"]
    values = predict(model, make_layer([(179.999, 0), (-179.999, 0), (0, 0)], "EPSG:4326"))[
        "pred_mean"
    ]
    np.testing.assert_allclose(values, [-1, -1, 1], atol=0.1)
    assert values[0] == pytest.approx(values[1], abs=1e-3)


def test_no_crs_is_planar_and_impossible_coordinates_are_named():
    log = Log()
    assert rmse(means(survey_layer(crs=""), log), Y) < 0.4 and "no CRS" in log
    with pytest.raises(QgsProcessingException, match="cannot be a location in EPSG:4326"):
        train(survey_layer(crs="EPSG:4326"))
    with pytest.raises(QgsProcessingException, match="look like longitude and latitude"):
        train(survey_layer(shapes=COORDS / 1e4 + (3, 51)))


@pytest.mark.parametrize(
    ("kind", "wkt"),
    [
        ("PointZ", "PointZ({x} {y} 7)"),
        ("MultiPoint", "MultiPoint(({w} {y}), ({e} {y}))"),
        ("LineString", "LineString({w} {y}, {e} {y})"),
        ("MultiPolygon", "MultiPolygon((({w} {s}, {e} {s}, {e} {n}, {w} {n}, {w} {s})))"),
    ],
)
def test_any_geometry_counts_as_its_middle_and_is_kept(kind, wkt, expected):
    layer = survey_layer(
        shapes=[wkt.format(x=x, y=y, w=x - 3, e=x + 3, s=y - 3, n=y + 3) for x, y in PLACES],
        kind=kind,
    )
    output = run(
        "predict", MODEL=train(layer, FIELDS=["a"])["MODEL"], INPUT=layer, OUTPUT="memory:"
    )["OUTPUT"]
    assert_same(read(output)["pred_mean"], expected)
    assert [f.geometry().asWkt() for f in output.getFeatures()] == [
        f.geometry().asWkt() for f in layer.getFeatures()
    ]


def test_an_invalid_polygon_does_not_stop_the_job():
    bow_ties = [
        f"Polygon(({x} {y}, {x + 9} {y + 9}, {x + 9} {y}, {x} {y + 5}, {x} {y}))" for x, y in PLACES
    ]
    assert rmse(means(survey_layer(shapes=bow_ties, kind="Polygon")), Y) < 0.4


def test_what_the_user_sees_is_what_is_used():
    layer, other, project = (
        survey_layer(key=list(range(80))),
        make_layer([None] * 80, key=list(range(80)), c=X[:, 0]),
        QgsProject.instance(),
    )
    project.addMapLayers([layer, other])
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(other)
    join.setJoinFieldName("key")
    join.setTargetFieldName("key")
    join.setPrefix("j_")
    layer.setSubsetString("key < 70")
    layer.addJoin(join)
    layer.addExpressionField("y * 100", QgsField("virtual", QMetaType.Type.Double))
    layer.startEditing()
    layer.changeAttributeValue(11, layer.fields().indexOf("y"), 12.5)
    layer.selectByExpression("key >= 10")
    context = QgsProcessingContext()
    context.setProject(project)
    results = train(
        QgsProcessingFeatureSourceDefinition(layer.id(), True),
        context=context,
        TARGET="virtual",
        FIELDS=["j_c"],
        OUTPUT="memory:",
    )
    rows = read(results["OUTPUT"])
    assert sorted(rows["key"]) == list(range(10, 70)) and results["R2"] > 0.7
    assert (rows["pred_mean"] + rows["residual"])[rows["key"] == 10] == pytest.approx(1250)
    layer.rollBack()
    project.clear()


def test_a_style_that_fails_still_leaves_the_results(meuse, monkeypatch):
    monkeypatch.setattr(styles, "RAMPS", {})
    log = Log()
    processing.runAndLoadResults(
        "deepgnnwr:predict",
        {"MODEL": meuse.model, "INPUT": meuse.samples, "OUTPUT": "TEMPORARY_OUTPUT"},
        log,
    )
    assert QgsProject.instance().mapLayersByName("zinc: predicted mean")[0].featureCount() == 155
    assert "could not be styled" in log
    QgsProject.instance().clear()


def test_a_failed_geocode_spoils_neither_the_model_nor_the_grid(tmp_path):
    log, layer = Log(), survey_layer(shapes=[(0, 0), *PLACES[1:]])
    results = train(layer, log, FIELDS=["a"])
    assert "Feature 1 lies far" in log and results["R2"] > 0.9
    path = run(
        "predictraster", MODEL=results["MODEL"], CELL_SIZE=100, MEAN=str(tmp_path / "m.tif")
    )["MEAN"]
    assert max(read_raster(path).shape) < 14


def test_a_geopackage_with_other_layers_is_added_to_but_not_replaced(tmp_path):
    path, model = tmp_path / "work.gpkg", train(survey_layer())["MODEL"]
    for name in ("one", "two"):
        run(
            "predict",
            MODEL=model,
            INPUT=survey_layer(),
            OUTPUT=f"ogr:dbname='{path}' table=\"{name}\" (geom)",
        )
    with pytest.raises(QgsProcessingException, match="would lose its layers one, two"):
        run("predict", MODEL=model, INPUT=survey_layer(), OUTPUT=str(path))
    assert len(read(f"{path}|layername=one")["pred_mean"]) == 80
