"""From coordinates to the space in which distance is measured."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..codec import stored
from ..errors import InputError
from .routes import Routes
from .strays import strays
from .table import Context

EARTH_RADIUS = 6_371_008.8
_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84
_FLAT_ENOUGH = 1e6  # within 1,000 km of the centre, a plane distorts distances by under 0.5%


def _geocentric(coords: np.ndarray) -> np.ndarray:
    if (outside := (np.abs(coords) > (360, 90)).any(1)).any():
        x, y = coords[outside][0]
        raise InputError(
            f"({x:g}, {y:g}) cannot be a longitude and latitude. Check the layer's CRS, and that "
            "x and y are not swapped."
        )
    lon, lat = np.radians(coords).T
    radius = _EQUATOR_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(lat) ** 2)
    ring = radius * np.cos(lat)
    height = radius * (1 - _ECCENTRICITY_SQUARED) * np.sin(lat)
    return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), height])


def _arc(chord: np.ndarray) -> np.ndarray:
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS), 1))


@stored("space", "origin axes flat unit routes")
@dataclass(frozen=True)
class Space:
    """Centred, scaled positions whose straight-line distances are the true ones.

    Longitude and latitude go onto a plane around the samples or, for continental data, into
    three dimensions. With lines, distance along them is embedded in more dimensions.
    """

    origin: np.ndarray
    axes: np.ndarray | None  # east, north and up at the origin; None for planar coordinates
    flat: bool = True
    unit: float = 1.0
    routes: Routes | None = None

    @classmethod
    def learn(cls, coords: np.ndarray, context: Context) -> Space:
        coords = coords[~strays(coords, context.geographic)]
        if context.geographic:
            points = _geocentric(coords)
            x, y, z = points.mean(0)
            lon, lat = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y) * (1 - _ECCENTRICITY_SQUARED))
            up = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
            east = np.array([-np.sin(lon), np.cos(lon), 0])
            origin = _geocentric(np.degrees([[lon, lat]]))[0]
            flat = bool(np.linalg.norm(points - origin, axis=1).max() < _FLAT_ENOUGH)
            space = cls(origin, np.array([east, np.cross(up, east), up]), flat)
        else:
            space = cls(coords.mean(0), None)
        if context.lines:
            space = replace(space, routes=Routes.learn([*map(space._metres, context.lines)]))
        space = replace(space, unit=float(np.sqrt(space.place(coords).var(0).sum() / 2)))
        if space.unit < 1e-9:
            raise InputError(
                "All rows lie at one location, so there is no spatial pattern to learn."
            )
        return space

    def place(self, coords: np.ndarray) -> np.ndarray:
        metres = self._metres(coords)
        place = (self.routes.embed(metres) if self.routes else metres) / self.unit
        # Rounding hides the last digits, which differ with the CRS that the layer came in.
        return place if self.axes is None else np.round(place * 2**24) / 2**24

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Metres, or map units without a CRS, between pairs of coordinates."""
        if self.axes is None or self.routes:
            return np.linalg.norm(self.place(a) - self.place(b), axis=1) * self.unit
        return _arc(np.linalg.norm(_geocentric(a) - _geocentric(b), axis=1))

    def _metres(self, coords: np.ndarray) -> np.ndarray:
        if self.axes is None:
            return coords - self.origin
        local = (_geocentric(coords) - self.origin) @ self.axes.T
        if not self.flat:
            return local
        # Azimuthal equidistant, so the far side of the Earth does not fold onto the samples.
        bearing = np.arctan2(local[:, 0], local[:, 1])
        distance = _arc(np.linalg.norm(local, axis=1))
        return distance[:, None] * np.column_stack([np.sin(bearing), np.cos(bearing)])
