"""Between a layer's coordinates and a model's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsDistanceArea,
    QgsPointXY,
    QgsUnitTypes,
)

from ...core.errors import InputError
from ...core.progress import Progress
from .datums import Crs, holds, refuse_geocentric, transformed


def lon_lat() -> Crs:
    return Crs("EPSG:4326")


def unwrapped(longitudes: np.ndarray) -> np.ndarray:
    """From 0° to 360°, if that brings places on both sides of 180° together."""
    return min(longitudes, longitudes % 360, key=lambda each: np.ptp(each).round(6))


def turns_towards(longitude: np.ndarray | float, middle: np.ndarray | float) -> np.ndarray:
    """The multiple of 360° that brings a longitude nearest to `middle`."""
    return 360 * np.round((middle - longitude) / 360)


def _own_lon_lat(crs: Crs) -> Crs:
    """On the CRS's own datum where that is possible, since distances need no datum shift."""
    own = crs.toGeographicCrs()
    in_degrees = own.isGeographic() and own.mapUnits() == Qgis.DistanceUnit.Degrees
    return own if in_degrees and crs.type() != Qgis.CrsType.Bound else lon_lat()


def _look_like_degrees(coords: np.ndarray, crs: Crs) -> bool:
    """They are small enough, and they lie in the CRS's area as degrees or outside it as given."""
    area = crs.bounds()
    if crs.isGeographic() or crs.mapUnits() == Qgis.DistanceUnit.Degrees or area.isNull():
        return False
    if not ((coords >= (-180, -90)) & (coords <= (360, 90))).all():
        return False
    middle = np.median(coords, 0, keepdims=True)
    as_given = transformed(middle, crs, _own_lon_lat(crs), QgsCoordinateTransformContext())
    return bool(holds(area, middle)[0] or not holds(area, as_given)[0])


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
        refuse_geocentric(crs)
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
        own, earth = cls(crs, unit, context), cls(_own_lon_lat(crs), 1.0, context)
        if (
            crs.celestialBodyName() != "Earth"
            or not QgsCoordinateTransform(crs, lon_lat(), context).isValid()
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
        name = crs.userFriendlyIdentifier()
        if impossible.any():
            x, y = coords[impossible][0]
            raise InputError(
                f"({x:.10g}, {y:.10g}) cannot be a location in {name}. Set the layer's true CRS, "
                "and check that x and y are not swapped."
            )
        if _look_like_degrees(coords[known], crs):
            raise InputError(
                "The coordinates look like longitude and latitude, but the layer's CRS is "
                f"{name}. Set its true CRS, perhaps EPSG:4326, or no CRS for a local grid."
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
