"""Small pieces that the panels share."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from qgis.core import Qgis
from qgis.gui import (
    QgsCheckableComboBox,
    QgsCollapsibleGroupBoxBasic,
    QgsDoubleSpinBox,
    QgsMapLayerComboBox,
    QgsScrollArea,
)
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QFont, QResizeEvent
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QAbstractSpinBox,
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QGroupBox,
    QHeaderView,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

LOWEST = -1e15


class Number(QgsDoubleSpinBox):
    """Takes many decimals, and shows only those that were typed."""

    def __init__(self, least: float) -> None:
        super().__init__()
        self.setDecimals(20)
        self.setRange(least, -LOWEST)
        self.setMinimumWidth(100)

    def textFromValue(self, value: float) -> str:
        return np.format_float_positional(value, trim="-").replace(
            ".", self.locale().decimalPoint()
        )


def label(text: str = "") -> QLabel:
    """Wrapping, and plain: a layer's or a field's name is never read as markup."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    return widget


def _smaller(font: QFont) -> QFont:
    font.setPointSizeF(font.pointSizeF() * 0.88)
    return font


def hint(text: str = "") -> QLabel:
    widget = label(text)
    widget.setFont(_smaller(widget.font()))
    return widget


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"• {line}" for line in lines)


def as_tip(text: str) -> str:
    """A tool tip reads markup."""
    return f"<p>{html.escape(text)}</p>"


def button(text: str, action: Callable[[], Any]) -> QPushButton:
    widget = QPushButton(text)
    widget.clicked.connect(lambda: action())
    return widget


def on_edit(panel: QWidget, action: Callable[[], Any]) -> None:
    """Calls `action` when the user, and not the program, changes anything in the panel."""
    signals = {
        QCheckBox: "clicked",
        QGroupBox: "clicked",
        QComboBox: "activated",
        QLineEdit: "textEdited",
        QAbstractSpinBox: "editingFinished",
        QTableWidget: "itemClicked",
    }
    for kind, signal in signals.items():
        for editor in panel.findChildren(kind):
            getattr(editor, signal).connect(lambda *_: action())


def narrow(box: QComboBox) -> QComboBox:
    """So that a long name does not widen the dock."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(8)
    return box


def offer(box: QgsCheckableComboBox, names: list[str], ticked: list[str]) -> None:
    """Refills the box without a signal."""
    box.blockSignals(True)
    box.clear()
    for name in names:
        state = Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked
        box.addItemWithCheckState(name, state)
    box.setEditText(", ".join(box.checkedItems()) or box.defaultText())
    box.blockSignals(False)


def layer_box(
    kinds: Qgis.LayerFilter, optional: bool = False, none: str = ""
) -> QgsMapLayerComboBox:
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(kinds)
    if optional:
        box.setAllowEmptyLayer(True, none)
        box.setLayer(None)
    return box


def layer_id(box: QgsMapLayerComboBox) -> str:
    return layer.id() if (layer := box.currentLayer()) is not None else ""


def form(parent: QWidget | None = None) -> QFormLayout:
    layout = QFormLayout(parent)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return layout


def folded(title: str, into: QLayout) -> QFormLayout:
    """A form in a group that starts folded away."""
    group = QgsCollapsibleGroupBoxBasic(title)
    layout = form(group)
    group.setCollapsed(True)
    into.addWidget(group)
    return layout


class Fold(QWidget):
    """One line that unfolds. A dozen group boxes would fill the tab even when folded."""

    def __init__(self, title: str, *parts: QWidget) -> None:
        super().__init__()
        self.head, self.inside = QToolButton(), QWidget()
        self.head.setAutoRaise(True)
        self.head.setIconSize(QSize(9, 9))
        self.head.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.head.clicked.connect(lambda: self.setCollapsed(not self.isCollapsed()))
        layout, inside = QVBoxLayout(self), QVBoxLayout(self.inside)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        inside.setContentsMargins(4, 2, 0, 6)
        layout.addWidget(self.head)
        layout.addWidget(self.inside)
        for part in parts:
            inside.addWidget(part)
        self.setTitle(title)
        self.setCollapsed(True)

    def title(self) -> str:
        return self.head.text()

    def setTitle(self, title: str) -> None:
        self.head.setText(title)

    def isCollapsed(self) -> bool:
        return self.inside.isHidden()

    def setCollapsed(self, collapsed: bool) -> None:
        self.inside.setVisible(not collapsed)
        self.head.setArrowType(Qt.ArrowType.RightArrow if collapsed else Qt.ArrowType.DownArrow)


def scrolling(panel: QWidget) -> QgsScrollArea:
    area = QgsScrollArea()
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setWidget(panel)
    return area


def table(headers: list[str], name: str) -> QTableWidget:
    return _plain(QTableWidget(0, len(headers)), headers, name)


def _plain(widget: QTableWidget, headers: list[str], name: str) -> QTableWidget:
    widget.setAccessibleName(name)
    widget.setHorizontalHeaderLabels(headers)
    widget.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    widget.setTabKeyNavigation(False)  # or Tab could never leave it
    widget.setShowGrid(False)
    widget.verticalHeader().hide()
    widget.verticalHeader().setDefaultSectionSize(widget.fontMetrics().height() + 6)
    widget.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
    widget.horizontalHeader().setFont(_smaller(widget.font()))
    widget.horizontalHeader().setHighlightSections(False)
    return widget


def fill(widget: QTableWidget, rows: list[list[str]]) -> None:
    """Text in the first column, and numbers in the others."""
    widget.setRowCount(len(rows))
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            item = QTableWidgetItem(text)
            if column:
                item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            widget.setItem(row, column, item)


class WholeTable(QTableWidget):
    """Has every row in view, and cuts no cell short. A wide one scrolls sideways."""

    def __init__(self, name: str) -> None:
        super().__init__()
        _plain(self, [], name)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_rows(self, headers: list[str], rows: list[list[str]]) -> None:
        self.setColumnCount(len(headers))
        self.setHorizontalHeaderLabels(headers)
        self.horizontalHeader().setVisible(any(headers))
        fill(self, rows)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        header, frame = self.horizontalHeader(), 2 * self.frameWidth()
        columns = range(self.columnCount())
        widths = [max(self.sizeHintForColumn(n), header.sectionSizeHint(n)) for n in columns]
        spare = self.width() - frame - sum(widths)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width + max(spare, 0) // len(widths))
        bars = header.sizeHint().height() * (not header.isHidden())
        bars += self.horizontalScrollBar().sizeHint().height() * (spare < 0)
        self.setFixedHeight(bars + self.verticalHeader().length() + frame)
