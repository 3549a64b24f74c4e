"""Between a layer's coordinates and a model's."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsDistanceArea,
    QgsGeometry,
    QgsPointXY,
    QgsUnitTypes,
)

from ...core.errors import InputError
from ...core.progress import Progress

Crs: TypeAlias = QgsCoordinateReferenceSystem
_HEADER = "<BII"  # WKB: byte order, geometry type, vertex count


def lon_lat() -> Crs:
    return Crs("EPSG:4326")


def line_geometry(vertices: np.ndarray) -> QgsGeometry:
    geometry = QgsGeometry()
    geometry.fromWkb(struct.pack(_HEADER, 1, 2, len(vertices)) + vertices.astype("<f8").tobytes())
    return geometry


def transformed(
    coords: np.ndarray, source: Crs, target: Crs, context: QgsCoordinateTransformContext
) -> np.ndarray:
    """NaN where there is no answer. Without both CRSs, the coordinates are taken as they are."""
    transform = QgsCoordinateTransform(source, target, context)
    if transform.isShortCircuited() or not (source.isValid() and target.isValid()):
        return coords
    if not transform.isValid():
        raise InputError(
            f"QGIS cannot transform {source.userFriendlyIdentifier()} to "
            f"{target.userFriendlyIdentifier()}."
        )

    def through(points: np.ndarray) -> np.ndarray:
        # As one line, so that QGIS does the loop.
        line = line_geometry(points)
        try:
            line.transform(transform)
        except QgsCsException:
            return (
                np.vstack([*map(through, np.array_split(points, 2))])
                if len(points) > 1
                else points * np.nan
            )
        return np.frombuffer(bytes(line.asWkb()), "<f8", offset=struct.calcsize(_HEADER)).reshape(
            -1, 2
        )

    result, known = np.full(coords.shape, np.nan), np.isfinite(coords).all(1)
    if known.any():
        result[known] = through(coords[known])
    return np.where(np.isfinite(result), result, np.nan)


@dataclass
class Frame:
    """The coordinates that a model works in.

    They are longitude and latitude whenever the layer is on Earth, so the result does not depend on
    the layer's CRS. Classic GWR and kriging keep a CRS that is true to scale, as other tools do.
    """

    crs: Crs
    metres_per_unit: float
    context: QgsCoordinateTransformContext

    @classmethod
    def choose(
        cls,
        coords: np.ndarray,
        crs: Crs,
        classic: bool,
        context: QgsCoordinateTransformContext,
        progress: Progress,
    ) -> Frame:
        if not crs.isValid():
            progress.note(
                "The layer has no CRS, so its coordinates are taken as planar, and distances are "
                "in its units."
            )
            return cls(crs, 1.0, context)
        unit = (
            1.0
            if crs.isGeographic()
            else QgsUnitTypes.fromUnitToUnitFactor(crs.mapUnits(), Qgis.DistanceUnit.Meters)
        )
        own, earth = cls(crs, unit, context), cls(lon_lat(), 1.0, context)
        if (
            crs.celestialBodyName() != "Earth"
            or not QgsCoordinateTransform(crs, earth.crs, context).isValid()
        ):
            return own
        coords = coords[np.isfinite(coords).all(1)]
        few = coords[:: len(coords) // 20 + 1]
        return own if classic and not crs.isGeographic() and own._is_true_to_scale(few) else earth

    def into(self, coords: np.ndarray, crs: Crs) -> np.ndarray:
        return transformed(coords, crs, self.crs, self.context) * self.metres_per_unit

    def out_of(self, coords: np.ndarray, crs: Crs) -> np.ndarray:
        return transformed(coords / self.metres_per_unit, self.crs, crs, self.context)

    def into_checked(self, coords: np.ndarray, crs: Crs) -> np.ndarray:
        """Refuses coordinates that cannot be in the CRS that their layer declares."""
        result, known = self.into(coords, crs), np.isfinite(coords).all(1)
        if not crs.isValid() or not known.any():
            return result
        impossible = known & ~np.isfinite(result).all(1)
        if crs.isGeographic():
            impossible |= (np.abs(coords) > (360, 90)).any(1)
        name, middle = crs.userFriendlyIdentifier(), np.median(coords[known], 0)
        if impossible.any():
            x, y = coords[impossible][0]
            raise InputError(
                f"({x:.10g}, {y:.10g}) cannot be a location in {name}. Set the layer's true CRS, "
                "and check that x and y are not swapped."
            )
        in_degrees = (
            not crs.isGeographic()
            and (np.abs(coords[known]) <= (180, 90)).all()
            and crs.bounds().contains(*middle)
        )
        if in_degrees and np.ptp(coords[known], axis=0).max() < 30:
            raise InputError(
                "The coordinates look like longitude and latitude, but the layer's CRS is "
                f"{name}. Set its true CRS, perhaps EPSG:4326."
            )
        return result

    def _is_true_to_scale(self, coords: np.ndarray) -> bool:
        measure = QgsDistanceArea()
        measure.setSourceCrs(self.crs, self.context)
        measure.setEllipsoid("EPSG:7030")
        steps = [
            (QgsPointXY(x, y), QgsPointXY(x + dx, y + dy))
            for x, y in coords
            for dx, dy in np.eye(2) / self.metres_per_unit
        ]
        try:
            return all(abs(measure.measureLine(*step) - 1) < 0.02 for step in steps)
        except QgsCsException:
            return False
