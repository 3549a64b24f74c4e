"""The dock: its tabs, its Run button, and what happens between them."""

from __future__ import annotations

import html
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QApplication, QFileDialog, QTabWidget, QVBoxLayout, QWidget

from ..core.data.synthetic import TARGET
from ..core.errors import GnnwrError
from ..core.settings import Settings
from ..core.storage.atomic import replacing
from ..core.storage.description import Description
from ..core.storage.model_file import read_description
from ..processing.engine import interpreter
from ..processing.reading.model import MODEL_FILTER
from ..processing.text import tr
from ..processing.writing.styles import Graded
from . import sharing, widgets
from .data_panel import DataPanel
from .inspect_panel import InspectPanel
from .map_group import replace_outputs
from .maps_panel import MapsPanel
from .model_panel import ModelPanel
from .outputs import output_layers
from .plan import Plan, maps_features
from .results_panel import ResultsPanel
from .run_bar import InstallBanner, RunBar
from .runner import Results, Runner, Step
from .scratch import Scratch
from .state import DataChoice, State

TITLE = "Deep GNNWR"


class Dock(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(TITLE)
        self.setObjectName("DeepGnnwrDock")
        self.iface, self.project, self.scratch = iface, QgsProject.instance(), Scratch()
        self.runner, self.warmer = Runner(self.project), Runner(self.project, hidden=True)
        self.model_path = ""
        self.description: Description | None = None
        self._build()
        self._connect()
        self._restore()
        self._follow_layer()
        self._warm_up()

    def _build(self) -> None:
        self.data, self.model, self.maps = (
            DataPanel(self.project),
            ModelPanel(),
            MapsPanel(self.project),
        )
        self.results, self.inspector = (
            ResultsPanel(),
            InspectPanel(self.iface.mapCanvas(), self.project, self._model_plan),
        )
        self.banner, self.bar, self.tabs = InstallBanner(), RunBar(), QTabWidget()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideRight)
        titles = (tr("Data"), tr("Model"), tr("Maps"), tr("Results"), tr("Inspect"))
        self.panels = [self.data, self.model, self.maps, self.results, self.inspector]
        for panel, title in zip(self.panels, titles, strict=True):
            self.tabs.addTab(widgets.scrolling(panel), title)
        self.bar.add_action(tr("Load a model…"), "mActionFileOpen.svg", self._ask_to_load)
        self.save_action = self.bar.add_action(
            tr("Save the model…"), "mActionFileSave.svg", self._ask_to_save
        )
        self.bar.add_action(
            tr("Copy as qgis_process commands"),
            "mActionTerminal.svg",
            lambda: self.copy(sharing.as_commands),
        )
        self.bar.add_action(
            tr("Copy as Python"), "mIconPythonFile.svg", lambda: self.copy(sharing.as_python)
        )
        body = QWidget()
        layout = QVBoxLayout(body)
        layout.setContentsMargins(4, 4, 4, 4)
        for widget in (self.banner, self.tabs, self.bar):
            layout.addWidget(widget)
        self.setWidget(body)

    def _connect(self) -> None:
        self.bar.run.clicked.connect(self.run)
        self.bar.cancel.clicked.connect(self.runner.cancel)
        self.banner.install.clicked.connect(self.install)
        self.maps.redraw.clicked.connect(self.redraw)
        self.data.example_wanted.connect(self.try_example)
        self.data.layer.layerChanged.connect(self._follow_layer)
        for panel in (self.data, self.model, self.maps):
            widgets.on_edit(panel, lambda: self.project.setDirty(True))
        self.inspector.failed.connect(self.tell)
        self.tabs.currentChanged.connect(self._tab_changed)
        self.closed.connect(lambda: self.inspector.set_picking(False))
        self.runner.progress.connect(self.bar.progress.setValue)
        self.runner.stage.connect(self.bar.stage.setText)
        self.runner.noted.connect(self.results.note)
        self.runner.loss.connect(self.results.loss.add)
        self.runner.step_done.connect(self._record)
        self.runner.ended.connect(self._ended)
        self._project_slots = [
            (self.project.writeProject, self._store),
            (self.project.readProject, self._restore),
            (self.project.cleared, self._restore),
            (self.project.layersRemoved, self._layers_removed),
        ]
        for signal, slot in self._project_slots:
            signal.connect(slot)

    def shut_down(self) -> None:
        for signal, slot in self._project_slots:
            signal.disconnect(slot)
        for part in (self.runner, self.warmer, self.inspector):
            part.shut_down()
        self.scratch.tidy(self.project, "")

    # State

    def state(self) -> State:
        saved = "" if self.scratch.holds(self.model_path) else self.model_path
        return State(self.data.choice(), self.model.values(), self.maps.choice(), saved)

    def _store(self) -> None:
        self.state().write(self.project)
        self.scratch.spare(self.project)
        if self.scratch.holds(self.model_path):
            self.tell(
                tr(
                    "The settings are saved, but the model and its maps last only until QGIS "
                    "closes. To keep them, use More > Save the model, and export the layers."
                ),
                Qgis.MessageLevel.Info,
            )

    def _restore(self) -> None:
        self.runner.cancel()
        self.inspector.runner.cancel()
        self.use_model("")
        with self._reporting():
            state = State.read(self.project)
            self.data.show_choice(state.data)
            self.model.show_values(state.settings)
            self.maps.show_choice(state.maps)
            self.use_model(state.model)

    def _layers_removed(self, ids: list[str]) -> None:
        if self.runner.busy and any(
            key in repr([step.parameters for step in self.runner.steps]) for key in ids
        ):
            self.runner.cancel()
            self.tell(
                tr("The run was stopped, because one of its layers was removed."),
                Qgis.MessageLevel.Info,
            )

    def use_model(self, path: str, trained_on: str = "") -> None:
        """`trained_on` is the id of the samples' layer, for a model that was just trained."""
        self.description = read_description(path) if path else None
        self.model_path = path
        if not trained_on:
            self.results.start(has_network=False)
        self.results.show_model(self.description)
        self.inspector.reset(has_model=bool(path))
        self.inspector.trained_on = trained_on
        self._enable()

    def _model_plan(self, folder: Path = Path()) -> Plan:
        return Plan(self.state(), self.project, folder, self.model_path, self.description)

    def _enable(self) -> None:
        busy, missing = self.runner.busy, interpreter.is_missing()
        self.banner.setVisible(missing)
        self.banner.install.setEnabled(not busy)
        self.bar.show_busy(busy)
        self.bar.run.setEnabled(not missing)
        self.data.example.setEnabled(not busy)
        self.maps.redraw.setEnabled(bool(self.description) and not busy)
        self.save_action.setEnabled(bool(self.description))

    def _follow_layer(self) -> None:
        self.maps.cells.setEnabled(not maps_features(self.data.layer.currentLayer()))

    def _tab_changed(self, index: int) -> None:
        self.inspector.set_picking(self.panels[index] is self.inspector and bool(self.description))

    # Runs

    def _warm_up(self) -> None:
        """Torch loads while the user chooses."""
        if not (interpreter.is_missing() or interpreter.WORKER.pid or self.warmer.busy):
            self.warmer.start([Step("selfcheck", {})])

    def _start(self, steps: list[Step]) -> None:
        self.runner.start(steps)
        self._enable()

    def run(self) -> None:
        with self._reporting():
            plan = Plan(self.state(), self.project, self.scratch.new())
            training = plan.training()
            training.then = lambda results: self.use_model(results["MODEL"], plan.state.data.layer)
            steps = [training, *self._mapping(plan)]
            self.results.start(Settings(**self.model.values()).has_network)
            self.tabs.setCurrentIndex(self.panels.index(self.results))
            self._start(steps)

    def redraw(self) -> None:
        with self._reporting():
            self._start(self._mapping(self._model_plan(self.scratch.new())))

    def _mapping(self, plan: Plan) -> list[Step]:
        steps = plan.mapping()

        def show(_: Results) -> None:
            target = self.description.target if self.description else ""
            replace_outputs(
                self.project,
                target,
                output_layers(plan, steps, target),
                plan.layer,
                maps_features(plan.layer),
            )

        steps[-1].then = show
        return steps

    def try_example(self) -> None:
        def add(results: Results) -> None:
            layer = QgsVectorLayer(results["OUTPUT"], tr("Example samples"))
            Graded("mean", TARGET)(layer)
            self.project.addMapLayer(layer)
            self.data.show_choice(DataChoice(layer.id(), False, TARGET, ["x1"]))
            canvas = self.iface.mapCanvas()
            canvas.setExtent(
                canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent().buffered(600))
            )
            canvas.refresh()
            self.bar.run.setFocus()

        self._start(
            [
                Step(
                    "exampledata",
                    {"CASE": 3, "SIZE": 300, "OUTPUT": str(self.scratch.new() / "example.gpkg")},
                    then=add,
                )
            ]
        )

    def install(self) -> None:
        self._start([Step("install", {})])

    def _record(self, step: Step, results: Results, log: str) -> None:
        sharing.add_to_history(step, results, log, self.project)

    def _ended(self, succeeded: bool, error: str) -> None:
        if error:
            self.tell(error)
        if not succeeded and self.runner.steps[self.runner.position].name == "train":
            self.results.start(has_network=False)
            self.results.show_model(self.description)
        self.scratch.tidy(self.project, self.model_path)
        self._enable()
        if not error:
            self._warm_up()

    # Files and messages

    def _ask_to_load(self) -> None:
        if path := QFileDialog.getOpenFileName(
            self, tr("Load a model"), self.project.homePath(), MODEL_FILTER
        )[0]:
            with self._reporting():
                self.use_model(path)
                self.tabs.setCurrentIndex(self.panels.index(self.results))

    def _ask_to_save(self) -> None:
        dialog = QFileDialog(self, tr("Save the model"), self.project.homePath(), MODEL_FILTER)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("gnnwr")  # so that it asks before replacing the real file
        if dialog.exec():
            self.save_model(dialog.selectedFiles()[0])
        dialog.deleteLater()

    def save_model(self, path: str) -> None:
        with self._reporting():
            with replacing(path) as scratch:
                shutil.copyfile(self.model_path, scratch)
            self.model_path = path
            self.project.setDirty(True)
            self.tell(
                tr(
                    "Saved. The file holds the training locations and values, so share it only "
                    "as you would share them."
                ),
                Qgis.MessageLevel.Success,
            )

    def copy(self, write: Callable[[list[Step], QgsProject], str]) -> None:
        with self._reporting():
            plan = Plan(self.state(), self.project, Path())
            QApplication.clipboard().setText(
                write([plan.training(), *plan.mapping()], self.project)
            )
            self.tell(
                tr("Copied. The outputs go to the folder that it is run in."),
                Qgis.MessageLevel.Success,
            )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except GnnwrError as error:
            self.tell(str(error))

    def tell(self, text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Warning) -> None:
        seconds = 0 if level == Qgis.MessageLevel.Warning else 8  # a problem stays until it is read
        self.iface.messageBar().pushMessage(TITLE, html.escape(text, quote=False), level, seconds)
