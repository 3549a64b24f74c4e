"""Transforms arrays of points, even where a datum's grid cannot be fetched."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import TypeAlias

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsDatumTransform,
    QgsGeometry,
    QgsRectangle,
)

from ...core.errors import InputError

Crs: TypeAlias = QgsCoordinateReferenceSystem
_HEADER = "<BII"  # WKB: byte order, geometry type, vertex count


def line_geometry(vertices: np.ndarray) -> QgsGeometry:
    geometry = QgsGeometry()
    geometry.fromWkb(struct.pack(_HEADER, 1, 2, len(vertices)) + vertices.astype("<f8").tobytes())
    return geometry


def _all_at_once(points: np.ndarray, transform: QgsCoordinateTransform) -> np.ndarray:
    """As one line, so that QGIS does the loop."""
    line = line_geometry(points)
    line.transform(transform)
    return np.frombuffer(bytes(line.asWkb()), "<f8", offset=struct.calcsize(_HEADER)).reshape(-1, 2)


def _where_possible(points: np.ndarray, transform: QgsCoordinateTransform) -> np.ndarray:
    try:
        return _all_at_once(points, transform)
    except QgsCsException:
        if len(points) == 1:
            return points * np.nan
        return np.vstack([_where_possible(half, transform) for half in np.array_split(points, 2)])


def _plain(source: Crs, target: Crs, operation: str = "") -> QgsCoordinateTransform:
    context = QgsCoordinateTransformContext()
    if operation:
        context.addCoordinateOperation(source, target, operation)
    return QgsCoordinateTransform(source, target, context)


def holds(area: QgsRectangle, lon_lat: np.ndarray) -> np.ndarray:
    lon, lat = lon_lat.T
    width = area.width() if area.width() > 0 else area.width() + 360  # it may cross 180°
    return (
        ((lon - area.xMinimum()) % 360 <= width)
        & (area.yMinimum() <= lat)
        & (lat <= area.yMaximum())
    )


def _after_failure(points: np.ndarray, transform: QgsCoordinateTransform) -> np.ndarray:
    """PROJ counts a grid on its server as available, and fails if it cannot be fetched. Each point
    then takes the most accurate operation for its area that needs no such grid."""
    source, target = transform.sourceCrs(), transform.destinationCrs()
    operations = QgsDatumTransform.operations(source, target)
    local = [each for each in operations if all(grid.fullName for grid in each.grids)]
    if len(local) == len(operations):
        return _where_possible(points, transform)
    lon_lat = _where_possible(points, _plain(source, source.toGeographicCrs()))
    if not local:  # the datums are taken as one, as PROJ itself does without grids
        return _where_possible(lon_lat, _plain(target.toGeographicCrs(), target))
    best = sorted(local, key=lambda each: each.accuracy if each.accuracy >= 0 else np.inf)
    chosen = np.argmax([*(holds(each.bounds, lon_lat) for each in best), np.ones(len(points))], 0)
    result = np.empty(points.shape)
    for number in np.unique(chosen):
        operation, some = [*best, local[0]][number], chosen == number
        result[some] = _where_possible(points[some], _plain(source, target, operation.proj))
    return result


def refuse_geocentric(crs: Crs) -> None:
    if crs.type() == Qgis.CrsType.Geocentric:
        raise InputError(
            f"{crs.userFriendlyIdentifier()} is geocentric, so x and y alone give no place. "
            "Reproject the layer to a geographic or projected CRS."
        )


def transformed(
    coords: np.ndarray, source: Crs, target: Crs, context: QgsCoordinateTransformContext
) -> np.ndarray:
    """NaN where there is no answer. Without both CRSs, the coordinates are taken as they are."""
    refuse_geocentric(source)
    transform = QgsCoordinateTransform(source, target, context)
    if transform.isShortCircuited() or not (source.isValid() and target.isValid()):
        return coords
    if not transform.isValid():
        raise InputError(
            f"QGIS cannot transform {source.userFriendlyIdentifier()} to "
            f"{target.userFriendlyIdentifier()}."
        )
    # QGIS's own fallback would ignore the datum shift, which can be hundreds of metres.
    transform.setAllowFallbackTransforms(False)
    result, known = np.full(coords.shape, np.nan), np.isfinite(coords).all(1)
    if known.any():
        with suppress(QgsCsException):
            result[known] = _all_at_once(coords[known], transform)
    if (failed := known & ~np.isfinite(result).all(1)).any():
        transform.setAllowFallbackTransforms(True)
        result[failed] = _after_failure(coords[failed], transform)
    return np.where(np.isfinite(result), result, np.nan)
