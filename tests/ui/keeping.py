"""No work is lost. These scenes run in one desktop, and those of reopening.py in the next."""

import shlex
import shutil
from pathlib import Path

import processing
from qgis.core import QgsVectorLayer
from qgis.PyQt.QtWidgets import QApplication

from deep_gnnwr.tests.layers import survey_layer
from deep_gnnwr.tests.ui.acts import group, layers_of, set_up
from deep_gnnwr.ui import sharing


def names_in(folder):
    return sorted(each.name for each in folder.iterdir())


def scene_an_unsaved_projects_results_move_beside_it(desktop):
    (here := desktop.folder / "here").mkdir()
    path = str(here / "samples.gpkg")
    processing.run("native:savefeatures", {"INPUT": survey_layer(), "OUTPUT": path})
    desktop.open_dock()
    set_up(desktop, QgsVectorLayer(path, "samples"))
    desktop.dock.data.more_targets.setCheckedItems(["a"])
    desktop.run()
    temporary = Path(desktop.dock.work.outcome.model)
    colours = layers_of(desktop, "y")["y: predicted mean"].renderer().classificationMax()
    assert desktop.project.write(str(here / "farm.qgz"))
    assert names_in(here / "farm_gnnwr") == ["a-maps", "a-model", "y-maps", "y-model"]
    assert not temporary.exists() and not desktop.project.isDirty()
    assert layers_of(desktop, "y")["y: predicted mean"].renderer().classificationMax() == colours


def scene_several_targets_are_copied_with_files_of_their_own(desktop):
    desktop.dock.menu.copy(sharing.as_commands)
    words = shlex.split(QApplication.clipboard().text())
    assert {"--MODEL=y-model.gnnwr", "--MODEL=a-model.gnnwr", "--MEAN=a-mean.tif"} <= set(words)
    assert "--MODEL=model.gnnwr" not in words


def scene_a_run_that_fails_at_its_map_replaces_nothing(desktop):
    dock, results = desktop.dock, desktop.folder / "here/farm_gnnwr"
    dock.data.more_targets.deselectAllOptions()
    before = dock.state().made, layers_of(desktop, "y"), names_in(results)
    dock.maps.constants.setText("nonsense")
    desktop.run()
    assert "nonsense" in desktop.iface.messageBar().currentItem().text()
    assert before == (dock.state().made, layers_of(desktop, "y"), names_in(results))
    dock.maps.constants.clear()


def scene_a_run_replaces_its_own_target_and_spares_the_saved_project(desktop):
    results, others = desktop.folder / "here/farm_gnnwr", layers_of(desktop, "a")
    (results / "y-maps/mine.txt").write_text("the user's own")
    desktop.show_tab(desktop.dock.data)
    desktop.tick("a")
    desktop.run()
    assert desktop.dock.description.covariates == ["a"] and layers_of(desktop, "a") == others
    assert group(desktop, "y").isVisible() and not group(desktop, "a").isVisible()
    assert (results / "y-model/model.gnnwr").exists() and (results / "y-maps/mean.tif").exists()
    desktop.project.write()
    assert not (results / "y-model").exists() and names_in(results / "y-maps") == ["mine.txt"]


def scene_a_copy_of_the_project_takes_nothing_from_the_original(desktop):
    here = desktop.folder / "here"
    before = sorted((here / "farm_gnnwr").rglob("*.gnnwr"))
    shutil.copy(here / "farm.qgz", here / "copy.qgz")
    desktop.project.write(str(here / "saved as.qgz"))
    desktop.project.read(str(here / "copy.qgz"))
    desktop.dock.menu.remove()
    desktop.project.write()
    assert sorted((here / "farm_gnnwr").rglob("*.gnnwr")) == before and len(before) == 2
    assert len(names_in(here / "saved as_gnnwr")) == 4
    assert names_in(here / "copy_gnnwr") == ["a-maps", "a-model"]


def scene_the_user_can_choose_the_folder(desktop):
    chosen = desktop.folder / "chosen"
    desktop.dock.maps.folder.setFilePath(str(chosen))
    desktop.project.write()
    assert names_in(chosen) == ["a-maps", "a-model"]
    assert not names_in(desktop.folder / "here/copy_gnnwr")
    desktop.project.read(desktop.project.fileName())
    assert desktop.dock.maps.folder.filePath() == str(chosen) and desktop.dock.description
