"""A model's findings, as one folding table each."""

from __future__ import annotations

from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtWidgets import QHeaderView, QTableWidget, QVBoxLayout, QWidget

from ..core.storage.findings import Findings
from ..core.storage.tables import TextTable, tables
from ..processing.text import tr
from . import widgets


def _table(found: TextTable) -> QTableWidget:
    table = widgets.table([tr(each) for each in found.header], tr(found.title))
    widgets.fill(table, found.rows)
    header = table.horizontalHeader()
    header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    header.setStretchLastSection(True)
    header.setVisible(any(found.header))
    bars = header.sizeHint().height() * any(found.header)
    bars += table.horizontalScrollBar().sizeHint().height()
    table.setFixedHeight(bars + table.verticalHeader().length() + 4)
    return table


class FindingsView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[str, QTableWidget] = {}
        QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)

    def show_findings(self, findings: Findings) -> None:
        while item := self.layout().takeAt(0):
            item.widget().hide()
            item.widget().deleteLater()
        self.tables = {}
        for found in tables(findings):
            group = QgsCollapsibleGroupBoxBasic(tr(found.title))
            self.tables[found.title] = _table(found)
            layout = QVBoxLayout(group)
            layout.addWidget(self.tables[found.title])
            layout.addWidget(widgets.hint(tr(found.note)))
            self.layout().addWidget(group)
