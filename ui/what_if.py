"""The inputs of one prediction: each one's value, which the user can change, and its part."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ..core.readable import readable
from ..processing.text import tr
from . import widgets
from .plots import ACCENT, WARM, faded

MOST_ROWS = 8  # in view at once
_NAME = Qt.ItemDataRole.UserRole
_FIXED = 2  # the rows of the base and the location


class WhatIf(QWidget):
    edited = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.table = widgets.table([tr("Input"), tr("Value"), tr("Adds")], tr("Inputs"))
        self.table.setEditTriggers(
            QAbstractItemView.EditTrigger.CurrentChanged
            | QAbstractItemView.EditTrigger.DoubleClicked
            | QAbstractItemView.EditTrigger.AnyKeyPressed
        )
        self.table.horizontalHeader().setSectionResizeMode(
            0, QHeaderView.ResizeMode.ResizeToContents
        )
        self.table.itemChanged.connect(self._edit)
        self.own: dict[str, str] = {}
        self.changes: dict[str, str] = {}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.table)
        layout.addWidget(
            widgets.hint(tr("Click a value and change it to see the prediction move."))
        )

    def show_values(self, own: dict[str, str]) -> None:
        """Of a new place, by covariate."""
        self.own, self.changes, table = own, {}, self.table
        rows = [[tr("Typical sample"), "", ""], [tr("Location"), "", ""]]
        table.blockSignals(True)
        table.setCurrentItem(None)
        widgets.fill(table, rows + [[name, value, ""] for name, value in own.items()])
        for row in range(table.rowCount()):
            for column in range(table.columnCount()):
                if row < _FIXED or column != 1:
                    table.item(row, column).setFlags(Qt.ItemFlag.ItemIsEnabled)
        for row, name in enumerate(own, _FIXED):
            table.item(row, 1).setData(_NAME, name)
        table.blockSignals(False)
        self.setVisible(bool(own))
        self._fit(with_parts=False)

    def _fit(self, with_parts: bool) -> None:
        table = self.table
        table.setColumnHidden(2, not with_parts)
        for row in range(_FIXED):
            table.setRowHidden(row, not with_parts)
        rows = min(len(self.own) + _FIXED * with_parts, MOST_ROWS)
        height = rows * table.verticalHeader().defaultSectionSize()
        table.setFixedHeight(table.horizontalHeader().sizeHint().height() + height + 4)

    def _row_of(self, name: str) -> int:
        """A part with no value of its own gets a row above the others."""
        table = self.table
        names = [table.item(row, 0).text() for row in range(_FIXED, table.rowCount())]
        if name in names:
            return _FIXED + names.index(name)
        table.insertRow(_FIXED)
        for column, text in enumerate((name, "", "")):
            table.setItem(_FIXED, column, item := QTableWidgetItem(text))
            item.setFlags(Qt.ItemFlag.ItemIsEnabled)
        return _FIXED

    def show_parts(self, parts: list[tuple[str, float]]) -> None:
        """The base, the location's part, and then each covariate's. They add up to the mean."""
        self.table.blockSignals(True)
        largest = max(abs(part) for _, part in parts[1:]) or 1
        decimals = len(readable(largest).partition(".")[2])
        for number, (name, part) in enumerate(parts):
            row = number if number < _FIXED else self._row_of(name)
            item = self.table.item(row, 2)
            item.setText(f"{round(part, decimals) + 0:{'+' * bool(row)},.{decimals}f}")
            shade = int(130 * abs(part) / largest) if row else 0
            item.setBackground(faded(WARM if part > 0 else ACCENT, shade))
        self.table.blockSignals(False)
        self._fit(with_parts=True)

    def _edit(self, item: QTableWidgetItem) -> None:
        name, text = item.data(_NAME), item.text().strip()
        self.changes.pop(name, None)
        if text != self.own[name]:
            self.changes[name] = text
        font = item.font()
        font.setBold(name in self.changes)
        self.table.blockSignals(True)
        item.setFont(font)
        for row in range(self.table.rowCount()):
            self.table.item(row, 2).setText("")  # they were those of the last values
        self.table.blockSignals(False)
        self.edited.emit()
