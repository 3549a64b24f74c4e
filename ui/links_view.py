"""The samples behind one prediction, as a table, with the choice of what to draw."""

from __future__ import annotations

from qgis.core import QgsVectorLayer
from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QAbstractItemView, QComboBox, QHeaderView, QVBoxLayout, QWidget

from ..core.readable import readable
from ..processing.algorithms.attention import FIELDS
from ..processing.text import tr
from ..processing.writing.attention_styles import REASONS
from . import widgets
from .place import as_text
from .work import Work

FIRST_FIELDS = 2  # the most important ones are shown unasked; more would not fit the dock
LEAST_ROWS = 6


class LinksView(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.drawn, self.fields = map(widgets.narrow, (QComboBox(), QgsCheckableComboBox()))
        self.drawn.addItem(tr("Share in the prediction"), "weight")
        self.drawn.addItem(tr("The model's attention"), "attention")
        self.drawn.setToolTip(
            tr("Attention is the network's softmax, or GWR's kernel: one step of the prediction.")
        )
        self.fields.setDefaultText(tr("None"))
        self.fields.setToolTip(tr("Fields of the training layer, such as an address."))
        self._offered: tuple[object, ...] = ()
        self.table = widgets.table([], tr("Samples"))
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.setMinimumHeight(
            (LEAST_ROWS + 2) * self.table.verticalHeader().defaultSectionSize()
        )
        self.table.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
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
        choices.addRow(tr("Fields"), self.fields)
        layout.addWidget(self.table)
        layout.addLayout(choices)
        self.drawn.activated.connect(self.changed)
        self.fields.checkedItemsChanged.connect(self.changed)

    @property
    def field(self) -> str:
        return self.drawn.currentData()

    def copied_fields(self, work: Work) -> dict[str, object]:
        """The parameters of `attention` that bring the samples' own fields."""
        samples = work.samples()
        names = samples.fields().names() if samples is not None else []
        if self._offered != (offered := (work.shown, *names)):
            self._offered = offered
            used = work.description.covariates if work.description else []
            ranked = dict.fromkeys([*(work.held_out.importance if work.held_out else ()), *used])
            widgets.offer(self.fields, names, [n for n in ranked if n in names][:FIRST_FIELDS])
        ticked = self.fields.checkedItems()
        return {"SAMPLES": samples, "SAMPLE_FIELDS": ticked} if ticked else {}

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
        rows = [
            [
                str(each["sample_id"]),
                value if isinstance(value := each["value"], str) else readable(value),
                f"{each[self.field]:.1%}",
                *map(as_text, each.attributes()[len(FIELDS) :]),
                readable(each["distance"]),
                tr(REASONS[each["reason"]][0]),
                f"{each['influence']:+.3f}",
            ]
            for each in features
        ]
        headers = [tr("Id"), tr("Value"), tr("Weight"), *links.fields().names()[len(FIELDS) :]]
        headers += [tr("Metres"), tr("Why"), tr("Influence")]
        self.table.blockSignals(True)
        self.table.clearSelection()
        self.table.setColumnCount(len(headers))
        self.table.setHorizontalHeaderLabels(headers)
        widgets.fill(self.table, rows)
        for row, each in enumerate(features):
            self.table.item(row, 0).setData(Qt.ItemDataRole.UserRole, each["sample_id"])
        self.table.blockSignals(False)
        self.show()
