"""An output never costs the user data, and is refused before the job if it would."""

import csv
import shutil
from pathlib import Path

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt

from deep_gnnwr.processing.engine.interpreter import WORKER
from deep_gnnwr.tests.helpers import survey
from deep_gnnwr.tests.layers import (
    CORNER,
    KRIGING,
    Log,
    make_layer,
    predict,
    read,
    read_raster,
    run,
    survey_layer,
    train,
    write_raster,
)

X, Y, COORDS = survey(80)
TOP_LEFT = (CORNER[0], CORNER[1] + 1000)


@pytest.fixture(scope="module")
def model():
    return train(survey_layer(), PRESET=KRIGING)["MODEL"]


@pytest.fixture
def project():
    yield QgsProject.instance()
    QgsProject.instance().clear()


def saved(path, layer=None, **options):
    layer = survey_layer() if layer is None else layer
    run("native:savefeatures", INPUT=layer, OUTPUT=str(path), **options)
    return str(path)


def assert_refused(message, folder, name, **parameters):
    """Before any work, and with every file as it was."""

    def contents():
        kept = (path for path in folder.iterdir() if not path.name.endswith((".xml", "-shm")))
        return {path: path.read_bytes() for path in kept}

    before, log = contents(), Log()
    with pytest.raises(QgsProcessingException, match=message):
        run(name, log, **parameters)
    assert contents() == before and log.progress() == 0


@pytest.mark.parametrize(
    ("file", "output"),
    [
        ("s.gpkg", "{}/s.gpkg"),
        ("s.gpkg", "{}/s"),
        ("s.gpkg", "{}/link.gpkg"),
        ("s.gpkg", "ogr:dbname='{}/s.gpkg' table=\"s\" (geom)"),
        ("s.shp", "{}/s.shp"),
        ("s.geojson", "{}/./s.geojson"),
    ],
)
def test_an_output_over_the_selected_places_is_refused(file, output, model, project, tmp_path):
    layer = project.addMapLayer(QgsVectorLayer(saved(tmp_path / file)))
    layer.selectByIds([1, 2, 3])
    (tmp_path / "link.gpkg").symlink_to(tmp_path / file)
    places, output = QgsProcessingFeatureSourceDefinition(layer.id(), True), output.format(tmp_path)
    assert_refused(
        "destroy an input", tmp_path, "predict", MODEL=model, INPUT=places, OUTPUT=output
    )


def test_an_output_over_a_raster_a_tile_a_mask_or_the_model_is_refused(model, tmp_path):
    raster, mosaic = write_raster(tmp_path / "r.tif", np.eye(9), TOP_LEFT, 100), tmp_path / "r.vrt"
    gdal.BuildVRT(str(mosaic), [raster]).FlushCache()
    square = make_layer(["Polygon((0 0, 1 0, 1 1, 0 0))"], kind="Polygon", id=[1])
    mask = saved(tmp_path / "m.gpkg", square)
    (tmp_path / "link.tif").symlink_to(model)
    for name, parameters in (
        ("predictraster", {"RASTERS": [raster], "MEAN": raster}),
        ("predictraster", {"RASTERS": [str(mosaic)], "SD": raster}),
        ("predictraster", {"MEAN": str(tmp_path / "link.tif")}),
        ("coefficients", {"MASK": mask, "INPUT": survey_layer(), "OUTPUT": mask}),
        ("train", {"INPUT": mask, "TARGET": "id", "MODEL": mask}),
    ):
        assert_refused("destroy an input", tmp_path, name, **{"MODEL": model} | parameters)


@pytest.mark.parametrize("content", ["sqlite", "xlsx", "ods", "project", "raster"])
def test_a_container_with_other_content_is_not_replaced(content, project, tmp_path):
    path = saved(tmp_path / f"c.{'gpkg' if content in ('project', 'raster') else content}")
    if content == "project":
        assert project.write(f"geopackage:{path}?projectName=work")
    elif content == "raster":
        raster = write_raster(tmp_path / "r.tif", np.eye(9), TOP_LEFT, 100)
        gdal.Translate(path, raster, creationOptions=["APPEND_SUBDATASET=YES", "RASTER_TABLE=r"])
    else:
        saved(path, LAYER_NAME="second", ACTION_ON_EXISTING_FILE=1)
    inputs = {"INPUT": survey_layer(), "TARGET": "y", "MODEL": "TEMPORARY_OUTPUT"}
    assert_refused("would lose", tmp_path, "train", **inputs, OUTPUT=path)


@pytest.mark.parametrize("ending", ["gpkg", "sqlite", "xlsx", "shp", "csv", "gml"])
def test_a_run_can_be_repeated_to_the_same_file(ending, model, tmp_path):
    for size in (80, 30):
        rows = predict(model, survey_layer(size), OUTPUT=str(tmp_path / f"o.{ending}"))
        assert len(rows["pred_mean"]) == size


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("missing/o.gpkg", "Cannot write"),
        ("o.abc", "no such format"),
        ("m.gpkg", "same file"),
        ("o.dxf", "no new fields"),
    ],
)
def test_an_output_that_cannot_be_written_is_found_first(output, message, tmp_path):
    files = {"MODEL": str(tmp_path / "m.gpkg"), "OUTPUT": str(tmp_path / output)}
    assert_refused(message, tmp_path, "train", INPUT=survey_layer(), TARGET="y", **files)


@pytest.mark.parametrize("source", ["o.gpkg", "o.gpkg|layername=old", "o.shp"])
def test_loaded_layers_follow_the_new_file_and_keep_later_edits(source, model, project, tmp_path):
    path = saved(tmp_path / source.partition("|")[0], LAYER_NAME="old")
    layer, twin = project.addMapLayers([QgsVectorLayer(f"{tmp_path}/{source}") for _ in "12"])
    layer.startEditing()
    inputs = {"MODEL": model, "INPUT": survey_layer(30), "OUTPUT": path}
    assert_refused("is being edited", tmp_path, "predict", **inputs)
    layer.rollBack()
    run("predict", **inputs)
    assert len(read(layer)["pred_mean"]) == len(read(twin)["pred_mean"]) == 30
    assert layer.startEditing() and layer.deleteFeature(5) and layer.commitChanges()
    project.clear()
    assert len(read(path)["pred_mean"]) == 29


def test_a_csv_of_a_regular_grid_is_not_taken_for_a_raster(model, tmp_path):
    path = tmp_path / "o.csv"
    path.write_text("x,y,z\n0,0,1\n1,0,2\n0,1,3\n1,1,4\n")
    assert len(predict(model, survey_layer(), OUTPUT=str(path))["pred_mean"]) == 80


def test_a_workflow_checks_the_outputs_of_every_step_first(project, tmp_path):
    samples, zones = saved(tmp_path / "s.gpkg", survey_layer(30)), saved(tmp_path / "z.gpkg")
    chance = write_raster(tmp_path / "p.tif", np.eye(3), TOP_LEFT, 100)
    _, raster = project.addMapLayers([QgsVectorLayer(zones), QgsRasterLayer(chance)])
    name = "deepgnnwr:Map zones over a threshold"
    inputs = {"INPUT": samples, "TARGET": "y", "THRESHOLD": np.float32(10), "CELL_SIZE": 100}
    inputs |= {"exceedance": chance}
    assert_refused("destroy an input", tmp_path, name, **inputs, zones=samples)
    assert_refused("is open as a layer", tmp_path, name, **inputs, zones=zones)
    run(name, **inputs, zones="memory:")
    assert raster.width() == read_raster(chance).shape[1] > 3


def test_a_loaded_raster_follows_the_new_file(model, project, tmp_path):
    path = write_raster(tmp_path / "mean.tif", np.eye(3), TOP_LEFT, 100)
    layer = project.addMapLayer(QgsRasterLayer(path))
    assert layer.dataProvider().bandStatistics(1).maximumValue == 1
    assert run("predictraster", MODEL=model, CELL_SIZE=100, MEAN=path)["MEAN"] == path
    assert layer.width() == read_raster(path).shape[1] > 3
    assert layer.dataProvider().bandStatistics(1).maximumValue == read_raster(path).max()


@pytest.mark.parametrize(
    ("crs", "scale"),
    [
        ("ESRI:54035", 1),
        ("PROJ:+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +lon_0=18 +datum=WGS84", 1e-3),
    ],
)
def test_a_crs_that_geotiff_cannot_hold_is_kept(crs, scale, tmp_path):
    model = train(survey_layer(shapes=(COORDS + 500) * scale, crs=crs), PRESET=KRIGING)["MODEL"]
    for _ in range(2):
        path = run("predictraster", MODEL=model, CELL_SIZE=200 * scale, MEAN=f"{tmp_path}/m.tif")
        written = QgsRasterLayer(path["MEAN"]).crs().toProj()
        assert written.startswith(QgsCoordinateReferenceSystem(crs).toProj())


def test_a_blank_output_from_the_batch_panel_is_skipped(model, project, tmp_path):
    blank = QgsProcessingOutputLayerDefinition("", project)
    results = train(survey_layer(), PRESET=KRIGING, OUTPUT=blank, IMPORTANCE=blank, REPORT="")
    assert not {"OUTPUT", "IMPORTANCE", "REPORT"} & results.keys()
    files = {"MEAN": f"{tmp_path}/m.tif"}
    results = run("predictraster", MODEL=model, CELL_SIZE=200, SD=blank, **files)
    assert results.keys() == {"MEAN", "EXPECTED_RMSE"} and results["MEAN"] == files["MEAN"]


def test_an_output_without_an_ending_is_loaded_as_a_geopackage(model, project, tmp_path):
    context, output = (
        QgsProcessingContext(),
        QgsProcessingOutputLayerDefinition(f"{tmp_path}/o", project),
    )
    parameters = {"MODEL": model, "INPUT": survey_layer(), "OUTPUT": output}
    processing.runAndLoadResults("deepgnnwr:predict", parameters, context=context)
    (layer,) = project.mapLayers().values()
    assert Path(layer.source()).name == "o.gpkg" and layer.featureCount() == 80


def test_numpy_numbers_are_numbers(model):
    given = {"THRESHOLD": np.float32(10), "APPLICABILITY": np.True_, "DEVICE": np.int64(1)}
    expected = predict(model, survey_layer(), **{k: v.item() for k, v in given.items()})
    for changes in ({}, {"THRESHOLD": np.float64(10), "QUANTILES": np.str_("5")}):
        rows = predict(model, survey_layer(), **given | changes)
        for name in ("p_exceed", "outside", "pred_q5"):
            np.testing.assert_array_equal(rows[name], expected[name])


def test_names_are_whole_and_a_shapefile_keeps_one_stem_for_each_covariate(tmp_path):
    names = ["sqft_living", "sqft_lot", "sqft_living15", "sqft_lot15", "sqft_l"]
    layer = survey_layer(
        **dict(zip(names, np.random.default_rng(0).normal(size=(5, 80)), strict=True))
    )
    model = train(layer, FIELDS=names, PRESET=KRIGING)["MODEL"]
    whole, cut = (
        read(run("coefficients", MODEL=model, INPUT=layer, OUTPUT=f"{tmp_path}/{file}")["OUTPUT"])
        for file in ("c.gpkg", "c.shp")
    )
    stems = [name[2:] for name in cut if name.startswith("b_sq")]
    assert stems[-1] == "sqft_l"
    for name, stem in zip(names, stems, strict=True):
        for prefix in ("b_", "se_"):
            np.testing.assert_allclose(cut[prefix + stem], whole[prefix + name], atol=1e-9)


def test_a_field_name_reaches_a_csv_as_text(tmp_path):
    layer, path = survey_layer(**{"=1+1": X[:, 0], "@b": X[:, 1]}), tmp_path / "i.csv"
    train(layer, FIELDS=["=1+1", "@b"], PRESET=KRIGING, IMPORTANCE=str(path))
    rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    assert {row["covariate"] for row in rows} >= {"'=1+1", "'@b"}


def test_progress_goes_on_in_later_steps(model):
    log, seen = Log(), []
    log.progressChanged.connect(seen.append, Qt.ConnectionType.DirectConnection)
    steps = QgsProcessingMultiStepFeedback(2, log)
    for step in range(2):
        steps.setCurrentStep(step)
        run("exampledata", steps, SIZE=30_000, OUTPUT="memory:")
    assert seen == sorted(seen) and seen[-1] == 100 and any(55 < each < 95 for each in seen)


def test_a_model_replaced_during_a_map_is_not_mixed_in(model, tmp_path):
    other = train(survey_layer(y=Y + 100), PRESET=KRIGING)["MODEL"]
    path, log = shutil.copy(model, tmp_path / "m.gnnwr"), Log()
    log.progressChanged.connect(
        lambda now: now > 5 and shutil.copy(other, tmp_path / "new").replace(path),
        Qt.ConnectionType.DirectConnection,
    )
    with pytest.raises(QgsProcessingException, match="was replaced during this run"):
        run("predictraster", log, MODEL=str(path), CELL_SIZE=4, MEAN=f"{tmp_path}/m.tif")
    assert list(tmp_path.iterdir()) == [path] and WORKER.pid
