"""The samples behind one prediction, as a table, with the choice of what to draw."""

from __future__ import annotations

from qgis.core import QgsVariantUtils, QgsVectorLayer
from qgis.gui import QgsFieldComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QHeaderView,
    QVBoxLayout,
    QWidget,
)

from ..core.readable import readable
from ..processing.algorithms.attention import FIELDS
from ..processing.text import tr
from ..processing.writing.attention_styles import REASONS
from . import widgets


class LinksView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.drawn, self.naming = widgets.narrow(QComboBox()), widgets.narrow(QgsFieldComboBox())
        self.drawn.addItem(tr("Share in the prediction"), "weight")
        self.drawn.addItem(tr("The model's attention"), "attention")
        self.drawn.setToolTip(
            tr("Attention is the network's softmax, or GWR's kernel: one step of the prediction.")
        )
        self.naming.setAllowEmptyFieldName(True)
        self.naming.setToolTip(tr("A field of the training layer, such as an address."))
        self.table = widgets.table(
            [tr("Sample"), tr("Value"), tr("Weight"), tr("Influence"), tr("Metres"), tr("Why")],
            tr("Samples"),
        )
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setToolTip(
            tr(
                "Influence is how far the mean moves when the sample's value rises by 1. Select "
                "rows to select those samples on the map."
            )
        )
        layout, choices = QVBoxLayout(self), widgets.form()
        layout.setContentsMargins(0, 0, 0, 0)
        choices.addRow(tr("Weigh by"), self.drawn)
        choices.addRow(tr("Name by"), self.naming)
        layout.addLayout(choices)
        layout.addWidget(self.table)

    @property
    def field(self) -> str:
        return self.drawn.currentData()

    def copied_fields(self, samples: QgsVectorLayer | None) -> dict[str, object]:
        """The parameters of `attention` that name the samples as chosen."""
        if self.naming.layer() is not samples:
            self.naming.setLayer(samples)
        name = self.naming.currentField()
        return {"SAMPLES": samples, "SAMPLE_FIELDS": [name]} if name else {}

    def selected_ids(self) -> list[int]:
        rows = self.table.selectionModel().selectedRows()
        return [row.data(Qt.ItemDataRole.UserRole) for row in rows]

    def show_links(self, links: QgsVectorLayer) -> None:
        features = list(links.getFeatures())
        attends = all(isinstance(each["attention"], float) for each in features)
        self.drawn.setEnabled(attends)
        if not attends:
            self.drawn.setCurrentIndex(0)
        features.sort(key=lambda feature: -feature[self.field])
        rows = []
        for each in features:
            name = [*each.attributes()[len(FIELDS) :], each["sample_id"]][0]
            rows.append(
                [
                    str(each["sample_id"] if QgsVariantUtils.isNull(name) else name),
                    value if isinstance(value := each["value"], str) else readable(value),
                    f"{each[self.field]:.1%}",
                    f"{each['influence']:+.3f}",
                    readable(each["distance"]),
                    tr(REASONS[each["reason"]][0]),
                ]
            )
        self.table.blockSignals(True)
        self.table.clearSelection()
        widgets.fill(self.table, rows)
        for row, each in enumerate(features):
            self.table.item(row, 0).setData(Qt.ItemDataRole.UserRole, each["sample_id"])
        self.table.blockSignals(False)
        self.show()
