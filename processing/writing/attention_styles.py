"""How the links and their samples look on the map."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from qgis.core import (
    QgsFeatureRequest,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsProperty,
    QgsRendererRange,
    QgsRuleBasedRenderer,
    QgsSimpleLineSymbolLayer,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.readable import readable
from ..text import tr

# None of these is in the mean's ramp, over which the links lie.
REASONS = {
    "near": ("Near", "#f0462f"),
    "alike": ("Alike", "#ff7bf2"),
    "unlike": ("Unlike", "#303030"),
}
DRAWN = 5  # links for each place; more make a star that hides the map
THINNEST, PER_WEIGHT, WIDEST = 0.25, 4.5, 1.8  # millimetres
CASING = 0.35  # a pale edge, so that a line shows on any colour
TIMES_THE_MEAN = (0.5, 1, 2, 4)  # where the samples' sizes change
INK = 900  # mm², about a thirtieth of a map: the samples' symbols share it
USUAL_SIZES = 0.5, 2.4  # millimetres, for a sample of the mean weight


def link_width(weight: float) -> float:
    """In millimetres."""
    return min(THINNEST + PER_WEIGHT * weight, WIDEST)


def _line(colour: str, field: str) -> QgsLineSymbol:
    layers = []
    for paint, extra in ((QColor(255, 255, 255, 210), CASING), (QColor(colour), 0)):
        layers.append(line := QgsSimpleLineSymbolLayer(paint, link_width(0.1) + extra))
        width = f'min({THINNEST} + {PER_WEIGHT} * "{field}", {WIDEST}) + {extra}'
        line.setDataDefinedProperty(
            QgsSymbolLayer.Property.StrokeWidth, QgsProperty.fromExpression(width)
        )
    return QgsLineSymbol(layers)


def _ordered(renderer: QgsRuleBasedRenderer, field: str, ascending: bool) -> QgsRuleBasedRenderer:
    clause = QgsFeatureRequest.OrderByClause(field, ascending)
    renderer.setOrderBy(QgsFeatureRequest.OrderBy([clause]))
    renderer.setOrderByEnabled(True)
    return renderer


def links(layer: QgsVectorLayer, field: str = "weight", only_strongest: bool = True) -> None:
    """The colour gives the reason, and the width the `field`."""
    root = QgsRuleBasedRenderer.Rule(None)
    drawn = f'"rank" <= {DRAWN}' if only_strongest else f'"{field}" > 0'
    for reason, (label, colour) in REASONS.items():
        rule = f"\"reason\" = '{reason}' AND {drawn}"
        root.appendChild(QgsRuleBasedRenderer.Rule(_line(colour, field), 0, 0, rule, tr(label)))
    layer.setRenderer(_ordered(QgsRuleBasedRenderer(root), field, ascending=True))


def samples(layer: QgsVectorLayer) -> None:
    """A symbol's area follows its sample's weight."""
    count = max(layer.featureCount(), 1)
    usual, ranges = float(np.clip((INK / count) ** 0.5, *USUAL_SIZES)), []
    heaviest = count * (layer.maximumValue(layer.fields().indexOf("weight")) or 0)
    for low, high in pairwise([0, *(each for each in TIMES_THE_MEAN if each < heaviest), heaviest]):
        size = usual * min((low + high) / 2, 1.5 * TIMES_THE_MEAN[-1]) ** 0.5
        look = {"color": "255,255,255,170", "outline_color": "#222222", "size": str(size)}
        symbol = QgsMarkerSymbol.createSimple(look | {"outline_width": str(usual / 12)})
        label = f"{readable(100 * low / count, 2)}% – {readable(100 * high / count, 2)}%"
        ranges.append(QgsRendererRange(low / count, high / count * (1 + 1e-9), symbol, label))
    renderer = QgsGraduatedSymbolRenderer("weight", ranges)
    layer.setRenderer(_ordered(renderer, "weight", ascending=False))
