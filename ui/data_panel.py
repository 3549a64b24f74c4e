"""The Data tab."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsFieldModel,
    QgsFieldProxyModel,
    QgsIconUtils,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsCheckableComboBox, QgsFieldComboBox
from qgis.PyQt.QtCore import QMetaType, Qt, pyqtSignal
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QCheckBox, QHeaderView, QTableWidgetItem, QVBoxLayout, QWidget

from ..processing.reading.training import EXTRAS
from ..processing.text import tr
from . import widgets
from .map_group import is_output
from .state import DataChoice
from .vector_choice import offers

# A row's key, and the list of `DataChoice` that holds it when it is ticked.
_KEY, _LIST = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1
_ON, _OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class DataPanel(QWidget):
    example_wanted = pyqtSignal()
    outputs_changed = pyqtSignal(list)

    def __init__(self, project: QgsProject) -> None:
        super().__init__()
        self.project = project
        self.layer = widgets.layer_box(Qgis.LayerFilter.HasGeometry)
        self.selected_only = QCheckBox(tr("Selected features only"))
        self.target = widgets.narrow(QgsFieldComboBox())
        self.target.setAllowEmptyFieldName(True)
        self.target.setFilters(
            QgsFieldProxyModel.Filter.Numeric
            | QgsFieldProxyModel.Filter.String
            | QgsFieldProxyModel.Filter.Boolean
        )
        self.more_targets = widgets.narrow(QgsCheckableComboBox())
        self.more_targets.setDefaultText(tr("No other target"))
        self.more_targets.setToolTip(tr("Each gets a model and maps of its own, in the same run."))
        self.covariates = widgets.table([tr("Covariate"), tr("Class codes")], tr("Covariates"))
        self.covariates.horizontalHeader().setSectionResizeMode(
            1, QHeaderView.ResizeMode.ResizeToContents
        )
        self.covariates.setMinimumHeight(120)
        self.example = widgets.button(tr("Try an example"), self.example_wanted.emit)
        self.example.setToolTip(tr("Adds a small synthetic layer, and fills in this tab."))

        layout, top = QVBoxLayout(self), widgets.form()
        top.addRow(tr("&Layer"), self.layer)
        top.addRow("", self.selected_only)
        top.addRow(tr("&Target"), self.target)
        top.addRow(tr("&And"), self.more_targets)
        layout.addLayout(top)
        layout.addWidget(
            widgets.hint(
                tr(
                    "Tick any fields and layers that help to explain the target. Location is "
                    "always used."
                )
            )
        )
        layout.addWidget(self.covariates, 1)
        more = widgets.folded(tr("Time, counts and routes"), layout)
        self.extras = {role: widgets.narrow(QgsFieldComboBox()) for role in EXTRAS}
        for role, box in self.extras.items():
            box.setAllowEmptyFieldName(True)
            box.setToolTip(tr(EXTRAS[role][1]))
            more.addRow(tr(EXTRAS[role][0]), box)
        self.lines = widgets.layer_box(Qgis.LayerFilter.LineLayer, optional=True)
        self.lines.setToolTip(tr("Rivers or roads to measure distance along."))
        more.addRow(tr("Distance along"), self.lines)
        layout.addWidget(self.example)

        self.layer.layerChanged.connect(self._follow_layer)
        self.target.fieldChanged.connect(self.refresh)
        self.more_targets.checkedItemsChanged.connect(lambda: self._list_covariates(self.choice()))
        self.target.model().modelReset.connect(self.refresh)
        self.target.model().rowsInserted.connect(self.refresh)
        project.layersAdded.connect(self.refresh)
        project.layersRemoved.connect(self.refresh)
        project.layerTreeRoot().nameChanged.connect(self.refresh)
        self._excepted: list[str] = []
        self._followed: str | None = None
        self._follow_layer()

    def _follow_layer(self) -> None:
        if widgets.layer_id(self.layer) == self._followed:
            return
        self._followed = widgets.layer_id(self.layer)
        self._list_targets([])
        for box in (self.target, *self.extras.values()):
            box.setLayer(self.layer.currentLayer())
            box.setField("")
        self.refresh()

    def _list_targets(self, ticked: list[str]) -> None:
        role, box = QgsFieldModel.CustomRole.FieldName, self.more_targets
        names = [self.target.itemData(row, role) for row in range(self.target.count())]
        others = [name for name in names if name and name != self.target.currentField()]
        widgets.offer(box, others, ticked)

    def refresh(self) -> None:
        self._list_targets(self.more_targets.checkedItems())
        self._list_covariates(self.choice())

    def _list_covariates(self, chosen: DataChoice) -> None:
        layers: list[QgsMapLayer] = list(self.project.mapLayers().values())
        outputs = [layer for layer in layers if is_output(layer)]
        # The box's own list cannot be read back: it may point to deleted layers.
        if (ids := [layer.id() for layer in outputs]) != self._excepted:
            self._excepted = ids
            self.layer.setExceptedLayerList(outputs)
            self.outputs_changed.emit(outputs)
        self.covariates.setRowCount(0)
        icon = QgsApplication.getThemeIcon("mIconRaster.svg")
        for raster in sorted(layers, key=lambda layer: layer.name().lower()):
            if isinstance(raster, QgsRasterLayer) and raster.width() and raster not in outputs:
                self._add(raster.id(), raster.name(), icon, chosen, "rasters", numeric=True)
        if (layer := self.layer.currentLayer()) is None:
            return
        fields = layer.fields()
        for index, field in enumerate(fields):
            if (
                field.name() not in (self.target.currentField(), *self.more_targets.checkedItems())
                and index not in layer.primaryKeyAttributes()
            ):
                numeric = field.isNumeric() or field.type() == QMetaType.Type.QString
                self._add(
                    field.name(),
                    field.name(),
                    fields.iconForField(index),
                    chosen,
                    "fields",
                    numeric,
                )
        for offer in offers(self.project, layer):
            icon = QgsIconUtils.iconForLayer(offer.layer)
            self._add(offer.key, offer.label, icon, chosen, "vectors", bool(offer.field))

    def _add(
        self, key: str, name: str, icon: QIcon, chosen: DataChoice, among: str, numeric: bool
    ) -> None:
        used, coded, row = (
            QTableWidgetItem(icon, name),
            QTableWidgetItem(),
            self.covariates.rowCount(),
        )
        used.setData(_KEY, key)
        used.setData(_LIST, among)
        used.setCheckState(_ON if key in getattr(chosen, among) else _OFF)
        if numeric:
            coded.setCheckState(_ON if key in chosen.classes else _OFF)
            coded.setToolTip(
                tr("Tick if the numbers stand for classes, such as soil types. Words always do.")
            )
        self.covariates.insertRow(row)
        self.covariates.setItem(row, 0, used)
        self.covariates.setItem(row, 1, coded)

    def choice(self) -> DataChoice:
        chosen = DataChoice(
            widgets.layer_id(self.layer), self.selected_only.isChecked(), self.target.currentField()
        )
        for row in range(self.covariates.rowCount()):
            used, coded = self.covariates.item(row, 0), self.covariates.item(row, 1)
            if used.checkState() == _ON:
                getattr(chosen, used.data(_LIST)).append(used.data(_KEY))
            if coded.checkState() == _ON:
                chosen.classes.append(used.data(_KEY))
        chosen.extras = {
            role: box.currentField() for role, box in self.extras.items() if box.currentField()
        }
        chosen.lines = widgets.layer_id(self.lines)
        chosen.more_targets = self.more_targets.checkedItems()
        return chosen

    def show_choice(self, chosen: DataChoice) -> None:
        if (layer := self.project.mapLayer(chosen.layer)) is not None:
            self.layer.setLayer(layer)
        self.selected_only.setChecked(chosen.selected_only)
        self.target.setField(chosen.target)
        self._list_targets(chosen.more_targets)
        for role, box in self.extras.items():
            box.setField(chosen.extras.get(role, ""))
        self.lines.setLayer(self.project.mapLayer(chosen.lines))
        self._list_covariates(chosen)
