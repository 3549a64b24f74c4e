"""One layer for each local effect, grey where it is not significant."""

from __future__ import annotations

from qgis.core import (
    QgsColorRampShader,
    QgsExpression,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRectangle,
    QgsRuleBasedRenderer,
    QgsSingleBandPseudoColorRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.readable import readable
from ..text import tr
from .loading import hide_band_name
from .styles import Graded, symbol_for

GREY = "#c9c9c9"
# From weak to strong. None is so pale that it could pass for the grey.
SHADES = {-1: ("#92c5de", "#4393c3", "#0b4a8b"), 1: ("#f9b48a", "#e0603e", "#9e0f24")}
MOST_LAYERS = 30  # more would swamp the project; the other effects are still in the output
Class = tuple[float, float, str]  # from, to, and the colour


def _classes(low: float, high: float, sign: int) -> list[Class]:
    """Even steps over the significant values of one sign; a constant effect gets one."""
    shades = SHADES[sign][::sign]
    if readable(low) == readable(high):
        return [(low, high, shades[1])]
    edges = [low + (high - low) * step / len(shades) for step in range(len(shades))] + [high]
    return list(zip(edges, edges[1:], shades, strict=False))


def _label(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(map(readable, (low, high))))


def _style_features(layer: QgsVectorLayer, effect: str, sign: str) -> None:
    request = QgsFeatureRequest().setSubsetOfAttributes([effect, sign], layer.fields())
    cells = [(each[effect], each[sign]) for each in layer.getFeatures(request)]
    effect, sign = map(QgsExpression.quotedColumnRef, (effect, sign))
    rules = [(f"{sign} = 0", GREY, tr("Not significant"))]
    for side in SHADES:
        values = [value for value, found in cells if found == side]
        classes = _classes(min(values), max(values), side) if values else []
        for number, (low, high, colour) in enumerate(classes):
            limits = [f"{effect} >= {low!r}"] * (number > 0)
            limits += [f"{effect} < {high!r}"] * (number < len(classes) - 1)
            rules.append((" AND ".join([f"{sign} = {side}", *limits]), colour, _label(low, high)))
    root = QgsRuleBasedRenderer.Rule(None)
    for rule, colour, label in rules:
        symbol = symbol_for(layer, QColor(colour))
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, rule, label))
    layer.setRenderer(QgsRuleBasedRenderer(root))


def _masked(source: QgsRasterLayer, effect: int, sign: int) -> str:
    """A virtual raster of the effect, with 0 where it is not significant. One band's style cannot
    read another band."""
    parameters = QgsRasterDataProvider.VirtualRasterParameters()
    file = QgsRasterDataProvider.VirtualRasterInputLayers()
    file.name, file.uri, file.provider = "effects", source.source(), "gdal"
    parameters.crs, parameters.extent = source.crs(), source.extent()
    parameters.width, parameters.height = source.width(), source.height()
    parameters.formula = f'"effects@{effect}" * abs("effects@{sign}")'
    parameters.rInputLayers = [file]
    return QgsRasterDataProvider.encodeVirtualRasterProviderUri(parameters)


def _style_cells(layer: QgsRasterLayer) -> None:
    step = max(1, max(layer.width(), layer.height()) // 500)
    size = max(layer.width() // step, 1), max(layer.height() // step, 1)
    block = layer.dataProvider().block(1, QgsRectangle(layer.extent()), *size)
    cells = [block.value(n) for n in range(size[0] * size[1]) if not block.isNoData(n)]
    item, items = QgsColorRampShader.ColorRampItem, []
    for side in SHADES:
        values = [value for value in cells if value * side > 0]
        classes = _classes(min(values), max(values), side) if values else []
        ends = [high for _, high, _ in classes[:-1]] + [-1e-300 if side < 0 else float("inf")]
        for end, (low, high, colour) in zip(ends, classes, strict=False):
            items.append(item(end, QColor(colour), _label(low, high)))
        items += [item(0, QColor(GREY), tr("Not significant"))] * (side < 0)
    colours, shader = QgsColorRampShader(), QgsRasterShader()
    colours.setColorRampType(QgsColorRampShader.Type.Discrete)
    colours.setColorRampItemList(items)
    shader.setRasterShaderFunction(colours)
    layer.setRenderer(QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader))


class EffectLayers:
    """A style that also loads a layer for each further effect, unticked. `names` has each column's
    field, in the order of a raster's bands."""

    def __init__(self, names: dict[str, str], title: str) -> None:
        self.names, self.title = names, title
        intercept, *terms = (name[4:] for name in names if name.startswith("sig_"))
        self.terms = terms[:MOST_LAYERS] or [intercept]

    def _styled(self, output: QgsMapLayer, term: str, own: bool) -> QgsMapLayer:
        columns = f"b_{term}", f"sig_{term}"
        if isinstance(output, QgsRasterLayer):
            bands = (list(self.names).index(column) + 1 for column in columns)
            layer = QgsRasterLayer(_masked(output, *bands), term, "virtualraster")
            _style_cells(layer)
        else:
            layer = output if own else output.clone()
            _style_features(layer, *(self.names[column] for column in columns))
        return layer

    def layers(self, output: QgsMapLayer) -> list[QgsMapLayer]:
        """Of a vector output, the first is the output itself."""
        layers = [self._styled(output, term, not n) for n, term in enumerate(self.terms)]
        for layer, term in zip(layers, self.terms, strict=True):
            if layer is not output or not layer.name():
                layer.setName(self.title + term)
        return layers

    def __call__(self, output: QgsMapLayer) -> None:
        layers = self.layers(output)
        if not (project := output.project()):
            return
        root = project.layerTreeRoot()
        if layers[0] is not output:  # the raster itself stays, for its other bands
            Graded("signed", band=list(self.names).index(f"b_{self.terms[0]}") + 1)(output)
        for layer in reversed(layers):
            if layer is not output:
                node = root.insertLayer(0, project.addMapLayer(layer, False))
                node.setItemVisibilityChecked(layer is layers[0])
                node.setExpanded(layer is layers[0])
                hide_band_name(layer)
