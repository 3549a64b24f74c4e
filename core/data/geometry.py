"""Where the rows lie, from what a Python user has: an array, a GeoSeries, or columns of X."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError


def split_places(X: Any, coords: Any, named: tuple[str | int, ...]) -> tuple[Any, np.ndarray, Any]:
    """X without its places, the places as an array, and their CRS if they declare one."""
    if getattr(X, "active_geometry_name", None):
        X, coords = X.drop(columns=X.active_geometry_name), X.geometry if coords is None else coords
    if coords is None:
        X, coords = _from_columns(X, named)
    if not hasattr(coords, "representative_point"):
        return X, np.asarray(coords, dtype=float), None
    import shapely  # it comes with GeoPandas

    shapes = coords.geometry.to_numpy()
    # As in QGIS: the middle of a line; otherwise the centroid, moved inside a polygon if need be.
    points, kind = shapely.centroid(shapes), shapely.get_dimensions(shapes)
    points[kind == 1] = shapely.line_interpolate_point(shapes[kind == 1], 0.5, normalized=True)
    outside = (kind == 2) & ~shapely.intersects(shapes, points)
    points[outside] = shapely.point_on_surface(shapes[outside])
    points[shapely.is_empty(points)] = None
    return X, np.column_stack([shapely.get_x(points), shapely.get_y(points)]), coords.crs


def _from_columns(X: Any, named: tuple[str | int, ...]) -> tuple[Any, np.ndarray]:
    if hasattr(X, "items") and all(name in X for name in named):
        rest = {name: column for name, column in X.items() if name not in named}
        return rest, np.column_stack([X[name] for name in named])
    if X is not None and all(isinstance(each, int) for each in named):
        matrix, chosen = np.asarray(X), np.array(named)
        return np.delete(matrix, chosen, 1), matrix[:, chosen]
    raise InputError(
        "The rows have no places. Pass coords, make X a GeoDataFrame, or name two of its columns "
        f"in `coordinates` (now {named})."
    )


def transformed(coords: np.ndarray, source: Any, target: Any) -> np.ndarray:
    from pyproj import Transformer  # only Python's users need it, and not the engine in QGIS

    transformer = Transformer.from_crs(source, target, always_xy=True)
    return np.column_stack(transformer.transform(*coords.T))
