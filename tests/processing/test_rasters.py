"""What users bring, as rasters."""

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsRasterLayer, QgsRasterRange

from deep_gnnwr.tests.helpers import rmse, survey
from deep_gnnwr.tests.layers import (
    CORNER,
    Log,
    make_layer,
    mean_map,
    read_raster,
    survey_layer,
    train,
    write_raster,
)

_, _, COORDS = survey(80)
TOP_LEFT = (CORNER[0], CORNER[1] + 1000)
CELLS = np.random.default_rng(0).integers(0, 200, (2, 10, 10))
UNDER = CELLS[:, 9 - (COORDS[:, 1] // 100).astype(int), (COORDS[:, 0] // 100).astype(int)]


@pytest.fixture(scope="module")
def height_model():
    """Trained on a field, so that each test can stand a raster in for it."""
    return train(
        survey_layer(height=UNDER[0] * 0.5 + 10, y=UNDER[0] + COORDS[:, 0] / 1000),
        FIELDS=["height"],
    )["MODEL"]


def test_scale_offset_and_another_crs_are_applied_as_it_is_read(height_model, tmp_path):
    (tmp_path / "warped").mkdir()
    packed = write_raster(
        tmp_path / "HEIGHT.tif", CELLS[0], TOP_LEFT, 100, kind=gdal.GDT_Int16, scale=0.5, offset=10
    )
    warped = str(tmp_path / "warped/height.tif")
    gdal.Warp(
        warped,
        packed,
        dstSRS="EPSG:4326",
        outputBounds=(2.99, 51.44, 3.03, 51.47),
        width=900,
        height=900,
        dstNodata=-1,
    )
    extent = f"{CORNER[0]},{CORNER[0] + 1000},{CORNER[1]},{CORNER[1] + 1000} [EPSG:32631]"
    direct, other = (
        mean_map(height_model, tmp_path, RASTERS=[each], CELL_SIZE=100, EXTENT=extent)
        for each in (packed, warped)
    )
    assert rmse(direct, CELLS[0]) < 2
    np.testing.assert_allclose(other, direct, rtol=1e-5)


def test_bands_are_covariates_and_class_codes_are_not_interpolated(tmp_path):
    codes = np.array([10, 40, 20])
    stack = write_raster(tmp_path / "stack.tif", [CELLS[0], codes[CELLS[1] % 3]], TOP_LEFT, 100)
    model = train(
        survey_layer(y=UNDER[0] + 300.0 * (UNDER[1] % 3) + COORDS[:, 0] / 1000),
        RASTERS=[stack],
        CATEGORICAL="stack_2",
    )["MODEL"]
    log = Log()
    fine = mean_map(model, tmp_path, log, RASTERS=[stack], CELL_SIZE=25)
    assert (
        rmse(fine, np.kron(CELLS[0] + 300 * (CELLS[1] % 3), np.ones((4, 4)))) < 12
        and "did not see" not in log
    )
    with pytest.raises(QgsProcessingException, match="raster 'stack_1', 'stack_2'"):
        mean_map(model, tmp_path)


@pytest.mark.parametrize(
    ("fill", "declared"),
    [(-9999, True), (-9999, False), (-3.4e38, False), (np.nan, False), (77_777, "in QGIS")],
)
def test_no_data_stays_no_data(height_model, tmp_path, fill, declared):
    values, log = CELLS[0] * 0.5 + 10, Log()
    values[2:5, 3:6] = fill
    raster = QgsRasterLayer(
        write_raster(
            tmp_path / "h.tif", values, TOP_LEFT, 100, nodata=fill if declared is True else None
        ),
        "height",
    )
    if declared == "in QGIS":
        raster.dataProvider().setUserNoDataValue(1, [QgsRasterRange(fill, fill)])
    mean = mean_map(height_model, tmp_path, log, RASTERS=[raster])
    assert np.isnan(mean[2:5, 3:6]).all() and np.isnan(mean).sum() == 9
    assert ("likely no-data" in log) == (not declared and fill < 0)
    model = train(survey_layer(y=UNDER[0] + COORDS[:, 0] / 1000), RASTERS=[raster])["MODEL"]
    assert np.nanmedian(np.abs(mean_map(model, tmp_path, RASTERS=[raster]) - CELLS[0])) < 5


def test_a_raster_in_other_units_is_refused_by_its_values_at_the_samples(height_model, tmp_path):
    def mapped(factor, **parameters):
        path = write_raster(tmp_path / "height.tif", (CELLS[0] * 0.5 + 10) * factor, TOP_LEFT, 100)
        return mean_map(height_model, tmp_path, RASTERS=[path], **parameters)

    with pytest.raises(QgsProcessingException, match="'height' are 3.281 times"):
        mapped(1 / 0.3048)
    assert mapped(1).mean() < mapped(1.2).mean() < mapped(1 / 0.3048, CHECK_UNITS=False).mean()


def test_a_field_comes_from_a_constant_or_is_unknown(height_model, tmp_path):
    log, grid = Log(), {"CELL_SIZE": 200, "SD": str(tmp_path / "sd.tif")}
    assert np.median(
        mean_map(height_model, tmp_path, CONSTANTS="Height = 60,0", **grid)
    ) == pytest.approx(100, abs=2)
    assert np.median(read_raster(grid["SD"])) < 3
    mean_map(height_model, tmp_path, log, **grid)
    assert (
        np.median(read_raster(grid["SD"])) == pytest.approx(CELLS[0].std(), rel=0.3)
        and "height. Treated as unknown" in log
    )
    with pytest.raises(QgsProcessingException, match="constant 'depth'"):
        mean_map(height_model, tmp_path, CONSTANTS="depth=1")


def test_billions_of_cells_are_refused_with_the_count_and_the_limit(height_model, tmp_path):
    with pytest.raises(
        QgsProcessingException, match=r"\d{2},\d{3},\d{3},\d{3} cells .* 1,000,000,000"
    ):
        mean_map(height_model, tmp_path, CELL_SIZE=0.005)
    assert not list(tmp_path.iterdir())


def test_a_raster_elsewhere_or_twice_is_named(tmp_path):
    far = write_raster(tmp_path / "far.tif", CELLS[0], (0, 0), 1)
    with pytest.raises(QgsProcessingException, match="'far' has no data at any sample"):
        train(survey_layer(), RASTERS=[far])
    with pytest.raises(QgsProcessingException, match="'far' is both"):
        train(survey_layer(far=UNDER[0]), FIELDS=["far"], RASTERS=[far])


def test_a_replaced_raster_loses_its_old_statistics(height_model, tmp_path):
    (tmp_path / "mean.tif.aux.xml").write_text("<PAMDataset/>")
    mean_map(height_model, tmp_path, CELL_SIZE=500)
    assert [path.name for path in tmp_path.iterdir()] == ["mean.tif"]


def test_a_raster_can_be_renamed_or_overruled_by_a_constant(height_model, tmp_path):
    named = {
        "RASTERS": [write_raster(tmp_path / "OUTPUT.tif", CELLS[0] * 0.5 + 10, TOP_LEFT, 100)],
        "RASTER_NAMES": "height",
    }
    assert rmse(mean_map(height_model, tmp_path, **named), CELLS[0]) < 2
    assert rmse(mean_map(height_model, tmp_path, **named, CONSTANTS="height=60"), 100) < 2


def test_longitudes_from_0_to_360_cover_the_west(tmp_path):
    raster = write_raster(
        tmp_path / "lon.tif", np.tile(np.arange(360.0), (180, 1)), (0, 90), 1, "EPSG:4326"
    )
    lon = COORDS[:, 0] / 20 - 60
    layer = survey_layer(shapes=np.column_stack([lon, COORDS[:, 1] / 20]), crs="EPSG:4326")
    log = Log()
    train(layer, log, RASTERS=[raster])
    assert "is empty" not in log


def test_an_empty_mask_is_named(height_model, tmp_path):
    with pytest.raises(QgsProcessingException, match="has no polygons"):
        mean_map(height_model, tmp_path, MASK=make_layer([None], kind="Polygon"))
