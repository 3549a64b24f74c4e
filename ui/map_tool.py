"""The map tool: turns a click into a place, and draws the lines to its samples."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsPointXY,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas, QgsMapToolEmitPoint, QgsRubberBand
from qgis.PyQt.QtGui import QColor

from ..core.errors import InputError
from ..processing.writing.attention_styles import REASONS, link_width
from ..processing.writing.vectors import unbounded
from .place import Place

SNAP_PIXELS = 5
FAINTEST = 0.01  # a lighter sample is listed, but gets no line


class InspectTool(QgsMapToolEmitPoint):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.bands: list[QgsRubberBand] = []

    def feature_at(self, point: QgsPointXY, layer: QgsVectorLayer) -> QgsFeature | None:
        reach = SNAP_PIXELS * self.canvas().mapUnitsPerPixel()
        box = self.toLayerCoordinates(
            layer, QgsRectangle.fromCenterAndSize(point, 2 * reach, 2 * reach)
        )
        spot = QgsGeometry.fromPointXY(self.toLayerCoordinates(layer, point))
        near = [feature for feature in layer.getFeatures(box) if feature.geometry().intersects(box)]
        return min(near, key=lambda feature: feature.geometry().distance(spot), default=None)

    def place_at(self, point: QgsPointXY, layers: list[QgsVectorLayer]) -> Place:
        """A copy of the feature under the click, or a bare point. Points lie over lines, and lines
        over polygons; then the nearest counts, and then the order of the `layers`."""
        hits = []
        for order, each in enumerate(layers):
            if (hit := self.feature_at(point, each)) is not None:
                nearest = hit.geometry().nearestPoint(
                    QgsGeometry.fromPointXY(self.toLayerCoordinates(each, point))
                )
                away = self.toMapCoordinates(each, nearest.asPoint()).distance(point)
                pixels = round(away / self.canvas().mapUnitsPerPixel())
                hits.append(((int(each.geometryType()), pixels, order), each, hit))
        _, layer, feature = min(hits, key=lambda hit: hit[0], default=(None, None, None))
        if layer is not None and feature is not None:
            form, found = (unbounded(layer.fields()), layer.wkbType(), layer.crs()), feature.id()
        else:
            form, found = (
                (QgsFields(), Qgis.WkbType.Point, self.canvas().mapSettings().destinationCrs()),
                None,
            )
            feature = QgsFeature()
            feature.setGeometry(QgsGeometry.fromPointXY(point))
        place = QgsMemoryProviderUtils.createMemoryLayer("place", *form)
        place.setCrs(form[2])  # a memory layer without a CRS would claim longitude and latitude
        if not place.dataProvider().addFeature(feature):
            raise InputError(place.dataProvider().lastError())
        return Place(place, found, layer)

    def draw(self, links: QgsVectorLayer, field: str) -> None:
        """The lines' widths follow the `field`."""
        self.clear()
        pixels = self.canvas().mapSettings().outputDpi() / 25.4
        features = sorted(links.getFeatures(), key=lambda feature: feature[field])
        for feature in (each for each in features if each[field] >= FAINTEST):
            band = self._band(Qgis.GeometryType.Line, feature.geometry(), links)
            band.setColor(QColor(REASONS[feature["reason"]][1]))
            band.setSecondaryStrokeColor(QColor(255, 255, 255, 170))
            band.setWidth(max(1, round(link_width(feature[field]) * pixels)))
        for feature in features[-1:]:
            marker = self._band(
                Qgis.GeometryType.Point, QgsGeometry(feature.geometry().vertexAt(0)), links
            )
            marker.setIconSize(11)
            marker.setWidth(2)
            marker.setStrokeColor(QColor("#222222"))
            marker.setFillColor(QColor("#ffffff"))

    def _band(
        self, kind: Qgis.GeometryType, geometry: QgsGeometry, layer: QgsVectorLayer
    ) -> QgsRubberBand:
        self.bands.append(band := QgsRubberBand(self.canvas(), kind))
        band.setToGeometry(geometry, layer.crs())
        return band

    def clear(self) -> None:
        while self.bands:
            self.canvas().scene().removeItem(self.bands.pop())
