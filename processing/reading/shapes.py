"""Many points against many shapes at once. Asking QGIS point by point takes ten times as long."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from qgis.core import Qgis, QgsGeometry

TINY = 1e-100
PAIRS = 30_000  # of points and segments, measured at a time
CROSSINGS = 2_000_000  # of points and edges, tested at a time
_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438  # of GRS 80, in metres


def _chains(geometry: QgsGeometry) -> Iterator[np.ndarray]:
    geometry.convertToStraightSegment()
    geometry.get().dropZValue()
    geometry.get().dropMValue()
    for part in (each for each in geometry.constParts() if not each.isEmpty()):
        if part.dimension() == 0:
            yield np.array([(part.x(), part.y())] * 2)
        elif part.dimension() == 1:
            yield np.frombuffer(bytes(part.asWkb()), offset=9).reshape(-1, 2)
        else:
            yield from _chains(QgsGeometry(part.boundary()))


def segments_of(geometry: QgsGeometry) -> np.ndarray:
    """(segments, 2 ends, x and y). A point is a segment of no length."""
    chains = [] if geometry.isEmpty() else _chains(geometry)
    return np.concatenate([np.zeros((0, 2, 2)), *(np.stack([c[:-1], c[1:]], 1) for c in chains)])


def is_polygon(geometry: QgsGeometry) -> bool:
    return geometry.type() == Qgis.GeometryType.Polygon


def enclosed(points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Whether an odd number of edges lie east of each point. The points are sorted by y. One on a
    border belongs to the polygon south or east of it, as it would to a raster's cell."""
    edges = np.where(edges[:, :1, 1:] < edges[:, 1:, 1:], edges, edges[:, ::-1])
    first, last = points[:, 1].searchsorted(edges[:, :, 1].T, "right")
    counts = last - first
    if counts.sum() > CROSSINGS and len(points) > 1:
        return np.concatenate([enclosed(half, edges) for half in np.array_split(points, 2)])
    edge = np.repeat(np.arange(len(edges)), counts)
    point = np.arange(len(edge)) + (last - counts.cumsum())[edge]
    (x0, y0), (x1, y1), (x, y) = edges[edge, 0].T, edges[edge, 1].T, points[point].T
    east = (x1 - x0) * (y - y0) > (x - x0) * (y1 - y0)
    return np.bincount(point[east], minlength=len(points)) % 2 == 1


class Segments:
    """In any number of dimensions. Coordinates come first in its arrays, which is faster."""

    def __init__(self, start: np.ndarray, step: np.ndarray) -> None:
        self.start, self.step = start, step

    def _contenders(self, centre: np.ndarray, radius: float) -> Segments:
        """Those that could be the nearest to some place in a ball. A distance is convex, so it
        lies above its tangent; the nearest one's lies above it by at most r² / 2d."""
        offset = centre - self.start
        along = (offset * self.step).sum(0) / (np.square(self.step).sum(0) + TINY)
        offset -= along.clip(0, 1) * self.step
        distance = np.sqrt(np.square(offset).sum(0)) + TINY
        best, direction = distance.argmin(), offset / distance
        turn = np.sqrt(np.square(direction - direction[:, best, None]).sum(0))
        slack = radius * np.minimum(2, turn + radius / (2 * distance[best]))
        kept = distance <= distance[best] + slack
        return Segments(self.start[:, kept] - centre, self.step[:, kept])

    def _least(self, points: np.ndarray) -> np.ndarray:
        """By matrix products, which are exact enough since the points lie around the origin."""
        length = np.square(self.step).sum(0)[:, None]
        ahead = self.step.T @ points - (self.step * self.start).sum(0)[:, None]
        along = (ahead / (length + TINY)).clip(0, 1)
        squared = np.square(self.start).sum(0)[:, None] - 2 * self.start.T @ points
        squared += along * (along * length - 2 * ahead)
        return np.sqrt((squared.min(0) + np.square(points).sum(0)).clip(0))

    def distance(self, points: np.ndarray) -> np.ndarray:
        """To the nearest segment. The points are halved again and again, and each half keeps only
        its own contenders."""
        low, high = points.min(1), points.max(1)
        centre, count = (low + high)[:, None] / 2, points.shape[1]
        near, points = (
            self._contenders(centre, float(np.linalg.norm(high - low)) / 2),
            points - centre,
        )
        if near.start.shape[1] * count <= PAIRS or count == 1:
            return near._least(points)
        distance, order = np.empty(count), points[(high - low).argmax()].argpartition(count // 2)
        for half in (order[: count // 2], order[count // 2 :]):
            distance[half] = near.distance(points.take(half, 1))
        return distance


def geocentric(lon_lat: np.ndarray) -> np.ndarray:
    """(3, points), in metres. There, neither the poles nor 180° are special."""
    lon, lat = np.radians(lon_lat).T
    normal = _RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(lat) ** 2)
    north = (1 - _ECCENTRICITY_SQUARED) * np.sin(lat)
    return normal * np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), north])


def over_the_surface(chord: np.ndarray) -> np.ndarray:
    return 2 * _RADIUS * np.arcsin(np.minimum(chord / (2 * _RADIUS), 1))
