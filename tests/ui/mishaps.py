"""What can go wrong in the dock. These run inside the real desktop, in order."""

import re
import sys
from pathlib import Path

import numpy as np
import processing
import psutil
import qgis.utils
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtWidgets import QApplication

from deep_gnnwr.tests.layers import (
    CORNER,
    read,
    survey_layer,
    write_raster,
)
from deep_gnnwr.tests.ui.acts import (
    finish,
    inspect,
    last_message,
    only_group,
    outputs,
    run_fast,
)


def start_a_long_run(desktop):
    layer = desktop.project.addMapLayer(survey_layer(300))
    desktop.dock.data.layer.setLayer(layer)
    desktop.dock.data.target.setField("y")
    desktop.dock.model.editors["steps"].setValue(50_000)
    desktop.click(desktop.dock.bar.run)
    desktop.wait(lambda: desktop.dock.bar.stage.text() == "Training the network")
    return layer


def scene_the_dock_opens(desktop):
    desktop.open_dock()
    assert desktop.dock.isVisible()


def scene_a_renamed_raster_is_missed_not_guessed(desktop):
    cells = np.random.default_rng(0).random((30, 30))
    path = write_raster(desktop.folder / "v2.tif", cells, np.add(CORNER, (-1000, 2000)), 100)
    raster = desktop.project.addMapLayer(QgsRasterLayer(path, "height, m"))
    layer = run_fast(desktop, survey_layer(**{"a;b=": cells.ravel()[:80]}), "height, m", "a;b=")
    beside = layer.extent().xMinimum() - 100, layer.extent().center().y()
    assert inspect(desktop, *beside).endswith("Unknown here: a;b=")
    desktop.dock.bar.more.menu().actions()[3].trigger()
    assert '"height, m"' in QApplication.clipboard().text()
    raster.setName("another")
    inspect(desktop, *beside)
    assert "needs the raster 'height, m'" in last_message(desktop)
    desktop.project.clear()


def scene_a_duplicate_is_kept_and_the_group_follows_the_samples(desktop):
    first = run_fast(desktop, survey_layer())
    copy = desktop.project.addMapLayer(outputs(desktop)["y: predicted mean"].clone(), False)
    only_group(desktop).addLayer(copy)
    other = desktop.project.addMapLayer(survey_layer(), False)
    desktop.project.layerTreeRoot().insertLayer(0, other)
    desktop.project.removeMapLayer(first)
    run_fast(desktop, other)
    order = desktop.project.layerTreeRoot().layerOrder()
    assert (
        [order[0], order[-1]] == [other, copy] and len(order) == 6 and Path(copy.source()).exists()
    )


def scene_a_saved_projects_maps_outlast_a_run_in_another(desktop):
    desktop.project.write(str(desktop.folder / "first.qgz"))
    files = [Path(layer.source()) for layer in outputs(desktop).values()]
    assert not desktop.project.isDirty()
    desktop.show_tab(desktop.dock.data)
    desktop.tick("a")
    assert desktop.project.isDirty()
    desktop.project.clear()
    run_fast(desktop, survey_layer())
    assert all(path.exists() for path in files)
    entry = QgsGui.historyProviderRegistry().queryEntries()[-3].entry
    assert entry["parameters"]["inputs"]["MODEL"] == "TEMPORARY_OUTPUT"
    desktop.project.clear()


def scene_a_selection_and_a_text_time_are_respected(desktop):
    dock = desktop.dock
    layer = desktop.project.addMapLayer(survey_layer(month=[str(1 + n % 12) for n in range(80)]))
    layer.selectByIds(list(range(1, 41)))
    dock.data.layer.setLayer(layer)
    dock.data.selected_only.setChecked(True)
    dock.data.extras["time"].setField("month")
    dock.maps.threshold.setValue(2e-6)
    run_fast(desktop, layer)
    assert dock.runner.steps[1].parameters["WHEN"] == "12" and dock.state().maps.threshold == 2e-6
    assert read(outputs(desktop)["y: attention"])["sample_id"].max() <= 40
    inspect(desktop, *layer.getGeometry(5).asPoint())
    dock.inspector.samples.selectRow(0)
    assert layer.selectedFeatureCount() == 40
    dock.data.selected_only.setChecked(False)
    layer.setName("renamed")
    dock.inspector.samples.selectRow(1)
    assert layer.selectedFeatureCount() == 1
    desktop.project.clear()


def scene_text_longer_than_its_field_can_be_inspected(desktop):
    path = str(desktop.folder / "long.gpkg")
    processing.run("native:savefeatures", {"INPUT": survey_layer(), "OUTPUT": path})
    with gdal.OpenEx(path, gdal.OF_UPDATE) as file:
        file.ExecuteSQL("ALTER TABLE long ADD COLUMN remark TEXT(3) DEFAULT 'too long'")
    layer = run_fast(desktop, QgsVectorLayer(path, "long"))
    assert inspect(desktop, *layer.getGeometry(5).asPoint()).startswith("Feature 5")
    desktop.project.clear()


def scene_an_error_reaches_the_message_bar_as_text(desktop):
    desktop.project.addMapLayer(survey_layer(**{"<b>one</b>": [1.0] * 80}))
    desktop.dock.data.target.setField("<b>one</b>")
    desktop.run()
    assert (
        "'&lt;b&gt;one&lt;/b&gt;' is constant" in last_message(desktop)
        and desktop.dock.bar.run.isVisible()
    )


def scene_cancelling_removing_the_layer_or_closing_stops_the_run(desktop):
    for stop in (
        lambda _: desktop.click(desktop.dock.bar.cancel),
        desktop.project.removeMapLayer,
        lambda _: desktop.project.clear(),
    ):
        stop(start_a_long_run(desktop))
        desktop.wait(lambda: not desktop.dock.runner.busy, seconds=20)
        assert not desktop.project.layerTreeRoot().findGroups()


def scene_a_first_model_outlasts_its_failed_map(desktop):
    dock = desktop.dock
    desktop.project.clear()
    dock.maps.constants.setText("nonsense")
    run_fast(desktop, survey_layer())
    assert "nonsense" in last_message(desktop) and dock.description.target == "y"
    dock.maps.constants.clear()
    dock.redraw()
    finish(desktop)
    assert outputs(desktop)["y: predicted mean"].isValid() and len(dock.work.outcome.trials) == 1
    assert dock.maps.places.count() == 2  # the samples' area and the samples, but no output


def scene_a_users_backup_among_the_results_is_never_deleted(desktop):
    model = Path(desktop.dock.work.outcome.model)
    (backup := model.with_name("model.gnnwr.bak")).write_bytes(model.read_bytes())
    desktop.run()
    assert backup.exists() and not model.exists()


def scene_a_project_saved_in_mid_map_holds_no_preview(desktop):
    dock, path = desktop.dock, desktop.folder / "busy.qgs"
    dock.maps.cell_size.setValue(0.2)
    dock.redraw()
    desktop.wait(lambda: dock.preview.layer_id)
    key = dock.preview.layer_id
    assert desktop.project.write(str(path))
    dock.runner.cancel()
    finish(desktop)
    assert not re.findall(f"<(?!legendlayerfile|item)[^<]*{key}", path.read_text())
    assert desktop.project.read(str(path))
    assert all(node.layer() for node in desktop.project.layerTreeRoot().findLayers())
    desktop.project.clear()


def scene_a_newer_releases_settings_outlast_a_save(desktop):
    project, path = desktop.project, str(desktop.folder / "newer.qgs")
    project.write(path)
    text = Path(path).read_text()
    Path(path).write_text(re.sub(r'(version(?:"|&quot;): )\d+', r"\g<1>99", text))
    assert project.read(path) and "newer Deep GNNWR" in last_message(desktop)
    project.write()
    assert '"version": 99' in project.readEntry("deep_gnnwr", "dock")[0]
    project.clear()


def scene_methods_are_not_compared_on_another_selection(desktop):
    layer = desktop.project.addMapLayer(survey_layer())
    layer.selectByIds(list(range(1, 41)))
    desktop.dock.data.layer.setLayer(layer)
    desktop.dock.data.selected_only.setChecked(True)
    run_fast(desktop, layer)
    layer.selectByIds(list(range(2, 42)))
    desktop.dock.follow_up("comparison")
    assert "trained on" in last_message(desktop) and not desktop.dock.runner.busy
    desktop.project.clear()


def scene_unloading_in_mid_run_leaves_nothing_behind(desktop):
    start_a_long_run(desktop)
    assert qgis.utils.unloadPlugin("deep_gnnwr")
    desktop.wait(lambda: not QgsApplication.taskManager().countActiveTasks(), seconds=20)
    desktop.project.addMapLayer(survey_layer())
    desktop.project.clear()
    assert not psutil.Process().children() and "torch" not in sys.modules
    assert QgsApplication.processingRegistry().providerById("deepgnnwr") is None
