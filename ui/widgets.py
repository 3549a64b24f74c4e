"""Small pieces that the panels share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from qgis.core import Qgis
from qgis.gui import (
    QgsCollapsibleGroupBoxBasic,
    QgsDoubleSpinBox,
    QgsMapLayerComboBox,
    QgsScrollArea,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QFont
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


def layer_box(kinds: Qgis.LayerFilter, optional: bool = False) -> QgsMapLayerComboBox:
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(kinds)
    if optional:
        box.setAllowEmptyLayer(True)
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


def scrolling(panel: QWidget) -> QgsScrollArea:
    area = QgsScrollArea()
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setWidget(panel)
    return area


def table(headers: list[str], name: str) -> QTableWidget:
    widget = QTableWidget(0, len(headers))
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
