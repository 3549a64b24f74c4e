"""National grids offline, and coordinates that cannot be what their layer says."""

import numpy as np
import pyproj
import pytest
from qgis.core import QgsCoordinateTransformContext, QgsProcessingException, QgsVectorLayer

from deep_gnnwr.processing.reading.datums import Crs, transformed
from deep_gnnwr.tests.helpers import rmse, survey
from deep_gnnwr.tests.layers import (
    CORNER,
    KRIGING,
    Log,
    box_layer,
    make_layer,
    mean_map,
    predict,
    read,
    run,
    survey_layer,
    train,
    write_raster,
)

X, Y, COORDS = survey(80)
# Each CRS with a corner of the survey, the size of a metre, and the UTM zone there.
GRIDS = [
    ("EPSG:31467", (3_570_000, 5_710_000), 1, "EPSG:32632"),
    ("EPSG:27700", (400_000, 300_000), 1, "EPSG:32630"),
    ("EPSG:4267", (-100, 38), 1e-5, "EPSG:32614"),
]


def without_grids(points, source, target):
    pyproj.network.set_network_enabled(False)
    transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    return np.column_stack(transformer.transform(*np.transpose(points)))


@pytest.mark.parametrize(("crs", "corner", "metre", "utm"), GRIDS)
def test_a_datum_is_shifted_as_proj_does_without_grids(crs, corner, metre, utm):
    points, context = COORDS * metre + corner, QgsCoordinateTransformContext()
    there = transformed(points, Crs(crs), Crs(utm), context)
    np.testing.assert_allclose(there, without_grids(points, crs, utm), atol=0.01, rtol=0)
    back = transformed(there, Crs(utm), Crs(crs), context)
    np.testing.assert_allclose(back, points, atol=0.1 * metre, rtol=0)


@pytest.mark.parametrize(("crs", "corner", "metre", "utm"), GRIDS)
def test_a_national_grid_runs_offline_beside_other_crss(crs, corner, metre, utm, tmp_path):
    points = COORDS * metre + corner
    there = without_grids(points, crs, utm)
    left, top = (there.mean(0) + (-1000, 1000)).round()
    cells = np.random.default_rng(0).normal(size=(20, 20))
    raster = write_raster(tmp_path / "r.tif", cells, (left, top), 100, utm)
    truth = cells[
        ((top - there[:, 1]) // 100).astype(int), ((there[:, 0] - left) // 100).astype(int)
    ]
    layer = make_layer(points, crs, y=truth + X[:, 0] / 50)
    model = train(layer, RASTERS=[raster])["MODEL"]
    assert rmse(predict(model, make_layer(there, utm), RASTERS=[raster])["pred_mean"], truth) < 0.1
    box = (*corner, *np.add(corner, 1000 * metre))
    mask, extent = box_layer(*box, crs), "{0},{2},{1},{3} [{4}]".format(*box, crs)
    masked = mean_map(model, tmp_path, RASTERS=[raster], MASK=mask)
    assert np.isfinite(masked).sum() == pytest.approx(100, abs=12)
    assert mean_map(model, tmp_path, RASTERS=[raster], EXTENT=extent).shape == masked.shape
    classic = train(layer, PRESET=KRIGING)["MODEL"]
    zones = box_layer(left, top - 2000, left + 2000, top, utm)
    totals = run(
        "simulate",
        MODEL=classic,
        MASK=mask,
        CELL_METRES=100,
        COUNT=2,
        THRESHOLD=-99,
        ZONES=zones,
        ZONE_STATISTICS="memory:",
    )["ZONE_STATISTICS"]
    assert read(totals)["sim_area"][0] == pytest.approx(1e6, rel=0.1)


@pytest.mark.parametrize(
    ("crs", "corner", "scale"),
    [
        ("EPSG:31983", (-48.5, -20), 1e-5),
        ("EPSG:32631", (120, 30), 1e-3),
        ("EPSG:27700", (-2, 52), 1e-3),
        ("EPSG:3857", (-50, -50), 0.1),
    ],
)
def test_degrees_labelled_as_metres_are_refused(crs, corner, scale):
    with pytest.raises(QgsProcessingException, match="look like longitude and latitude"):
        train(survey_layer(shapes=COORDS * scale + corner, crs=crs))


def test_a_geocentric_crs_is_refused():
    layer = survey_layer(shapes=COORDS + (4e6, 2e5), crs="EPSG:4978")
    with pytest.raises(QgsProcessingException, match="geocentric"):
        train(layer)
    with pytest.raises(QgsProcessingException, match="geocentric"):
        predict(train(survey_layer(), PRESET=KRIGING)["MODEL"], layer)


ROWS = [f"{x},{y},{value}" for (x, y), value in zip(COORDS + CORNER, Y, strict=True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n".join(["e,n,y", *ROWS]), ""),
        ("\n".join(["e,n,y", *[",1,2"] * 10, *ROWS]), "10 record(s) discarded"),
        ("\r\n".join(["e,n,y", *ROWS[:50], "\n".join(ROWS[50:])]), "lost 29 by"),
    ],
    ids=["whole", "no easting", "mixed line ends"],
)
def test_rows_that_qgis_dropped_from_delimited_text_are_counted(text, message, tmp_path):
    path, log = tmp_path / "s.csv", Log()
    path.write_bytes(text.encode())
    address = f"{path.as_uri()}?type=csv&xField=e&yField=n&crs=EPSG:32631"
    run(
        "predict",
        log,
        MODEL=train(survey_layer(), PRESET=KRIGING)["MODEL"],
        INPUT=QgsVectorLayer(address, "s", "delimitedtext"),
        OUTPUT="memory:",
    )
    assert message in log and ("QGIS read" in log) == bool(message)


def test_delimited_text_with_no_readable_row_says_why(tmp_path):
    path = tmp_path / "s.csv"
    path.write_text("e,n,y\n" + '"500,100.5","5,700,100.5",1\n' * 30)
    address = f"{path.as_uri()}?type=csv&xField=e&yField=n&crs=EPSG:32631"
    with pytest.raises(QgsProcessingException, match="30 record.* plain numbers"):
        train(QgsVectorLayer(address, "s", "delimitedtext"))
