"""The dock: its tabs, its Run button, and what happens between them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from qgis.core import Qgis, QgsProject
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QTabWidget,
    QVBoxLayout,
    QWidget,
)
from qgis.PyQt.QtXml import QDomDocument

from ..core.errors import GnnwrError
from ..core.settings import Settings
from ..core.storage.description import Description
from ..processing.engine import interpreter
from ..processing.text import tr
from . import sharing, widgets
from .data_panel import DataPanel
from .example import example_step
from .follow_ups import REPORT, RESIDUALS
from .inspect_panel import InspectPanel
from .jobs import Jobs
from .map_group import bring_forward
from .maps_panel import MapsPanel
from .menu import Menu
from .messages import TITLE, Messages
from .model_panel import ModelPanel
from .plan import maps_features
from .preview import PreviewLayer
from .questions import Questions
from .results_panel import ResultsPanel
from .run_bar import InstallBanner, ModelChoice, RunBar
from .runner import Results, Runner, Step
from .state import DataChoice, Made, State
from .work import Work


class Dock(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(TITLE)
        self.setObjectName("DeepGnnwrDock")
        self.iface, self.project = iface, QgsProject.instance()
        self.work = Work(self.project)
        self.messages = Messages(iface.messageBar(), self._tidy)
        self.questions = Questions(self, self.work)
        self.jobs = Jobs(self.work, self.state, self._show_work)
        self.runner, self.warmer = Runner(self.project), Runner(self.project, hidden=True)
        self.preview = PreviewLayer(self.project)
        self._build()
        self._connect()
        self._restore()
        self._follow_layer()

    @property
    def description(self) -> Description | None:
        return self.work.description

    def _build(self) -> None:
        self.data, self.maps = DataPanel(self.project), MapsPanel(self.project)
        self.model, self.results = ModelPanel(), ResultsPanel()
        self.inspector = InspectPanel(self.iface.mapCanvas(), self.work, self.jobs.plan)
        self.banner, self.bar, self.tabs = InstallBanner(), RunBar(), QTabWidget()
        self.choice = ModelChoice()
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideRight)
        titles = (tr("Data"), tr("Model"), tr("Maps"), tr("Results"), tr("Inspect"))
        self.panels = [self.data, self.model, self.maps, self.results, self.inspector]
        for panel, title in zip(self.panels, titles, strict=True):
            self.tabs.addTab(widgets.scrolling(panel), title)
        self.menu = Menu(self.bar, self.jobs, self.questions, self.messages)
        body = QWidget()
        layout = QVBoxLayout(body)
        layout.setContentsMargins(4, 4, 4, 4)
        for widget in (self.banner, self.choice, self.tabs, self.bar):
            layout.addWidget(widget)
        self.setWidget(body)

    def _connect(self) -> None:
        self.bar.run.clicked.connect(self.run)
        self.bar.cancel.clicked.connect(self.runner.cancel)
        self.banner.install.clicked.connect(self.install)
        self.maps.redraw.clicked.connect(self.redraw)
        self.maps.folder.fileChanged.connect(self._choose_folder)
        self.choice.box.textActivated.connect(self.show_model)
        self.menu.loaded.connect(self._model_loaded)
        self.menu.removed.connect(self._model_removed)
        self.opened.connect(self._warm_up)
        self.data.outputs_changed.connect(self.maps.leave_out)
        self.data.example_wanted.connect(self.try_example)
        self.data.layer.layerChanged.connect(self._follow_layer)
        for panel in (self.data, self.model, self.maps):
            widgets.on_edit(panel, lambda: self.project.setDirty(True))
        self.maps.places.layerChanged.connect(self._follow_layer)
        self.inspector.failed.connect(self.messages.tell)
        self.inspector.picked.connect(self.select)
        self.results.picked.connect(self.select)
        self.results.asked.connect(self.follow_up)
        self.tabs.currentChanged.connect(self._tab_changed)
        self.closed.connect(lambda: self.inspector.set_picking(False))
        self.runner.progress.connect(self.bar.progress.setValue)
        self.runner.stage.connect(self.bar.stage.setText)
        self.runner.noted.connect(self.results.note)
        self.runner.loss.connect(self.results.loss.add)
        self.runner.previewed.connect(self.preview.show)
        self.runner.step_done.connect(self._record)
        self.runner.ended.connect(self._ended)
        self._project_slots = [
            (self.project.writeProject, self._store),
            (self.project.projectSaved, self._saved),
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
        self.preview.remove()

    # State

    def state(self) -> State:
        choices = self.data.choice(), self.model.values(), self.maps.choice()
        return State(*choices, self.work.made(), self.results.next_steps.choice())

    def _store(self, document: QDomDocument) -> None:
        """QGIS calls this before it writes the layers, so they can still move."""
        self.preview.leave_out_of(document)
        with self.messages.reporting():
            self.work.gather()
        if self.work.outcomes or not self._unread:  # or a newer release's record would be lost
            self.state().write(self.project)

    def _saved(self) -> None:
        self.work.saved()
        self._enable()

    def _choose_folder(self, folder: str) -> None:
        self.work.folders.chosen = folder
        self.project.setDirty(True)
        with self.messages.reporting():
            self.work.gather()
        self.work.tidy()
        self._enable()

    def _restore(self) -> None:
        self.runner.cancel()
        self.inspector.runner.cancel()
        self.work.open(Made())
        with self.messages.reporting():
            self._unread = True
            state, self._unread = State.read(self.project), False
            self.data.show_choice(state.data)
            self.model.show_values(state.settings)
            self.maps.show_choice(state.maps)
            self.results.next_steps.show_choice(state.next_steps)
            self.work.open(state.made)
            self.work.show(state.made.shown)
        self._show_work()

    def _layers_removed(self, ids: list[str]) -> None:
        if self.runner.busy and any(
            key in repr([step.parameters for step in self.runner.steps]) for key in ids
        ):
            self.runner.cancel()
            self.messages.tell(
                tr("The run was stopped, because one of its layers was removed."),
                Qgis.MessageLevel.Info,
            )

    def show_model(self, name: str) -> None:
        with self.messages.reporting():
            self.work.show(name)
        bring_forward(self.project, name)
        self._show_work()

    def _show_work(self) -> None:
        self.choice.show_names(list(self.work.outcomes), self.work.shown)
        self.results.show_work(self.work)
        self.inspector.reset(has_model=bool(self.description))
        self._enable()

    def select(self, ids: list[int]) -> None:
        if (layer := self.work.samples()) is None:
            return
        if self.data.selected_only.isChecked():  # the selection is the next run's input
            self.iface.mapCanvas().flashFeatureIds(layer, ids)
        else:
            layer.selectByIds(ids)

    def _enable(self) -> None:
        busy, missing = self.runner.busy, interpreter.is_missing()
        self.banner.setVisible(missing)
        self.banner.install.setEnabled(not busy)
        self.bar.show_busy(busy)
        self.results.set_busy(busy)
        self.bar.run.setEnabled(not missing)
        self.data.example.setEnabled(not busy)
        self.maps.redraw.setEnabled(bool(self.description) and not busy)
        self.menu.enable()
        for widget in (self.choice, self.maps.folder, self.maps.default_folder):
            widget.setEnabled(not busy)
        self.maps.show_folder(self.work.folders.chosen, self.work.folders.beside_project)

    def _follow_layer(self) -> None:
        chosen = self.maps.places.currentLayer() is not None
        self.maps.cells.setEnabled(not (chosen or maps_features(self.data.layer.currentLayer())))

    def _tab_changed(self, index: int) -> None:
        self.inspector.set_picking(self.panels[index] is self.inspector and bool(self.description))
        if self.panels[index] is self.maps:
            with suppress(GnnwrError):  # Run will say what is wrong with the settings
                self.maps.offer(self.jobs.has_numbers())

    # Runs

    def _warm_up(self) -> None:
        """Torch loads while the user chooses."""
        if not (interpreter.is_missing() or interpreter.WORKER.pid or self.warmer.busy):
            self.warmer.start([Step("selfcheck", {})])

    def _start(self, steps: list[Step]) -> None:
        self.runner.start(steps)
        self._enable()

    def run(self) -> None:
        with self.messages.reporting():
            steps = self.jobs.run()
            self.results.start(Settings(**self.model.values()).has_network)
            self.tabs.setCurrentIndex(self.panels.index(self.results))
            self._start(steps)

    def redraw(self) -> None:
        with self.messages.reporting():
            self._start(self.jobs.redraw())

    def follow_up(self, job: str) -> None:
        with self.messages.reporting():
            if job == RESIDUALS:
                self.jobs.map_residuals()
            elif job != REPORT:
                self._start([self.jobs.follow_up(job)])
            elif path := self.questions.ask_where_to_report():
                self.write_report(path, self.questions.open_page)

    def write_report(self, path: str, then: Callable[[str], object]) -> None:
        self._start([self.jobs.follow_up(REPORT, {"REPORT": path}, lambda: then(path))])

    def try_example(self) -> None:
        def choose(chosen: DataChoice) -> None:
            self.data.show_choice(chosen)
            self.bar.run.setFocus()

        with self.messages.reporting():
            folder, canvas = self.work.folders.new("example"), self.iface.mapCanvas()
            self._start([example_step(folder, self.project, canvas, choose)])

    def install(self) -> None:
        self._start([Step("install", {})])

    def _record(self, step: Step, results: Results, log: str) -> None:
        if step.name != "predictraster":  # its layers only come with the next step's
            self.preview.remove()
        sharing.add_to_history(step, results, log, self.project)

    def _ended(self, succeeded: bool, error: str) -> None:
        self.preview.remove()
        if error:
            self.messages.tell(error)
        if not succeeded:
            self._show_work()
        self._tidy()
        self._enable()
        if not error:
            self._warm_up()

    def _tidy(self) -> None:
        if not self.runner.busy:
            self.work.folders.finish(self.work.folders.writing)
            self.work.tidy()

    def _model_loaded(self) -> None:
        self.show_model(self.work.shown)
        self.tabs.setCurrentIndex(self.panels.index(self.results))

    def _model_removed(self) -> None:
        self.show_model(self.work.shown)
        self._tidy()
