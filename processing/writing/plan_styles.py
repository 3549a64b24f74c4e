"""How the next samples and management zones look."""

from __future__ import annotations

from dataclasses import dataclass

from qgis.core import (
    Qgis,
    QgsExpression,
    QgsFeature,
    QgsFillSymbol,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsSingleSymbolRenderer,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ...core.readable import readable
from ..text import tr
from .styles import categorise

RED = "#d7191c"  # in none of the ramps of the maps below it
BORDER = "#323232"
ZONE_ENDS = (0.15, 0.22, 1.0), (0.43, 0.8, 0.5)  # hue, saturation and value: straw to deep green


def _label(layer: QgsVectorLayer, field: str, size: float) -> None:
    halo, text, settings = QgsTextBufferSettings(), QgsTextFormat(), QgsPalLayerSettings()
    halo.setEnabled(True)
    halo.setSize(0.8)
    text.setBuffer(halo)
    text.setSize(size)
    text.setForcedBold(True)
    settings.setFormat(text)
    settings.fieldName, settings.isExpression = QgsExpression.quotedColumnRef(field), True
    if layer.geometryType() == Qgis.GeometryType.Point:
        settings.placement = Qgis.LabelPlacement.OrderedPositionsAroundPoint
        settings.dist = 1.4
    else:
        settings.placement, settings.labelPerPart = Qgis.LabelPlacement.Horizontal, True
    layer.setLabeling(QgsVectorLayerSimpleLabeling(settings))
    layer.setLabelsEnabled(True)


@dataclass(frozen=True)
class Ranked:
    """Numbered marks that show on any map."""

    field: str = "rank"

    def __call__(self, layer: QgsVectorLayer) -> None:
        if layer.geometryType() == Qgis.GeometryType.Point:
            look = {"color": RED, "outline_color": "white", "outline_width": "0.4", "size": "3"}
            layer.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(look)))
        elif layer.geometryType() == Qgis.GeometryType.Polygon:
            look = {"style": "no", "outline_color": RED, "outline_width": "0.6"}
            layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(look)))
        else:
            layer.renderer().symbol().setColor(QColor(RED))
        _label(layer, self.field, 9)


def _with_interval(zone: QgsFeature) -> str:
    """With as many decimals as show the interval's width."""
    mean, low, high = zone["mean"], zone["mean_lo"], zone["mean_hi"]
    decimals = len(readable(high - low, 2).partition(".")[2])
    return "{} ({} – {})".format(*(f"{each:,.{decimals}f}" for each in (mean, low, high)))


def zoned(layer: QgsVectorLayer) -> None:
    """Darker for a higher mean. The legend has each zone's mean, and its interval if it has one."""
    names, zones = layer.fields().names(), sorted(layer.getFeatures(), key=lambda f: f["zone"])
    shown = "mean" if "mean" in names else next(n for n in names if n.startswith("mean_"))
    classes = []
    for step, zone in enumerate(zones):
        share = step / max(len(zones) - 1, 1)
        colour = QColor.fromHsvF(*(a + share * (b - a) for a, b in zip(*ZONE_ENDS, strict=True)))
        label = tr("Zone {}").format(zone["zone"])
        if isinstance(zone[shown], float):
            label += f": {_with_interval(zone) if shown == 'mean' else readable(zone[shown], 4)}"
        classes.append((zone["zone"], colour, label))
    categorise(layer, "zone", classes)
    renderer = layer.renderer()
    for number, category in enumerate(renderer.categories()):
        symbol = category.symbol().clone()
        symbol.symbolLayer(0).setStrokeColor(QColor(BORDER))
        symbol.symbolLayer(0).setStrokeWidth(0.3)
        renderer.updateCategorySymbol(number, symbol)
    _label(layer, "zone", 12)
