"""The Maps tab."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsMapLayer, QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ..processing.text import tr
from . import widgets
from .state import MapChoice


class MapsPanel(QWidget):
    def __init__(self, project: QgsProject) -> None:
        super().__init__()
        self.project = project
        self.extra = {
            "SD": QCheckBox(tr("Standard deviation")),
            "FADE": QCheckBox(tr("Fade the mean where uncertain")),
            "APPLICABILITY": QCheckBox(tr("Where the model extrapolates")),
            "QUANTILE_BANDS": QCheckBox(tr("Quantiles (%)")),
            "EXCEEDANCE": QCheckBox(tr("Probability above")),
        }
        self.quantiles, self.constants, self.when = QLineEdit(), QLineEdit(), QLineEdit()
        self.threshold, self.cell_size = widgets.Number(widgets.LOWEST), widgets.Number(0)
        self.cell_size.setClearValue(0, tr("Automatic"))
        self.cell_size.setAccessibleName(tr("Cell size"))
        self.cell_unit = QComboBox()
        self.cell_unit.addItems([tr("metres"), tr("CRS units")])
        self.cell_unit.setAccessibleName(tr("Unit of the cell size"))
        self.cell_unit.setToolTip(
            tr("CRS units, such as degrees, are the covariate rasters' or else the layer's.")
        )
        self.fill_gaps = QCheckBox(tr("Fill gaps in the rasters"))
        self.fill_gaps.setToolTip(
            tr("Also predicts where a raster has no data, with a wider variance.")
        )
        self.mask = widgets.layer_box(Qgis.LayerFilter.PolygonLayer, optional=True)
        self.places = widgets.layer_box(Qgis.LayerFilter.HasGeometry, True, tr("The samples' area"))
        self.places.setToolTip(tr("Another layer with the same fields, such as unsold houses."))
        self.constants.setPlaceholderText(tr("rooms=3; soil=clay"))
        self.when.setPlaceholderText(tr("The latest in the layer"))
        self.check_units = QCheckBox(tr("Check the covariates' units"))
        self.check_units.setToolTip(
            tr("Refuses a covariate that seems to be in other units than in training.")
        )
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.folder.setDialogTitle(tr("Choose the results folder"))
        self.folder.lineEdit().setReadOnly(True)  # or each letter typed would move the results
        self.default_folder = widgets.button(tr("Reset"), lambda: self.folder.setFilePath(""))
        self.redraw = QPushButton(tr("Redraw, without training"))

        layout, extras = QVBoxLayout(self), QGroupBox(tr("Also map"))
        self.cells = QGroupBox(tr("Cells"))
        top = widgets.form()
        top.addRow(tr("&Predict at"), self.places)
        folder = QHBoxLayout()
        folder.addWidget(self.folder, 1)
        folder.addWidget(self.default_folder)
        top.addRow(tr("Results folder"), folder)
        layout.addLayout(top)
        rows, beside = (
            widgets.form(extras),
            {"QUANTILE_BANDS": self.quantiles, "EXCEEDANCE": self.threshold},
        )
        for name, check in self.extra.items():
            if editor := beside.get(name):
                editor.setAccessibleName(check.text())
                editor.setEnabled(False)
                check.toggled.connect(editor.setEnabled)
            rows.addRow(check, *([editor] if editor else []))
        rows = widgets.form(self.cells)
        size = QHBoxLayout()
        size.addWidget(QLabel(tr("Cell size")))
        size.addWidget(self.cell_size, 1)
        size.addWidget(self.cell_unit)
        rows.addRow(size)
        rows.addRow(tr("Only inside"), self.mask)
        rows.addRow(self.fill_gaps)
        rows.addRow(tr("Date or time"), self.when)
        rows.addRow(tr("Constants"), self.constants)
        rows.addRow(
            widgets.hint(
                tr(
                    "A field has no value between the samples. Give it a constant, or it counts "
                    "as unknown and the variance widens."
                )
            )
        )
        for widget in (extras, self.cells, self.check_units, self.redraw):
            layout.addWidget(widget)
        layout.addStretch()
        self.show_choice(MapChoice())

    def leave_out(self, outputs: list[QgsMapLayer]) -> None:
        """A run would remove them while it still needs them."""
        for box in (self.mask, self.places):
            box.setExceptedLayerList(outputs)

    def offer(self, has_numbers: bool) -> None:
        """Classes have no spread."""
        for name in ("SD", "QUANTILE_BANDS", "EXCEEDANCE"):
            self.extra[name].setEnabled(has_numbers)

    def show_folder(self, chosen: str, beside_project: Path | None) -> None:
        self.folder.blockSignals(True)
        self.folder.setFilePath(chosen)
        self.folder.blockSignals(False)
        self.folder.lineEdit().setPlaceholderText(
            beside_project.name if beside_project else tr("Beside the project")
        )
        self.default_folder.setVisible(bool(chosen))

    def choice(self) -> MapChoice:
        return MapChoice(
            [name for name, check in self.extra.items() if check.isChecked()],
            self.quantiles.text(),
            self.threshold.value(),
            self.cell_size.value(),
            widgets.layer_id(self.mask),
            self.constants.text(),
            self.when.text(),
            self.cell_unit.currentIndex() == 0,
            self.fill_gaps.isChecked(),
            widgets.layer_id(self.places),
            self.check_units.isChecked(),
        )

    def show_choice(self, chosen: MapChoice) -> None:
        for name, check in self.extra.items():
            check.setChecked(name in chosen.extra)
        self.quantiles.setText(chosen.quantiles)
        self.threshold.setValue(chosen.threshold)
        self.cell_size.setValue(chosen.cell_size)
        self.mask.setLayer(self.project.mapLayer(chosen.mask))
        self.constants.setText(chosen.constants)
        self.when.setText(chosen.when)
        self.cell_unit.setCurrentIndex(0 if chosen.cell_in_metres else 1)
        self.fill_gaps.setChecked(chosen.fill_gaps)
        self.check_units.setChecked(chosen.check_units)
        self.places.setLayer(self.project.mapLayer(chosen.places))
