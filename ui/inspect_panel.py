"""The Inspect tab: why the model predicts what it does at one place."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qgis.core import QgsApplication, QgsPointXY, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from ..core.errors import GnnwrError
from ..core.labels import probability_name
from ..core.naming import quantile_name, whole_names
from ..core.readable import readable
from ..processing.text import tr
from ..processing.writing import attention_styles
from . import widgets
from .links_view import LinksView
from .map_tool import InspectTool
from .place import Place, clickable
from .plan import Plan
from .plots import DistributionPlot, ShareBars
from .runner import Results, Runner, Step
from .what_if import WhatIf
from .work import Work

PERCENTS = range(1, 100)
MOST_CLASSES = 6  # shown for one place


class InspectPanel(QWidget):
    failed = pyqtSignal(str)
    picked = pyqtSignal(list)  # the ids of samples

    def __init__(self, canvas: QgsMapCanvas, work: Work, plan: Callable[[], Plan]) -> None:
        super().__init__()
        self.canvas, self.work, self.project, self.plan = canvas, work, work.project, plan
        self.tool, self.runner = InspectTool(canvas), Runner(self.project, hidden=True)
        self.links: QgsVectorLayer | None = None
        self.place: Place | None = None
        self.waiting: Callable[[], None] | None = None  # cancelling would end the warm worker
        self.unchanged: float | None = None  # the mean with the place's own values
        self.pick = QPushButton(
            QgsApplication.getThemeIcon("mActionIdentify.svg"), tr("&Pick on the map")
        )
        self.pick.setCheckable(True)
        self.centre = widgets.button(tr("Map centre"), lambda: self.inspect(canvas.center()))
        self.summary, self.plot = widgets.label(), DistributionPlot()
        self.listing, self.classes = LinksView(), ShareBars(tr("Probabilities of the classes"))
        self.samples, self.inputs = self.listing.table, WhatIf()
        self.keep = widgets.button(tr("Keep as a layer"), self._keep)
        self.parts = (self.plot, self.classes, self.inputs, self.listing, self.keep)

        layout, buttons = QVBoxLayout(self), QHBoxLayout()
        buttons.addWidget(self.pick, 1)
        buttons.addWidget(self.centre)
        layout.addLayout(buttons)
        for widget in (self.summary, *self.parts):
            layout.addWidget(widget, int(widget is self.listing) * 100)
        layout.addStretch(1)

        self.pick.clicked.connect(self.set_picking)
        self.tool.deactivated.connect(lambda: self.pick.setChecked(False))
        self.tool.canvasClicked.connect(self.inspect)
        self.samples.itemSelectionChanged.connect(
            lambda: self.picked.emit(self.listing.selected_ids())
        )
        self.listing.changed.connect(self.ask)
        self.inputs.edited.connect(self.ask)
        self.runner.ended.connect(self._ended)
        self.reset(has_model=False)

    def reset(self, has_model: bool) -> None:
        self.links = self.waiting = self.place = None
        self.runner.drop_the_rest()
        self.tool.clear()
        self.summary.setText(
            tr("Click a place or a feature to see why the model predicts what it does there.")
            if has_model
            else tr("Press Run, or load a model, first.")
        )
        for widget in self.parts:
            widget.hide()
        for widget in (self.pick, self.centre):
            widget.setEnabled(has_model)
        if not has_model:
            self.set_picking(False)

    def set_picking(self, on: bool) -> None:
        self.pick.setChecked(on)
        if on:
            self.canvas.setMapTool(self.tool)
        else:
            self.canvas.unsetMapTool(self.tool)
            self.tool.clear()

    def _must_wait(self, action: Callable[[], None]) -> bool:
        if self.runner.busy:
            self.waiting = action
            self.runner.drop_the_rest()
        return self.runner.busy

    def inspect(self, point: QgsPointXY) -> None:
        point = QgsPointXY(point)
        if self._must_wait(lambda: self.inspect(point)):
            return
        try:
            plan = self.plan()
            place = self.tool.place_at(point, clickable(plan, self.canvas.currentLayer()))
            self.inputs.show_values(place.values(plan, self.work.opened().description))
        except GnnwrError as error:
            self.failed.emit(str(error))
            return
        self.place, self.unchanged = place, None
        self.ask()

    def ask(self) -> None:
        """The prediction comes first, so that it follows a changed value at once."""
        place, description, changes = self.place, self.work.description, self.inputs.changes
        if not (place and description) or (self.waiting is None and self._must_wait(self.ask)):
            return
        if self.runner.busy:  # a click is already waiting
            return
        try:
            plan = self.plan()
            parameters = plan.model_parameters(place.layer, place.is_bare, changes)
            self.unknown = plan.unknown(place.layer, place.is_bare, changes)
        except GnnwrError as error:
            self.failed.emit(str(error))
            return
        parameters |= {"INPUT": place.layer, "OUTPUT": "memory:"}
        checked = parameters | {"CHECK_UNITS": False}  # once is enough, and a typed value is meant
        first = (checked if changes else parameters) | {"QUANTILES": ",".join(map(str, PERCENTS))}
        copied = self.listing.copied_fields(self.work)
        steps = [
            Step("predict", first, then=partial(self._show_distribution, place)),
            Step("attention", checked | copied, then=self._show_links),
        ]
        if description.covariates and "MEAN" in description.kind.outputs:
            steps.append(Step("contributions", checked, then=partial(self._show_parts, place)))
        self.runner.start(steps)

    def _values(self, place: Place, results: Results, columns: list[str]) -> list[float]:
        feature = next(self.runner.context.takeResultLayer(results["OUTPUT"]).getFeatures())
        return [
            feature[name] for name in whole_names(columns, place.layer.fields().names()).values()
        ]

    def _show_distribution(self, place: Place, results: Results) -> None:
        labels, where = self.work.opened().description.labels, place.title
        wanted = [*map(probability_name, labels)] or ["pred_mean", *map(quantile_name, PERCENTS)]
        values = self._values(place, results, wanted)
        predicted = isinstance(values[0], float)
        self.plot.setVisible(predicted and not labels)
        self.classes.setVisible(predicted and bool(labels))
        if not predicted:
            self.summary.setText(
                tr("This feature lacks its time or exposure, so it cannot be predicted.")
            )
            return
        if labels:
            ranked = sorted(zip(labels, values, strict=True), key=lambda each: -each[1])
            lines = [tr("{}: most likely {}").format(where, ranked[0][0])]
            self.classes.show_shares(dict(ranked[:MOST_CLASSES]))
        else:
            mean, *quantiles = values
            lines = [f"{where}: {readable(mean)}"]
            if not self.inputs.changes:
                self.unchanged = mean
            elif self.unchanged is not None:
                lines[0] += tr(", from {} with its own values").format(readable(self.unchanged))
            ends = map(readable, (quantiles[4], quantiles[94]))
            lines.append(tr("90% likely between {} and {}").format(*ends))
            self.plot.show_distribution(quantiles, mean)
        if place.source is not None and place.source is not self.work.samples():
            lines.append(tr("In the layer '{}'").format(place.source.name()))
        if self.unknown:
            lines.append(tr("Unknown here: {}").format(", ".join(self.unknown)))
        self.summary.setText("\n".join(lines))

    def _show_parts(self, place: Place, results: Results) -> None:
        feature = next(self.runner.context.takeResultLayer(results["OUTPUT"]).getFeatures())
        own, fixed = place.layer.fields().names(), ["c_base", "c_location"]
        names = self.work.opened().description.covariates
        columns = whole_names([f"c_{name}" for name in names], fixed).values()
        inputs = dict(
            zip(whole_names([*fixed, *columns], own).values(), fixed + names, strict=True)
        )
        added = [name for name in feature.fields().names()[len(own) :] if name.startswith("c_")]
        # A spectrum's bands have one part between them, under a name of its own.
        parts = [(inputs.get(field, field[2:]), feature[field]) for field in added]
        if isinstance(parts[0][1], float):
            self.inputs.show_parts(parts)

    def _show_links(self, results: Results) -> None:
        self.links = self.runner.context.takeResultLayer(results["OUTPUT"])
        self.listing.show_links(self.links)
        self.tool.draw(self.links, self.listing.field)
        self.keep.show()
        self.keep.setEnabled(True)

    def _ended(self, succeeded: bool, error: str) -> None:
        action, self.waiting = self.waiting, None
        if error:
            self.failed.emit(error)
            if "SAMPLES" in self.runner.steps[self.runner.position].parameters:
                self.listing.fields.deselectAllOptions()  # the layer has changed since training
        if action:
            action()

    def _keep(self) -> None:
        if self.links is None or not self.work.description:
            return
        title = tr("{}: attention at one place").format(self.work.description.target)
        try:
            layer = self.work.written(self.links, title)
        except GnnwrError as error:
            self.failed.emit(str(error))
            return
        attention_styles.links(layer, self.listing.field, only_strongest=False)
        self.project.layerTreeRoot().insertLayer(0, self.project.addMapLayer(layer, False))
        self.keep.setEnabled(False)
        self.tool.clear()

    def shut_down(self) -> None:
        self.runner.shut_down()
        self.reset(has_model=False)
        self.tool.deleteLater()
