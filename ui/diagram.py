"""A small picture of the chosen architecture."""

from __future__ import annotations

from itertools import pairwise, product
from typing import Any

from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen
from qgis.PyQt.QtWidgets import QWidget

from ..core.kinds import KINDS
from ..core.recipes import RECIPES
from ..core.settings import OPTIONS, PATHWAYS
from ..processing.text import tr
from .plots import ACCENT, faded, small_painter

Box = tuple[str, bool]  # its text, and whether it is in use
GAP = 14


def _columns(values: dict[str, Any]) -> list[list[Box]]:
    shape = tr(KINDS[values["distribution"]].label).partition(" (")[0]
    result = [(tr("Shape:\n{}").format(shape), True)]
    if steps := RECIPES[values["preset"]].steps:
        return [*([(tr(step), True)] for step in steps), result]
    network = values["network"]
    pathways = [(tr(OPTIONS[name].label), network and values[name]) for name in PATHWAYS]
    use = tr("Local\nsolve") if values["weighting"] == "solve" else tr("Weighted\nmean")
    return [
        pathways,
        [(tr("Gate and\nsoftmax"), network)],
        [(use, network), (tr("Kriging\nand trees"), values["blend"])],
        result,
    ]


class Diagram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.columns: list[list[Box]] = []
        self.setFixedHeight(5 * self.fontMetrics().height() + 6)
        self.setAccessibleName(tr("Architecture"))

    def show_settings(self, values: dict[str, Any]) -> None:
        self.columns = _columns(values)
        used = (
            ", ".join(text.replace("\n", " ") for text, on in column if on)
            for column in self.columns
        )
        self.setAccessibleDescription(" → ".join(filter(None, used)))
        self.update()

    def _layout(self) -> list[list[tuple[QRectF, Box]]]:
        width = (self.width() - 2 - GAP * (len(self.columns) - 1)) / len(self.columns)
        placed = []
        for number, column in enumerate(self.columns):
            pitch = (self.height() - 2) / len(column)
            height = min(pitch - 5, 2.3 * self.fontMetrics().height())
            tops = (1 + row * pitch + (pitch - height) / 2 for row in range(len(column)))
            placed.append(
                [
                    (QRectF(1 + number * (width + GAP), top, width, height), box)
                    for top, box in zip(tops, column, strict=True)
                ]
            )
        return placed

    def paintEvent(self, event: QPaintEvent) -> None:
        placed, ink = self._layout(), self.palette().windowText().color()
        with small_painter(self) as painter:
            for left, right in pairwise(placed):
                # Only the top box of a column takes the network's weights.
                for (start, (_, on)), (end, (_, also_on)) in product(left, right[:1]):
                    if on and also_on:
                        self._connect(painter, start, end)
            for box, (text, on) in (each for column in placed for each in column):
                painter.setPen(
                    QPen(ACCENT, 1.2) if on else QPen(faded(ink, 90), 1, Qt.PenStyle.DashLine)
                )
                painter.setBrush(faded(ACCENT, 45) if on else QColor(0, 0, 0, 0))
                painter.drawRoundedRect(box, 4, 4)
                painter.setPen(ink if on else faded(ink, 110))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    @staticmethod
    def _connect(painter: QPainter, start: QRectF, end: QRectF) -> None:
        a, b = QPointF(start.right(), start.center().y()), QPointF(end.left(), end.center().y())
        path, bend = QPainterPath(a), QPointF(GAP * 0.6, 0)
        path.cubicTo(a + bend, b - bend, b)
        painter.strokePath(path, QPen(ACCENT, 1.4))
