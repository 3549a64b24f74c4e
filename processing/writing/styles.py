"""How outputs look on the map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsColorRamp,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsExpression,
    QgsFeatureRequest,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsGraduatedSymbolRenderer,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRectangle,
    QgsRendererCategory,
    QgsRendererRange,
    QgsSingleBandPseudoColorRenderer,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.readable import readable
from ..text import tr

# Stops of the viridis and magma ramps (CC0), so that a profile without QGIS's default styles still
# has them.
RAMPS = {
    "mean": "#440154 #472d7b #3b528b #2c728e #21918c #28ae80 #5ec962 #addc30 #fde725",
    "spread": "#fcfdbf #fec287 #fb8761 #e55064 #b5367a #812581 #4f127b #1c1044",
    "signed": "#2166ac #67a9cf #d1e5f0 #f7f7f7 #fddbc7 #ef8a62 #b2182b",
    "probability": "#ffffe5 #fee391 #fe9929 #cc4c02 #662506",
    "veil": "#00ffffff #c8ffffff",
    "unveil": "#c8ffffff #00ffffff",
}
OUTSIDE = {
    0: ("Like the samples", "#cfe8cf"),
    1: ("Far from the samples", "#fdb863"),
    2: ("Unusual covariates", "#b2abd2"),
    3: ("Both", "#b2182b"),
}
CLASSES = 6


def _ramp(name: str, power: float = 1) -> QgsColorRamp:
    first, *middle, last = map(QColor, RAMPS[name].split())
    stops = [
        QgsGradientStop(((n + 1) / (len(middle) + 1)) ** power, c) for n, c in enumerate(middle)
    ]
    return QgsGradientColorRamp(first, last, False, stops)


def symbol_for(layer: QgsVectorLayer, colour: QColor) -> QgsSymbol:
    symbol = QgsSymbol.defaultSymbol(layer.geometryType())
    symbol.setColor(colour)
    if layer.geometryType() == Qgis.GeometryType.Line:
        symbol.setWidth(0.8)
    else:
        symbol.symbolLayer(0).setStrokeColor(QColor(40, 40, 40, 110))
        symbol.symbolLayer(0).setStrokeWidth(0.1)
    return symbol


@dataclass(frozen=True)
class Graded:
    """A colour ramp over a raster's band or a vector's field."""

    ramp: str
    field: str = ""
    band: int = 1
    power: float = 1  # 2 spaces the colours evenly in the root, which suits a variance

    def __call__(self, layer: QgsMapLayer) -> None:
        if isinstance(layer, QgsRasterLayer):
            self._raster(layer)
        else:
            self._vector(layer)

    def _raster(self, layer: QgsRasterLayer) -> None:
        provider = layer.dataProvider()
        low, high = provider.cumulativeCut(self.band, 0.01, 0.99, QgsRectangle(), 250_000)
        if self.ramp == "probability":
            low, high = 0, 1
        elif self.ramp == "signed":
            low, high = -max(-low, high), max(-low, high)
        low, high = (
            float(f"{end:.3g}") if high - low > 0.05 * abs(high) else end for end in (low, high)
        )
        colours = QgsColorRampShader(
            low, max(high, np.nextafter(low, np.inf)), _ramp(self.ramp, self.power)
        )
        colours.classifyColorRamp(9)
        legend = QgsColorRampLegendNodeSettings()
        legend.setMinimumLabel(readable(low))
        legend.setMaximumLabel(readable(high))
        colours.setLegendSettings(legend)
        shader = QgsRasterShader()
        shader.setRasterShaderFunction(colours)
        renderer = QgsSingleBandPseudoColorRenderer(provider, self.band, shader)
        renderer.setClassificationMin(low)
        renderer.setClassificationMax(high)
        layer.setRenderer(renderer)

    def _vector(self, layer: QgsVectorLayer) -> None:
        request = (
            QgsFeatureRequest()
            .setFlags(Qgis.FeatureRequestFlag.NoGeometry)
            .setSubsetOfAttributes([self.field], layer.fields())
        )
        values = np.array(
            [
                v
                for feature in layer.getFeatures(request)
                if isinstance(v := feature[self.field], (int, float))
            ]
        )
        if not len(values):
            return
        edges = np.unique(np.quantile(values, np.linspace(0, 1, CLASSES + 1)))
        if self.ramp == "probability":
            edges = np.linspace(0, 1, 6)
        edges = np.resize(edges, max(len(edges), 2))
        shades = np.linspace(0, 1, len(edges) - 1)
        if self.ramp == "signed":
            middles = (edges[1:] + edges[:-1]) / 2
            shades = 0.5 + middles / (2 * np.abs(middles).max() + 1e-300)
        ramp, ranges = _ramp(self.ramp), []
        for low, high, shade in zip(
            edges.tolist(), edges[1:].tolist(), shades.tolist(), strict=False
        ):
            ranges.append(
                QgsRendererRange(
                    low,
                    high,
                    symbol_for(layer, ramp.color(shade)),
                    f"{readable(low)} – {readable(high)}",
                )
            )
        layer.setRenderer(
            QgsGraduatedSymbolRenderer(QgsExpression.quotedColumnRef(self.field), ranges)
        )


@dataclass(frozen=True)
class Outside:
    """The four classes of applicability."""

    field: str = ""

    def __call__(self, layer: QgsMapLayer) -> None:
        classes = [(code, QColor(colour), tr(label)) for code, (label, colour) in OUTSIDE.items()]
        categorise(layer, self.field, classes)


def categorise(layer: QgsMapLayer, field: str, classes: list[tuple[Any, QColor, str]]) -> None:
    """Each class is a value, its colour and its name."""
    if isinstance(layer, QgsRasterLayer):
        palette = [QgsPalettedRasterRenderer.Class(*each) for each in classes]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, palette))
    else:
        categories = [
            QgsRendererCategory(code, symbol_for(layer, colour), label)
            for code, colour, label in classes
        ]
        layer.setRenderer(
            QgsCategorizedSymbolRenderer(QgsExpression.quotedColumnRef(field), categories)
        )
