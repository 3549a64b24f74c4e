"""The dock's plots. They take their colours from the theme."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget

from ..core.readable import readable
from ..processing.text import tr
from .widgets import as_tip

ACCENT, WARM = QColor("#3690c0"), QColor("#e8663d")
Point = Callable[[float, float], QPointF]
_LEFT, _RIGHT = (
    side | Qt.AlignmentFlag.AlignVCenter
    for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)


def faded(colour: QColor, alpha: int) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), alpha)


@contextmanager
def small_painter(widget: QWidget) -> Iterator[QPainter]:
    with QPainter(widget) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font = widget.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        painter.setFont(font)
        painter.setPen(widget.palette().windowText().color())
        yield painter


def ticks(low: float, high: float) -> list[float]:
    power = 10 ** math.floor(math.log10((high - low) / 4))
    step = next(each * power for each in (1, 2, 5, 10) if (high - low) / (each * power) <= 5)
    return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


class _Plot(QWidget):
    def __init__(self, name: str, lines_high: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedHeight(lines_high * self.fontMetrics().height())

    def axes(
        self, painter: QPainter, x: Iterable[float], y: Iterable[float], key: dict[str, QColor]
    ) -> Point:
        """Draws the x axis and a key above the plot, and returns where a value lands."""
        (left, right), (bottom, top), line = x, y, painter.fontMetrics().height()
        right, top = max(right, left + 1e-9 * abs(left) + 1e-12), max(top, bottom + 1e-12)
        area, ink = (
            QRectF(self.rect()).adjusted(14, line + 6, -14, -line - 4),
            painter.pen().color(),
        )

        def point(a: float, b: float) -> QPointF:
            return QPointF(
                area.left() + (a - left) / (right - left) * area.width(),
                area.bottom() - (b - bottom) / (top - bottom) * area.height(),
            )

        for tick in ticks(left, right):
            at = point(tick, bottom)
            painter.fillRect(QRectF(at.x(), area.top(), 1, area.height()), faded(ink, 28))
            painter.drawText(
                QRectF(at.x() - 50, at.y() + 2, 100, line),
                Qt.AlignmentFlag.AlignCenter,
                f"{tick:,.8g}",
            )
        painter.fillRect(QRectF(area.left(), area.bottom(), area.width(), 1), faded(ink, 120))
        start = area.left()
        for text, colour in key.items():
            painter.fillRect(QRectF(start, line / 2 - 3, 12, 6), colour)
            painter.drawText(QRectF(start + 16, 0, self.width(), line), _LEFT, text)
            start += painter.fontMetrics().horizontalAdvance(text) + 30
        return point


class LossPlot(_Plot):
    def __init__(self) -> None:
        super().__init__(tr("Loss by training step"), 7)
        self.points: list[tuple[int, float, float]] = []

    def clear(self) -> None:
        self.points = []
        self.update()

    def add(self, step: int, training: float, held_out: float) -> None:
        if self.points and step <= self.points[-1][0]:
            self.points = []  # the next network of an ensemble
        if math.isfinite(training + held_out):
            self.points.append((step, training, held_out))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with small_painter(self) as painter:
            if not self.points:
                painter.setOpacity(0.6)
                painter.drawText(
                    self.rect(),
                    Qt.AlignmentFlag.AlignCenter,
                    tr("The network's loss appears here as it trains."),
                )
                return
            steps, *losses = np.array(self.points).T
            margin = 0.08 * np.ptp(losses) + 1e-3
            key = {tr("Training loss"): ACCENT, tr("Validation loss"): WARM}
            point = self.axes(
                painter,
                (0, max(steps[-1], 5)),
                (np.min(losses) - margin, np.max(losses) + margin),
                key,
            )
            painter.drawText(
                QRectF(0, 0, self.width() - 14, painter.fontMetrics().height()),
                _RIGHT,
                tr("by step"),
            )
            for loss, colour in zip(losses, key.values(), strict=True):
                line = QPolygonF(list(map(point, steps, loss)))
                painter.setPen(QPen(colour, 2))
                painter.drawPolyline(line)
                painter.setBrush(colour)
                painter.drawEllipse(line.last(), 2, 2)


class DistributionPlot(_Plot):
    """Drawn from the quantiles 1% to 99%."""

    BINS = 48

    def __init__(self) -> None:
        super().__init__(tr("Predicted distribution"), 8)
        self.quantiles, self.mean = np.zeros(0), 0.0

    def show_distribution(self, quantiles: list[float], mean: float = 0.0) -> None:
        self.quantiles, self.mean = np.array(quantiles), mean
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not len(self.quantiles):
            return
        quantiles = self.quantiles
        low, high = min(quantiles[0], self.mean), max(quantiles[-1], self.mean)
        half = ((high - low) or 1) / self.BINS / 2
        edges = np.linspace(low - half, high + half, self.BINS + 2)
        # Mass is spread evenly between neighbouring quantiles; equal ones make a spike.
        shares = np.clip(
            (edges[:, None] - quantiles[:-1]) / (np.diff(quantiles) + 1e-9 * half), 0, 1
        )
        mass = np.diff(shares.sum(1))
        key = {
            tr("90% interval"): faded(ACCENT, 220),
            tr("Mean {}").format(readable(self.mean)): WARM,
        }
        with small_painter(self) as painter:
            point = self.axes(painter, edges[[0, -1]], (0, mass.max()), key)
            for start, end, height in zip(edges, edges[1:], mass, strict=False):
                inside = end > quantiles[4] and start < quantiles[94]
                bar = QRectF(point(start, height), point(end, 0)).adjusted(0.4, 0, -0.4, 0)
                painter.fillRect(bar, faded(ACCENT, 220 if inside else 80))
            painter.setPen(QPen(WARM, 2))
            painter.drawLine(point(self.mean, 0), point(self.mean, mass.max()))


class ShareBars(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.show_shares({})

    def show_shares(self, shares: dict[str, float], to_largest: bool = False) -> None:
        """The whole bar stands for 100%, or for the largest share."""
        self.shares, self.whole = shares, max([*shares.values(), 1e-9]) if to_largest else 1
        self.setFixedHeight(len(shares) * (self.fontMetrics().height() + 2))
        self.setAccessibleDescription(
            ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
        )
        self.setToolTip(as_tip(self.accessibleDescription()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with small_painter(self) as painter:
            for row, (name, share) in enumerate(self.shares.items()):
                line = QRectF(
                    0,
                    row * self.height() / len(self.shares),
                    self.width(),
                    self.fontMetrics().height(),
                )
                track, cut = line.adjusted(0.42 * self.width(), 4, -46, -4), Qt.TextElideMode
                text = painter.fontMetrics().elidedText(
                    name, cut.ElideMiddle, int(track.left()) - 4
                )
                painter.drawText(line, _LEFT, text)
                painter.drawText(line, _RIGHT, f"{share:.0%}")
                painter.fillRect(track, faded(ACCENT, 35))
                painter.fillRect(
                    track.adjusted(0, 0, (share / self.whole - 1) * track.width(), 0), ACCENT
                )
