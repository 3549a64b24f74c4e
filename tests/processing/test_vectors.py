"""Covariates from vector layers, against QGIS's and PROJ's own answers."""

from types import SimpleNamespace

import numpy as np
import pytest
from pyproj import Geod, Transformer
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
)

from deep_gnnwr.core.progress import SILENT
from deep_gnnwr.core.storage.model_file import read_description
from deep_gnnwr.processing.reading.vectors import VectorCovariates
from deep_gnnwr.processing.run import Run
from deep_gnnwr.tests.helpers import rmse
from deep_gnnwr.tests.layers import (
    CORNER,
    UTM,
    Log,
    make_layer,
    mean_map,
    predict,
    read,
    run,
    train,
)

AREA = {"EXTENT": "500000,501000,5700000,5701000 [EPSG:32631]", "CELL_SIZE": 50}


def named(name, shapes, kind, crs=UTM, **columns):
    layer = make_layer(shapes, crs, kind, **columns)
    layer.setName(name)
    return layer


def sampled(points, crs, **parameters):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("deepgnnwr:train")
    crs = QgsCoordinateReferenceSystem(crs)
    vectors = VectorCovariates(Run(algorithm, parameters, QgsProcessingContext(), None), crs)
    vectors.choose([], [])
    return vectors.sample(np.array(points, dtype=float), crs, SILENT)


SHAPES = {
    "MultiPolygonZ": [
        "MultiPolygonZ(((0 0 1, 60 5 1, 50 70 1, 5 50 1, 0 0 1), (10 10 1, 30 12 1, 20 30 1, "
        "10 10 1)), ((70 70 1, 95 75 1, 80 99 1, 70 70 1)))",
        "MultiPolygonZ(((35 35 0, 45 35 0, 40 45 0, 35 35 0)))",
    ],
    "CurvePolygon": ["CurvePolygon(CircularString(20 50, 80 50, 20 50))", None],
    "LineString": ["LineString(0 0, 30 80, 31 10, 90 40)", "LineString EMPTY"],
    "MultiPoint": ["MultiPoint(10 10, 80 30)", "MultiPoint(50 90)"],
}


@pytest.mark.parametrize("kind", SHAPES)
def test_distances_and_holders_are_those_of_geos(kind):
    points = np.random.default_rng(0).uniform(-20, 120, (12_000, 2))
    layer, polygons = named("it", SHAPES[kind], kind, "", code=[1, 2]), "Polygon" in kind
    found = sampled(points, "", DISTANCES=[layer], POLYGONS=[layer] * polygons)
    shapes = [f.geometry() for f in layer.getFeatures() if not f.geometry().isEmpty()]
    asked = [QgsGeometry.fromWkt(f"Point({x} {y})") for x, y in points[:1000]]
    each = np.array([[shape.distance(point) for shape in shapes] for point in asked])
    np.testing.assert_allclose(found["dist_it"][:1000], each.min(1), atol=0.001)
    if polygons:  # the second lies within the first, and is smaller
        expected = [np.flatnonzero(row == 0)[-1] + 1 if row.min() == 0 else np.nan for row in each]
        np.testing.assert_array_equal(found["code"][:1000], expected)


def test_distance_is_in_true_metres_whatever_the_crs():
    well = Transformer.from_crs(4326, 3857, always_xy=True).transform(179.9, 65)
    points = [(-179.8, 65.1), (179.9, 65), (170, 60), (np.nan, np.nan)]
    found = sampled(
        points, "EPSG:4326", DISTANCES=[named("well", [well], "Point", "EPSG:3857", id=[1])]
    )
    expected = [Geod(ellps="WGS84").inv(179.9, 65, *each)[2] for each in points]
    np.testing.assert_allclose(found["dist_well"], expected, rtol=1e-4, atol=0.01)


def strip(west, east):
    corners = (west, 0), (east, 0), (east, 1000), (west, 1000), (west, 0)
    return "Polygon(({}))".format(", ".join(f"{x + CORNER[0]} {y + CORNER[1]}" for x, y in corners))


def truth(x, y):
    return 5.0 * (x // 100 % 2) + np.abs(y - 400) / 100


@pytest.fixture(scope="module")
def valley():
    """The target follows strips of rock, too narrow to interpolate, and the distance to a river."""
    coords = np.random.default_rng(0).uniform(0, 1000, (80, 2))
    strips = [strip(west, west + 100) for west in range(0, 1000, 100)]
    rock = named("geology", strips, "Polygon", unit=["chalk", "marl"] * 5, code=[7, 9] * 5)
    river = named("river", ["LineString(499000 5700400, 502000 5700400)"], "LineString", id=[1])
    samples, layers = (
        make_layer(coords + CORNER, y=truth(*coords.T)),
        {"POLYGONS": [rock], "DISTANCES": [river]},
    )
    model = train(samples, POLYGON_FIELDS="unit", **layers)["MODEL"]
    return SimpleNamespace(samples=samples, rock=rock, strips=strips, layers=layers, model=model)


def test_they_serve_in_training_and_wherever_a_raster_does(valley, tmp_path):
    assert read_description(valley.model).covariates == ["unit", "dist_river"]
    x, y = np.meshgrid(np.arange(25, 1000, 50), np.arange(975, 0, -50))
    assert rmse(mean_map(valley.model, tmp_path, **AREA, **valley.layers), truth(x, y)) < 0.1
    lon_lat = Transformer.from_crs(UTM, 4326, always_xy=True).transform(500_150, 5_700_900)
    place = make_layer([lon_lat], "EPSG:4326", id=[1])
    assert predict(valley.model, place, **valley.layers)["pred_mean"] == pytest.approx(10, abs=0.2)
    slopes = run("coefficients", MODEL=valley.model, INPUT=place, OUTPUT="memory:", **valley.layers)
    assert read(slopes["OUTPUT"])["b_dist_river"] == pytest.approx(0.01, rel=0.2)


def test_a_place_in_no_polygon_is_a_gap_unless_many_samples_were(valley, tmp_path):
    part = named("renamed", valley.strips[:5], "Polygon", unit=["chalk", "marl"] * 2 + ["chalk"])
    log, layers = Log(), valley.layers | {"POLYGONS": [part]}
    assert np.isnan(mean_map(valley.model, tmp_path, log, **AREA, **layers)).mean() == 0.5
    assert "'unit' has no data in 200 of 400 cells" in log
    marl = {"POLYGONS": [named("marl", valley.strips[1::2], "Polygon", code=[9] * 5)]}
    model = train(valley.samples, log, CATEGORICAL="code", **marl)["MODEL"]
    mean = mean_map(model, tmp_path, **AREA, **marl)
    assert "is a class of 'code' too" in log
    assert (mean[:, 2] - mean[:, 1]).mean() == pytest.approx(5, abs=0.5)


def test_what_is_missing_or_unclear_is_named(valley, tmp_path):
    twin = named("soils", valley.strips[:1], "Polygon", unit=["a"])
    far = named("far", [strip(5000, 6000)], "Polygon", unit=["a"])
    for parameters, message in (
        ({"POLYGONS": [valley.rock]}, "It has: unit, code"),
        ({"POLYGONS": [valley.rock], "POLYGON_FIELDS": "age"}, "have a field 'age'"),
        ({"POLYGONS": [valley.rock, twin], "POLYGON_FIELDS": "unit"}, "Write geology.unit"),
        ({"POLYGONS": [far]}, "no 'unit' at any sample"),
        ({"DISTANCES": [named("none", [None], "Point", id=[1])]}, "no features to measure"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            train(valley.samples, **parameters)
    with pytest.raises(QgsProcessingException, match="'dist_river' from the layer 'river'"):
        mean_map(valley.model, tmp_path, POLYGONS=[valley.rock])
    with pytest.raises(QgsProcessingException, match="'unit' from the layer 'geology'"):
        predict(valley.model, valley.samples)


def test_sampling_and_attention_take_them_over_a_map(valley):
    common = {"MODEL": valley.model, "OUTPUT": "memory:", **AREA, **valley.layers}
    assert read(run("sampling", COUNT=3, **common)["OUTPUT"])["rank"].tolist() == [1, 2, 3]
    assert len(set(read(run("attention", MOST_PLACES=2, **common)["OUTPUT"])["query_id"])) == 2
