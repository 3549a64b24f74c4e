"""The Inspect tab: why the model predicts what it does at one place."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsApplication, QgsPointXY, QgsProject, QgsVectorLayer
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
from .plan import Plan
from .plots import DistributionPlot, ShareBars
from .runner import Results, Runner, Step

PERCENTS = range(1, 100)
MOST_CLASSES = 6  # shown for one place


class InspectPanel(QWidget):
    failed = pyqtSignal(str)

    def __init__(self, canvas: QgsMapCanvas, project: QgsProject, plan: Callable[[], Plan]) -> None:
        super().__init__()
        self.canvas, self.project, self.plan = canvas, project, plan
        self.tool, self.runner = InspectTool(canvas), Runner(project, hidden=True)
        self.links: QgsVectorLayer | None = None
        self.waiting: QgsPointXY | None = None
        self.trained_on = ""  # the samples' layer id, where it is known
        self.pick = QPushButton(
            QgsApplication.getThemeIcon("mActionIdentify.svg"), tr("&Pick on the map")
        )
        self.pick.setCheckable(True)
        self.centre = widgets.button(tr("Map centre"), lambda: self.inspect(canvas.center()))
        self.summary, self.plot = widgets.label(), DistributionPlot()
        self.listing, self.classes = LinksView(), ShareBars(tr("Probabilities of the classes"))
        self.samples = self.listing.table
        self.point: QgsPointXY | None = None
        self.keep = widgets.button(tr("Keep as a layer"), self._keep)

        layout, buttons = QVBoxLayout(self), QHBoxLayout()
        buttons.addWidget(self.pick, 1)
        buttons.addWidget(self.centre)
        layout.addLayout(buttons)
        for widget in (self.summary, self.plot, self.classes, self.listing, self.keep):
            layout.addWidget(widget, int(widget is self.listing) * 100)
        layout.addStretch(1)

        self.pick.clicked.connect(self.set_picking)
        self.tool.deactivated.connect(lambda: self.pick.setChecked(False))
        self.tool.canvasClicked.connect(self.inspect)
        self.samples.itemSelectionChanged.connect(self._select)
        for choice in (self.listing.drawn, self.listing.naming):
            choice.activated.connect(lambda _: self.point is None or self.inspect(self.point))
        self.runner.ended.connect(self._ended)
        self.reset(has_model=False)

    def reset(self, has_model: bool) -> None:
        self.links = self.waiting = self.point = None
        self.tool.clear()
        self.summary.setText(
            tr("Click a place or a feature to see why the model predicts what it does there.")
            if has_model
            else tr("Press Run, or load a model, first.")
        )
        for widget in (self.plot, self.classes, self.listing, self.keep):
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

    def inspect(self, point: QgsPointXY) -> None:
        if self.runner.busy:
            self.waiting = QgsPointXY(point)  # cancelling would end the warm worker
            return
        try:
            self.asked = plan = self.plan()
            self.place, self.feature_id = self.tool.place_at(point, plan.layer)
            parameters = plan.model_parameters(self.place, constants=self.feature_id is None)
            self.unknown = plan.unknown(self.place, constants=self.feature_id is None)
        except GnnwrError as error:
            self.failed.emit(str(error))
            return
        self.point, copied = QgsPointXY(point), self.listing.copied_fields(self._training_layer())
        parameters |= {"INPUT": self.place, "OUTPUT": "memory:"}
        quantiles = {"QUANTILES": ",".join(map(str, PERCENTS))}
        self.runner.start(
            [
                Step("predict", parameters | quantiles, then=self._show_distribution),
                Step("attention", parameters | copied, then=self._show_links),
            ]
        )

    def _show_distribution(self, results: Results) -> None:
        feature = next(self.runner.context.takeResultLayer(results["OUTPUT"]).getFeatures())
        labels = self.asked.description.labels if self.asked.description else []
        wanted = [*map(probability_name, labels)] or ["pred_mean", *map(quantile_name, PERCENTS)]
        values = [
            feature[name] for name in whole_names(wanted, self.place.fields().names()).values()
        ]
        predicted = isinstance(values[0], float)
        self.plot.setVisible(predicted and not labels)
        self.classes.setVisible(predicted and bool(labels))
        if not predicted:
            self.summary.setText(
                tr("This feature lacks its time or exposure, so it cannot be predicted.")
            )
            return
        where = tr("Here") if self.feature_id is None else tr("Feature {}").format(self.feature_id)
        if labels:
            ranked = sorted(zip(labels, values, strict=True), key=lambda each: -each[1])
            lines = [tr("{}: most likely {}").format(where, ranked[0][0])]
            self.classes.show_shares(dict(ranked[:MOST_CLASSES]))
        else:
            mean, *quantiles = values
            numbers = map(readable, (mean, quantiles[4], quantiles[94]))
            lines = [tr("{}: {}\n90% likely between {} and {}").format(where, *numbers)]
            self.plot.show_distribution(quantiles, mean)
        if self.unknown:
            lines.append(tr("Unknown here: {}").format(", ".join(self.unknown)))
        self.summary.setText("\n".join(lines))

    def _show_links(self, results: Results) -> None:
        self.links = self.runner.context.takeResultLayer(results["OUTPUT"])
        self.listing.show_links(self.links)
        self.tool.draw(self.links, self.listing.field)
        self.keep.show()
        self.keep.setEnabled(True)

    def _ended(self, succeeded: bool, error: str) -> None:
        if error:
            self.failed.emit(error)
        point, self.waiting = self.waiting, None
        if point is not None:
            self.inspect(point)

    def _training_layer(self) -> QgsVectorLayer | None:
        """Feature ids only mean something in the layer that the model was trained on."""
        description, chosen = self.asked.description, self.plan().state.data.layer
        named = self.project.mapLayersByName(description.origin.layer) if description else []
        named.sort(key=lambda layer: layer.id() != chosen)
        layers = (self.project.mapLayer(self.trained_on), *named)
        return next((each for each in layers if isinstance(each, QgsVectorLayer)), None)

    def _select(self) -> None:
        if (layer := self._training_layer()) is None:
            return
        if self.plan().state.data.selected_only:  # the selection is the next run's input
            self.canvas.flashFeatureIds(layer, self.listing.selected_ids())
        else:
            layer.selectByIds(self.listing.selected_ids())

    def _keep(self) -> None:
        if self.links is not None and self.asked.description:
            self.links.setName(
                tr("{}: attention at one place").format(self.asked.description.target)
            )
            attention_styles.links(self.links, self.listing.field, only_strongest=False)
            self.project.layerTreeRoot().insertLayer(0, self.project.addMapLayer(self.links, False))
            self.links = None
            self.keep.setEnabled(False)
            self.tool.clear()

    def shut_down(self) -> None:
        self.runner.shut_down()
        self.reset(has_model=False)
        self.tool.deleteLater()
