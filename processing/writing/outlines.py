"""From a grid of zone numbers to polygons that share their borders."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from osgeo import gdal, ogr
from qgis.core import Qgis, QgsGeometry, QgsNotSupportedException
from qgis.PyQt.QtGui import QTransform

from ..reading.grid import Grid

TOLERANCE = 1.5  # cells: the least that takes the steps out of a slanting border
OVERHANG = 3  # cells past the mask, so that a simplified edge still lies outside it


def _grown(labels: np.ndarray, room: np.ndarray) -> np.ndarray:
    for _ in range(OVERHANG):
        around = sliding_window_view(np.pad(labels, 1), (3, 3))[..., [0, 1, 1, 2], [1, 0, 2, 1]]
        labels = np.where(room & (labels == 0), around.max(-1), labels)
    return labels


def _traced(labels: np.ndarray) -> list[tuple[int, QgsGeometry]]:
    """Each connected piece with its zone, in units of cells."""
    height, width = labels.shape
    raster = gdal.GetDriverByName("MEM").Create("", width, height)
    raster.SetGeoTransform((0, 1, 0, 0, 0, 1))
    band = raster.GetRasterBand(1)
    band.WriteRaster(0, 0, width, height, labels.astype(np.uint8).tobytes())
    memory = gdal.GetDriverByName("GPKG").Create(":memory:", 0, 0, 0, gdal.GDT_Unknown)
    layer = memory.CreateLayer("zones")
    layer.CreateField(ogr.FieldDefn("zone", ogr.OFTInteger))
    gdal.Polygonize(band, band, layer, 0)
    return [(each["zone"], QgsGeometry.fromWkt(each.geometry().ExportToWkt())) for each in layer]


def _simplified(pieces: list[QgsGeometry]) -> list[QgsGeometry]:
    # Neighbours must have the same vertices, so each gets one at every cell's corner.
    stepped = [each.densifyByDistance(1 + 1e-6).snappedToGrid(1, 1) for each in pieces]
    with suppress(QgsNotSupportedException):  # before GEOS 3.12, the borders keep their steps
        coverage = QgsGeometry.collectGeometry(stepped).simplifyCoverageVW(TOLERANCE, False)
        return coverage.asGeometryCollection()
    return pieces


def zone_polygons(
    labels: np.ndarray, grid: Grid, in_mask: np.ndarray, mask: QgsGeometry | None
) -> list[list[QgsGeometry]]:
    """The parts of each zone. They end at the mask's own edge, not at its cells'."""
    room = ~np.pad(in_mask, OVERHANG) & (mask is not None)
    numbers, pieces = zip(*_traced(_grown(np.pad(labels, OVERHANG), room)), strict=True)
    corner = grid.window(-OVERHANG, -OVERHANG, 1, 1)
    zones: list[list[QgsGeometry]] = [[] for _ in range(labels.max())]
    for number, piece in zip(numbers, _simplified(list(pieces)), strict=True):
        piece.transform(QTransform(grid.dx, 0, 0, -grid.dy, corner.left, corner.top))
        parts = (piece if mask is None else piece.intersection(mask)).asGeometryCollection()
        # Where the mask is narrower than a cell, it can cut a crumb off.
        if parts := [each for each in parts if each.type() == Qgis.GeometryType.Polygon]:
            zones[number - 1].append(max(parts, key=QgsGeometry.area))
    return zones
