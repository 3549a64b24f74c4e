"""What a raster declares about its bands and cells is what is read."""

import gc

import numpy as np
import psutil
import pytest
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsDateTimeRange,
    QgsProcessingException,
    QgsRasterLayer,
    QgsRasterRange,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QTime

from deep_gnnwr.core.storage.model_file import read_description
from deep_gnnwr.processing.reading.features import days
from deep_gnnwr.processing.reading.times import TimeAxis
from deep_gnnwr.tests.helpers import rmse, survey
from deep_gnnwr.tests.layers import (
    CORNER,
    KRIGING,
    Log,
    box_layer,
    make_layer,
    mean_map,
    predict,
    survey_layer,
    train,
    write_netcdf,
    write_raster,
)

_, _, COORDS = survey(80)
TOP_LEFT = (CORNER[0], CORNER[1] + 1000)
CELLS = np.random.default_rng(0).integers(1, 200, (4, 10, 10))
ROW, COLUMN = 9 - (COORDS[:, 1] // 100).astype(int), (COORDS[:, 0] // 100).astype(int)
NOISE = np.random.default_rng(1).normal(0, 0.1, 80)


def fitted(truth, raster, log=None, **parameters):
    layer = survey_layer(y=truth[ROW, COLUMN] + NOISE)
    return train(layer, log, RASTERS=[raster], PRESET=KRIGING, **parameters)["MODEL"]


def stack(folder, order, names=("red", "nir", "swir", "blue"), **options):
    folder.mkdir(exist_ok=True)
    path = write_raster(folder / "s.tif", CELLS[order], TOP_LEFT, 100, **options)
    dataset = gdal.Open(path, gdal.GA_Update)
    for number, band in enumerate(order if names else (), 1):
        dataset.GetRasterBand(number).SetDescription(names[band])
    return path


def test_named_bands_are_matched_by_name_or_refused(tmp_path):
    model = fitted(CELLS[1], stack(tmp_path, [0, 1, 2]))
    assert read_description(model).covariates == ["s_1", "s_2", "s_3"]
    for n, (order, named) in enumerate([([1, 2, 0], 1), ([3, 2, 0, 1], 1), ([0, 1, 2], 0)]):
        raster = stack(tmp_path / str(n), order, **{} if named else {"names": ()})
        assert rmse(mean_map(model, tmp_path, RASTERS=[raster]), CELLS[1]) < 0.5
    with pytest.raises(QgsProcessingException, match="one band named 'nir'"):
        mean_map(model, tmp_path, RASTERS=[stack(tmp_path / "a", [0, 3, 2])])
    with pytest.raises(QgsProcessingException, match="has 4 bands, but had 3"):
        mean_map(model, tmp_path, RASTERS=[stack(tmp_path / "b", [3, 0, 1, 2], names=())])


def test_a_band_tagged_alpha_is_used_unless_it_is_a_mask(tmp_path):
    log, aerial = Log(), stack(tmp_path, [0, 1, 2, 3], names=(), kind=gdal.GDT_Byte)
    model = fitted(CELLS[3], aerial, log)
    assert rmse(mean_map(model, tmp_path, RASTERS=[aerial]), CELLS[3]) < 0.5 and "no mask" in log
    opaque = np.where(np.eye(10), 0, 255)
    masked = write_raster(
        tmp_path / "m.tif", [*CELLS[:3], opaque], TOP_LEFT, 100, kind=gdal.GDT_Byte
    )
    model = fitted(CELLS[0], masked, log, REPORT=str(tmp_path / "r.html"))
    assert (np.isnan(mean_map(model, tmp_path, RASTERS=[masked])) == np.eye(10)).all()
    assert "used as a mask" in (tmp_path / "r.html").read_text(encoding="utf-8")


def cover(folder, codes, names):
    folder.mkdir(exist_ok=True)
    cells = np.array(codes)[CELLS[0] % 4]
    path = write_raster(folder / "cover.tif", cells, TOP_LEFT, 100, kind=gdal.GDT_Byte)
    table, dataset = gdal.RasterAttributeTable(), gdal.Open(path, gdal.GA_Update)
    table.CreateColumn("Value", gdal.GFT_Integer, gdal.GFU_MinMax)
    table.CreateColumn(*("Class", gdal.GFT_String, gdal.GFU_Name) if names else ("Count", 0, 1))
    for row, code in enumerate(codes):
        table.SetValueAsInt(row, 0, code)
        table.SetValueAsString(row, 1, names[row] if names else "25")
    dataset.GetRasterBand(1).SetDefaultRAT(table)
    return path


def test_an_attribute_table_of_names_makes_classes(tmp_path):
    names, truth = ["water", "town", "oak", "marsh"], np.array([5, 40, 10, 30])[CELLS[0] % 4]
    model = fitted(truth, cover(tmp_path, [11, 21, 41, 255], names))
    assert read_description(model).classes == ["cover"]
    renumbered = cover(tmp_path / "new", [4, 3, 2, 1], names)
    counted = cover(tmp_path / "counted", [11, 21, 41, 255], None)
    for raster in (renumbered, counted):
        assert rmse(mean_map(model, tmp_path, RASTERS=[raster]), truth) < 0.5
    for given in ({"CONSTANTS": "cover=town"}, {"CONSTANTS": "cover=21"}, {}):
        assert rmse(predict(model, survey_layer(cover=[21] * 80), **given)["pred_mean"], 40) < 0.5
    assert not read_description(fitted(truth, counted)).classes


@pytest.fixture(scope="module")
def height_model():
    height = CELLS[0, ROW, COLUMN]
    layer = survey_layer(height=height, y=height + NOISE)
    return train(layer, FIELDS=["height"], PRESET=KRIGING)["MODEL"]


def test_a_run_leaves_no_raster_open(height_model, tmp_path):
    raster = write_raster(tmp_path / "height.tif", CELLS[0], TOP_LEFT, 100)
    mean_map(height_model, tmp_path, RASTERS=[raster])
    gc.collect()
    assert raster not in [file.path for file in psutil.Process().open_files()]


def test_a_point_near_an_edge_takes_its_own_cell(height_model, tmp_path):
    raster = write_raster(tmp_path / "height.tif", CELLS[0], TOP_LEFT, 100)
    places = np.array([(499.99, 950), (500, 950), (50, 900.01), (999.99, 950), (1000, 0)])
    found = predict(height_model, make_layer(places + CORNER), RASTERS=[raster])["pred_mean"]
    np.testing.assert_allclose(found, CELLS[0][[0, 0, 0, 0, 9], [4, 5, 0, 9, 9]], atol=0.5)


@pytest.mark.parametrize("kind", [gdal.GDT_Int16, gdal.GDT_Int32, gdal.GDT_Float32])
def test_only_the_stored_no_data_value_is_a_gap(kind, height_model, tmp_path):
    stored = np.full((10, 10), 400)
    stored[0, :2] = 100, 300  # the second scales to 100
    packing = {"nodata": 100, "kind": kind, "scale": 0.1, "offset": 70}
    raster = write_raster(tmp_path / "height.tif", stored, TOP_LEFT, 100, **packing)
    mean = mean_map(height_model, tmp_path, RASTERS=[raster])
    np.testing.assert_allclose(mean[0, :3], [np.nan, 100, 110], atol=0.5)


def test_an_open_ended_no_data_range_is_obeyed(height_model, tmp_path):
    raster = QgsRasterLayer(write_raster(tmp_path / "h.tif", CELLS[0], TOP_LEFT, 100), "height")
    ranges = [QgsRasterRange(np.nan, 30), QgsRasterRange(170, np.nan)]
    raster.dataProvider().setUserNoDataValue(1, ranges)
    empty = np.isnan(mean_map(height_model, tmp_path, RASTERS=[raster]))
    assert (empty == ((CELLS[0] <= 30) | (CELLS[0] >= 170))).all()


def test_a_gap_inside_the_mask_is_counted_and_can_be_filled(height_model, tmp_path):
    half = np.where(np.arange(10) < 5, CELLS[0], np.nan)
    area = {
        "RASTERS": [write_raster(tmp_path / "height.tif", half, TOP_LEFT, 100)],
        "MASK": box_layer(*CORNER, CORNER[0] + 800, CORNER[1] + 1000),
    }
    log = Log()
    blank = mean_map(height_model, tmp_path, log, **area)
    assert "'height' has no data in 30 of 80 cells" in log and np.isnan(blank).sum() == 30
    filled = mean_map(height_model, tmp_path, **area, FILL_GAPS=True)
    np.testing.assert_allclose(filled[:, :5], blank[:, :5], rtol=1e-5)
    assert np.isfinite(filled).all()


@pytest.mark.parametrize(("west", "columns"), [(-9, 360), (-100, 360), (-100, 300)])
def test_a_mask_covers_a_netcdf_from_0_to_360_without_a_crs(west, columns, tmp_path):
    cells = np.random.default_rng(0).normal(size=(180, columns))
    raster = write_netcdf(tmp_path / "t2m.nc", cells)
    lon, lat = (COORDS * (0.018, 0.014) + (west, 36)).T
    y = 2 * cells[(90 - lat).astype(int), (lon % 360).astype(int)] + NOISE
    layer = make_layer(np.column_stack([lon, lat]), "EPSG:4326", y=y)
    model = train(layer, RASTERS=[raster], PRESET=KRIGING)["MODEL"]
    mask = box_layer(west, 36, west + 18, 50, "EPSG:4326")
    mean = mean_map(model, tmp_path, RASTERS=[raster], MASK=mask)
    np.testing.assert_allclose(mean, 2 * cells[40:54, np.arange(west, west + 18) % 360], atol=0.3)


def test_each_row_takes_the_band_of_its_own_time(tmp_path):
    cells, day = np.random.default_rng(0).normal(size=(12, 10, 10)), np.arange(80) % 12
    raster = write_netcdf(
        tmp_path / "t2m.nc", cells, 24 * np.arange(12) + 12, "hours since 2020-1-1"
    )
    places, truth = COORDS / 100 + (0, 80), 2 * cells[day, ROW, COLUMN]
    dates = [QDate(2020, 1, 1).addDays(int(each)) for each in day]
    layer = make_layer(places, "EPSG:4326", d=dates, n=day, y=truth + NOISE)
    model = train(layer, RASTERS=[raster], TIME="d", PRESET=KRIGING)["MODEL"]
    assert rmse(predict(model, layer, RASTERS=[raster])["pred_mean"], truth) < 0.15
    assert rmse(mean_map(model, tmp_path, RASTERS=[raster], WHEN="2020-01-05"), 2 * cells[4]) < 0.15
    with pytest.raises(QgsProcessingException, match="no band .* 2020-01-01 to 2020-01-12"):
        mean_map(model, tmp_path, RASTERS=[raster], WHEN="2020-01-13")
    with pytest.raises(QgsProcessingException, match="must hold dates"):
        train(layer, RASTERS=[raster], TIME="n")


@pytest.mark.parametrize(
    ("stamps", "units", "calendar", "bands"),
    [
        ([0, 31, 60], "days since 2020-01-01", "standard", [1, 2, 3]),
        ([14, 45, 74], "days since 2020-01-01 00:00:00", "standard", [1, 2, 3]),
        ([0, 1, 2], "months since 2020-01-01", "standard", [1, 2, 3]),
        ([7315, 7345, 7375], "days since 2000-01-01", "noleap", [1, 2, 3]),
        ([7215, 7245, 7275], "days since 2000-01-01", "360_day", [1, 2, 3]),
        ([16, 32, 48], "days since 2020-01-01", "standard", [1, 3, 3]),
        ([0, 6, 12], "hours since 2020-02-28 19:00", "standard", [0, 2, 0]),
    ],
)
def test_a_band_stands_for_its_period(stamps, units, calendar, bands, tmp_path):
    path = write_netcdf(tmp_path / "t.nc", CELLS[:3], stamps, units, calendar)
    axis = TimeAxis.of(QgsRasterLayer(path), gdal.Open(path))
    dates = QDate(2020, 1, 31), QDate(2020, 2, 29), QDate(2020, 3, 1)
    assert axis.bands_at(np.array([*map(days, dates), np.nan])).tolist() == [*bands, 0]


def test_time_ranges_set_in_qgis_are_a_time_axis(tmp_path):
    layer = QgsRasterLayer(stack(tmp_path, [0, 1]))
    first, middle, last = (QDateTime(QDate(2020, month, 1), QTime(0, 0)) for month in (1, 3, 9))
    layer.temporalProperties().setMode(Qgis.RasterTemporalMode.FixedRangePerBand)
    layer.temporalProperties().setFixedRangePerBand(
        {2: QgsDateTimeRange(first, middle), 1: QgsDateTimeRange(middle, last)}
    )
    times = days(first) + np.array([-1, 0, 100, 300])
    assert TimeAxis.of(layer, None).bands_at(times).tolist() == [0, 2, 1, 0]
