"""Runs inside a new QGIS profile, with the zip as the only copy of the plugin; see
test_packaging.py."""

import importlib.util
import os
import shutil
import sys
import time
import traceback
from pathlib import Path

import numpy as np
import processing
import pyplugin_installer
import qgis.utils
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication

sys.path[:] = [entry for entry in sys.path if ".scratch" not in entry]
PROFILE = Path(QgsApplication.qgisSettingsDirPath())
FOLDER = PROFILE / "python/plugins/deep_gnnwr"
THEN = {}  # what the last release gave


def dock():
    qgis.utils.plugins["deep_gnnwr"].show_dock()
    return qgis.utils.plugins["deep_gnnwr"].dock


def finish(button, until=lambda: not dock().runner.busy):
    button.click()
    deadline = time.monotonic() + 1200
    while not until():
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.02)


def install(package="PACKAGE"):
    pyplugin_installer.instance().installFromZipFile(os.environ[package])
    assert Path(sys.modules["deep_gnnwr"].__file__).parent == FOLDER and not FOLDER.is_symlink()
    assert QgsApplication.processingRegistry().algorithmById("deepgnnwr:train")


def no_pip():
    assert not importlib.util.find_spec("pip")


def no_engine():
    """Nor has the computer a micromamba, and its release is on the test's own server."""
    sys.modules["deep_gnnwr.processing.engine.download"].RELEASE = os.environ["RELEASE"]
    folders = [each for each in os.get_exec_path() if not Path(each, "micromamba").exists()]
    os.environ["PATH"] = os.pathsep.join(folders)
    assert not importlib.util.find_spec("torch")
    assert dock().banner.isVisible() and not dock().bar.run.isEnabled()
    try:
        processing.run("deepgnnwr:selfcheck", {})
    except QgsProcessingException as error:
        assert "Install the engine" in str(error)
    else:
        raise AssertionError("the self-check passed without an engine")


def broken_off():
    finish(
        dock().banner.install, lambda: dock().bar.progress.value() > 20 or not dock().runner.busy
    )
    assert " MB" in dock().bar.stage.text(), dock().runner.feedback.textLog()
    print(dock().bar.stage.text(), file=sys.__stderr__)
    finish(dock().bar.cancel)
    assert dock().banner.isVisible()


def engine():
    finish(dock().banner.install)
    assert not dock().banner.isVisible(), dock().runner.feedback.textLog()
    assert str(PROFILE / "deep_gnnwr") in processing.run("deepgnnwr:selfcheck", {})["VERSIONS"]
    assert not importlib.util.find_spec("torch")


def reinstall():
    """Cancelled, it leaves the engine working; finished, it leaves one environment."""
    dock().install()
    finish(dock().banner.install, lambda: dock().bar.progress.value() > 20)
    finish(dock().bar.cancel)
    assert processing.run("deepgnnwr:selfcheck", {})["DEVICE"]
    assert "env2" in processing.run("deepgnnwr:install", {})["PYTHON"]
    assert not (PROFILE / "deep_gnnwr/env").exists()


def main_job():
    QgsProject.instance().clear()
    finish(dock().data.example)
    dock().model.editors["preset"].setCurrentIndex(1)
    finish(dock().bar.run)
    valid = [each.name() for each in QgsProject.instance().mapLayers().values() if each.isValid()]
    for part in ("mean", "variance", "attention"):
        assert any(part in name for name in valid), (valid, dock().runner.feedback.textLog())


def upgrade():
    (FOLDER / "from_the_old_version").touch()
    before = qgis.utils.plugins["deep_gnnwr"]
    install()
    assert (
        qgis.utils.plugins["deep_gnnwr"] is not before
        and not (FOLDER / "from_the_old_version").exists()
    )


def install_the_last_release():
    install("LAST_RELEASE")


def _run_the_workflow():
    workflow = QgsProcessingModelAlgorithm()
    assert workflow.fromFile("own.model3")
    outputs = dict.fromkeys(("model", "mean", "variance", "attention"), "TEMPORARY_OUTPUT")
    inputs = {"INPUT": "samples.gpkg", "TARGET": "value", "FIELDS": ["x1"], "CELL_SIZE": 500}
    return gdal.Open(processing.run(workflow, inputs | outputs)["mean"]).ReadAsArray()


def _predict():
    given = {"MODEL": "own.gnnwr", "INPUT": "samples.gpkg", "OUTPUT": "memory:"}
    rows = processing.run("deepgnnwr:predict", given)["OUTPUT"].getFeatures()
    return np.array([(row["pred_mean"], row["pred_sd"]) for row in rows])


def save_some_work():
    """A project, its model, and a workflow of the user's own."""
    project = QgsProject.instance()
    processing.run("deepgnnwr:exampledata", {"SIZE": 200, "OUTPUT": "samples.gpkg"})
    project.clear()
    layer = QgsVectorLayer(os.path.abspath("samples.gpkg"), "samples")
    dock().data.layer.setLayer(project.addMapLayer(layer))
    dock().data.target.setField("value")
    dock().model.editors["neighbours"].setValue(12)
    finish(dock().bar.run)
    dock().save_model(os.path.abspath("own.gnnwr"))
    assert project.write(os.path.abspath("own.qgz"))
    shutil.copyfile(FOLDER / "processing/models/train_and_map.model3", "own.model3")
    THEN.update(predicted=_predict(), mapped=_run_the_workflow())
    project.clear()


def the_work_opens():
    assert not dock().banner.isVisible()
    versions = processing.run("deepgnnwr:selfcheck", {})["VERSIONS"]
    assert str(PROFILE / "deep_gnnwr") in versions and "0.1.0" not in versions, versions
    assert QgsProject.instance().read(os.path.abspath("own.qgz"))
    assert dock().description.target == "value" and dock().state().settings["neighbours"] == 12
    finish(dock().maps.redraw)
    (mean,) = QgsProject.instance().mapLayersByName("value: predicted mean")
    assert mean.isValid() and "own_gnnwr" in mean.source()
    then = THEN["predicted"]
    assert (np.abs(_predict() - then) < 0.02 * then[:, 1:]).all()
    # The workflow trains anew, so it agrees only as two seeds would.
    assert np.std(_run_the_workflow() - THEN["mapped"]) < 0.5 * np.std(THEN["mapped"])


def uninstall():
    pyplugin_installer.instance().uninstallPlugin("deep_gnnwr", quiet=True)
    assert (
        not FOLDER.exists()
        and QgsApplication.processingRegistry().providerById("deepgnnwr") is None
    )


def play():
    try:
        for scene in os.environ["SCENES"].split():
            globals()[scene]()
            print("passed", scene, file=sys.__stdout__, flush=True)
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
    os._exit(0)


def close_dialogs():
    """Nobody is there to answer one."""
    if dialog := QApplication.activeModalWidget():
        dialog.close()


watchman = QTimer()
watchman.timeout.connect(close_dialogs)
watchman.start(500)
QTimer.singleShot(0, play)
