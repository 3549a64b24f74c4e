"""Charts with two axes, for the evidence in the Results tab."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget

from ..processing.text import tr
from .plots import ACCENT, WARM, faded, small_painter, ticks

MARGIN = 0.04  # of an axis, so that no dot lies on its frame
REACH = 4  # pixels around a click
_CENTRE = Qt.AlignmentFlag.AlignCenter


@dataclass
class Drawing:
    across: str
    up: str
    x: np.ndarray
    dots: np.ndarray | None = None
    line: np.ndarray | None = None
    band: tuple[np.ndarray, np.ndarray] | None = None
    diagonal: bool = False  # then both axes have one scale
    from_zero: bool = False
    labels: tuple[str, ...] = ()  # if x numbers classes

    def limits(self) -> np.ndarray:
        """[[left, right], [bottom, top]]."""
        y = np.concatenate([v for v in (self.dots, self.line, *(self.band or ())) if v is not None])
        axes = [np.concatenate([self.x, y])] * 2 if self.diagonal else [self.x, y]
        ends = np.array([[each.min() * (not self.from_zero), each.max()] for each in axes], float)
        room = np.where(np.ptp(ends, axis=1) > 0, MARGIN * np.ptp(ends, axis=1), 1)
        room[0] += 0.5 * bool(self.labels)
        return ends + np.outer(room, [-(not self.from_zero), 1])


class Chart(QWidget):
    def __init__(self, name: str, lines_high: int = 11) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedHeight(lines_high * self.fontMetrics().height())
        self.drawing: Drawing | None = None
        self.area = QRectF()

    def show_drawing(self, drawing: Drawing | None) -> None:
        self.drawing = drawing if drawing and len(drawing.x) else None
        if self.drawing:
            self.limits = self.drawing.limits()
        self.setVisible(bool(self.drawing))
        self.update()

    def pixels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        shares = (np.column_stack([x, y]) - self.limits[:, 0]) / np.ptp(self.limits, axis=1)
        area = self.area
        return shares * (area.width(), -area.height()) + (area.left(), area.bottom())

    def _points(self, x: np.ndarray, y: np.ndarray) -> QPolygonF:
        return QPolygonF([QPointF(*each) for each in self.pixels(x, y).tolist()])

    def _axes(self, painter: QPainter, drawing: Drawing) -> None:
        metrics, ink = painter.fontMetrics(), painter.pen().color()
        across, up = ({at: f"{at:,.8g}" for at in ticks(*ends)} for ends in self.limits)
        line, left = metrics.height(), max(map(metrics.horizontalAdvance, up.values())) + 6
        self.area = area = QRectF(self.rect()).adjusted(left, line + 4, -8, -2 * line - 2)
        if drawing.labels:
            room, cut = int(area.width() / (len(drawing.labels) + 1)), Qt.TextElideMode.ElideRight
            across = {n: metrics.elidedText(t, cut, room) for n, t in enumerate(drawing.labels)}
        free = 0.0  # a label is left out rather than clipped, or written over its neighbour
        for at, text in across.items():
            x, half = self.pixels(np.array([at]), self.limits[1, :1])[0, 0], 0.5
            half *= metrics.horizontalAdvance(text) + 2
            painter.fillRect(QRectF(x, area.top(), 1, area.height()), faded(ink, 28))
            if free <= x - half and x + half <= self.width():
                painter.drawText(QRectF(x - half, area.bottom() + 2, 2 * half, line), _CENTRE, text)
                free = x + half
        for at, text in up.items():
            y = self.pixels(self.limits[0, :1], np.array([at]))[0, 1]
            painter.fillRect(QRectF(area.left(), y, area.width(), 1), faded(ink, 28))
            painter.drawText(
                QRectF(0, y - line / 2, left - 4, line), Qt.AlignmentFlag.AlignRight, text
            )
        painter.drawText(QRectF(0, 0, self.width(), line), Qt.AlignmentFlag.AlignLeft, drawing.up)
        below = QRectF(left, self.height() - line, area.width(), line)
        painter.drawText(below, _CENTRE, drawing.across)
        if drawing.diagonal:
            painter.setPen(faded(ink, 130))
            painter.drawLine(area.bottomLeft(), area.topRight())

    def dot(
        self, painter: QPainter, x: np.ndarray, y: np.ndarray, colour: QColor, size: float
    ) -> None:
        painter.setPen(QPen(colour, size, cap=Qt.PenCapStyle.RoundCap))
        painter.drawPoints(self._points(x, y))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (drawing := self.drawing):
            return
        with small_painter(self) as painter:
            self._axes(painter, drawing)
            x = drawing.x
            if drawing.band and drawing.labels:
                painter.setPen(QPen(faded(ACCENT, 70), 7, cap=Qt.PenCapStyle.FlatCap))
                for low, high in zip(*(self._points(x, y) for y in drawing.band), strict=True):
                    painter.drawLine(low, high)
            elif drawing.band:
                low, high = drawing.band
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(faded(ACCENT, 45))
                painter.drawPolygon(self._points(np.r_[x, x[::-1]], np.r_[low, high[::-1]]))
            if drawing.line is not None:
                painter.setPen(QPen(ACCENT, 2))
                painter.drawPolyline(self._points(x, drawing.line))
            if drawing.dots is not None:
                crowd = np.clip(len(x) / 150, 1, 4)
                self.dot(
                    painter, x, drawing.dots, faded(ACCENT, int(200 / crowd)), 6.5 - crowd * 0.8
                )


class Scatter(Chart):
    """Observed against predicted. Its dots are features, which a click or a drag selects."""

    picked = pyqtSignal(list)

    def __init__(self) -> None:
        super().__init__(tr("Observed against predicted"), 13)
        self.setToolTip(tr("Click a dot, or drag over several, to select them on the map."))
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.ids, self.selected = np.zeros(0, dtype=int), np.zeros(0, dtype=bool)
        self.box: QRectF | None = None

    def show_rows(self, ids: np.ndarray, predicted: np.ndarray, observed: np.ndarray) -> None:
        self.ids, self.selected = ids, np.zeros(len(ids), dtype=bool)
        titles = tr("Predicted, when held out"), tr("Observed")
        self.show_drawing(Drawing(*titles, predicted, dots=observed, diagonal=True))

    def show_selection(self, ids: list[int]) -> None:
        self.selected = np.isin(self.ids, ids)
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.box = QRectF(QPointF(event.pos()), QPointF(event.pos()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.box is not None:
            self.box.setBottomRight(QPointF(event.pos()))
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        box, self.box = self.box, None
        if box is None or not self.drawing or self.drawing.dots is None:
            return
        half = np.abs([box.width(), box.height()]) / 2
        away = np.abs(
            self.pixels(self.drawing.x, self.drawing.dots) - (box.center().x(), box.center().y())
        )
        rows = np.flatnonzero((away <= np.maximum(half, REACH)).all(1))
        if half.max() < REACH:  # a click takes the nearest
            rows = rows[np.argsort(np.hypot(*away[rows].T))[:1]]
        self.picked.emit(self.ids[rows].tolist())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if (drawing := self.drawing) and drawing.dots is not None:
            with small_painter(self) as painter:
                if self.box is not None:
                    painter.fillRect(self.box, faded(WARM, 50))
                self.dot(painter, drawing.x[self.selected], drawing.dots[self.selected], WARM, 7)
