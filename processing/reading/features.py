"""Features as arrays: a point for each, and columns."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsProcessingFeatureSource,
    QgsVariantUtils,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt, QTime

from ...core import limits
from ...core.errors import InputError
from ...core.naming import match_names
from ...core.progress import Progress
from .coordinates import Crs, Frame

BATCH = 10_000
_NOWHERE = (np.nan, np.nan)
_TEMPORAL = (QMetaType.Type.QDate, QMetaType.Type.QDateTime, QMetaType.Type.QTime)
_EPOCH_JULIAN_DAY, _DAY_MILLISECONDS = 2_440_588, 86_400_000


def iterate(
    source: QgsProcessingFeatureSource, request: QgsFeatureRequest | None = None
) -> Iterator[QgsFeature]:
    """An invalid polygon still has a place, so it is no reason to stop."""
    return source.getFeatures(
        request or QgsFeatureRequest(), Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
    )


def batches(
    source: QgsProcessingFeatureSource, progress: Progress, size: int = BATCH
) -> Iterator[tuple[list[QgsFeature], Progress]]:
    """The features, a few at a time, each batch with its share of the progress."""
    features, total, done = iterate(source), max(source.featureCount(), 1), 0
    while batch := list(islice(features, size)):
        part = progress.part(min(done / total, 1), min((done + len(batch)) / total, 1))
        yield batch, part
        done += len(batch)
        part.done(1)


def require_geometry(source: QgsProcessingFeatureSource) -> None:
    if source.wkbType() == Qgis.WkbType.NoGeometry:
        raise InputError(
            f"'{source.sourceName()}' has no geometry. If it is a table with coordinates, add it "
            "as a delimited text layer with X and Y fields, or use 'Create points layer from "
            "table'."
        )


def find_field(source: QgsProcessingFeatureSource, name: str) -> str:
    names = source.fields().names()
    if found := match_names([name], names):
        return found[name]
    raise InputError(
        f"'{source.sourceName()}' has no field '{name}'. Its fields are: {', '.join(names[:30])}."
    )


def _representative(geometry: QgsGeometry) -> tuple[float, float]:
    """The middle of a line; otherwise the centroid, moved inside if it falls outside a polygon."""
    if geometry.isEmpty():
        return _NOWHERE
    kind = geometry.type()
    if kind == Qgis.GeometryType.Point and not geometry.isMultipart():
        point = geometry.constGet()
        return point.x(), point.y()
    centre = (
        geometry.interpolate(geometry.length() / 2)
        if kind == Qgis.GeometryType.Line
        else geometry.centroid()
    )
    if kind == Qgis.GeometryType.Polygon and not geometry.intersects(centre):
        centre = geometry.pointOnSurface()
    point = geometry.vertexAt(0) if centre.isEmpty() else centre.vertexAt(0)
    return point.x(), point.y()


def points_of(features: list[QgsFeature]) -> np.ndarray:
    return np.array(
        [_representative(feature.geometry()) for feature in features], dtype=float
    ).reshape(-1, 2)


def days(moment: QDate | QDateTime | QTime) -> float:
    """Since 1970. A time without a zone is taken as UTC, so it is the same on every machine."""
    if not moment.isValid():
        return np.nan
    if isinstance(moment, QDate):
        return moment.toJulianDay() - _EPOCH_JULIAN_DAY
    if isinstance(moment, QTime):
        return moment.msecsSinceStartOfDay() / _DAY_MILLISECONDS
    if moment.timeSpec() != Qt.TimeSpec.LocalTime:
        moment = moment.toUTC()
    return days(moment.date()) + days(moment.time())


def as_column(field: QgsField, cells: list[Any]) -> np.ndarray:
    if field.type() in _TEMPORAL:
        return np.array(
            [days(c) if isinstance(c, (QDate, QDateTime, QTime)) else np.nan for c in cells]
        )
    if field.isNumeric() or field.type() == QMetaType.Type.Bool:
        return np.array(
            [cell if isinstance(cell, (float, int)) else np.nan for cell in cells], dtype=float
        )
    text = [c if isinstance(c, str) else "" if QgsVariantUtils.isNull(c) else str(c) for c in cells]
    return np.array(text, dtype=object)


def columns_of(
    source: QgsProcessingFeatureSource, features: list[QgsFeature], names: list[str]
) -> dict[str, np.ndarray]:
    fields, rows = source.fields(), [feature.attributes() for feature in features] if names else []
    indexes = {name: fields.indexOf(name) for name in names}
    return {
        name: as_column(fields[index], [row[index] for row in rows])
        for name, index in indexes.items()
    }


def read_all(
    source: QgsProcessingFeatureSource, names: list[str], progress: Progress
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Feature ids, points in the layer's CRS, and columns."""
    limits.check(source.featureCount(), limits.ROWS, "rows", "Use a sample of them.")
    ids, points, columns = (
        [np.zeros(0, dtype=np.int64)],
        [points_of([])],
        [columns_of(source, [], names)],
    )
    for batch, _ in batches(source, progress):
        ids.append(np.array([feature.id() for feature in batch]))
        points.append(points_of(batch))
        columns.append(columns_of(source, batch, names))
    return (
        np.concatenate(ids),
        np.vstack(points),
        {name: np.concatenate([c[name] for c in columns]) for name in names},
    )


def read_lines(source: QgsProcessingFeatureSource, fallback: Crs, frame: Frame) -> list[np.ndarray]:
    crs = source.sourceCrs() if source.sourceCrs().isValid() else fallback
    parts = []
    for geometry in (feature.geometry() for feature in iterate(source) if feature.hasGeometry()):
        geometry.convertToStraightSegment()
        geometry.convertToMultiType()
        parts += [
            [(p.x(), p.y()) for p in line] for line in geometry.asMultiPolyline() if len(line) > 1
        ]
    if not parts:
        raise InputError(f"'{source.sourceName()}' has no lines to measure distance along.")
    return np.split(
        frame.into_checked(np.vstack(parts), crs), np.cumsum([len(part) for part in parts])[:-1]
    )
