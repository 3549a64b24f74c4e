"""A raster's cells."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsDistanceArea,
    QgsGeometry,
    QgsRectangle,
)

from ...core import limits
from ...core.data.map_area import Bounds
from ...core.errors import InputError
from .coordinates import Crs

_SLACK = 1e-6  # of a cell, so that rounding adds no row or column


@dataclass(frozen=True)
class Grid:
    crs: Crs
    left: float
    top: float
    dx: float
    dy: float
    width: int
    height: int

    @property
    def bounds(self) -> Bounds:
        return (
            self.left,
            self.top - self.height * self.dy,
            self.left + self.width * self.dx,
            self.top,
        )

    @property
    def geotransform(self) -> tuple[float, ...]:
        return self.left, self.dx, 0, self.top, 0, -self.dy

    def window(self, column: int, row: int, width: int, height: int) -> Grid:
        return replace(
            self,
            left=self.left + column * self.dx,
            top=self.top - row * self.dy,
            width=int(width),
            height=int(height),
        )

    def covering(self, bounds: Bounds) -> Grid:
        """The smallest grid of these cells, extended if need be, that covers the bounds."""
        if not (bounds[0] < bounds[2] and bounds[1] < bounds[3] and np.isfinite(bounds).all()):
            raise InputError(
                "The area to map is empty. Check that the extent, the mask and the rasters overlap."
            )
        count = (bounds[2] - bounds[0]) / self.dx * ((bounds[3] - bounds[1]) / self.dy)
        limits.check(count, limits.CELLS, "cells", "Use a larger cell size or a smaller extent.")
        first, last = (
            math.floor((bounds[0] - self.left) / self.dx + _SLACK),
            math.ceil((bounds[2] - self.left) / self.dx - _SLACK),
        )
        top, bottom = (
            math.floor((self.top - bounds[3]) / self.dy + _SLACK),
            math.ceil((self.top - bounds[1]) / self.dy - _SLACK),
        )
        return self.window(first, top, max(last - first, 1), max(bottom - top, 1))

    def coarsened(self, cells: int) -> Grid:
        """The same area in about that many cells, if it has more."""
        step = max(1, math.sqrt(self.width * self.height / cells))
        width, height = (max(1, round(each / step)) for each in (self.width, self.height))
        dx, dy = self.dx * self.width / width, self.dy * self.height / height
        return replace(self, dx=dx, dy=dy, width=width, height=height)

    def tiles(self, size: int) -> list[tuple[int, int, Grid]]:
        """Each with its first column and row."""
        return [
            (
                column,
                row,
                self.window(
                    column, row, min(size, self.width - column), min(size, self.height - row)
                ),
            )
            for row in range(0, self.height, size)
            for column in range(0, self.width, size)
        ]

    def centres(self) -> np.ndarray:
        x = self.left + (np.arange(self.width) + 0.5) * self.dx
        y = self.top - (np.arange(self.height) + 0.5) * self.dy
        return np.column_stack([np.tile(x, self.height), np.repeat(y, self.width)])

    def measured(
        self, shapes: list[QgsGeometry], context: QgsCoordinateTransformContext
    ) -> list[float]:
        """The shapes' true areas in square metres, or in square map units without a CRS."""
        if not self.crs.isValid():
            return [shape.area() for shape in shapes]
        measure = QgsDistanceArea()
        measure.setSourceCrs(self.crs, context)
        measure.setEllipsoid(self.crs.ellipsoidAcronym())
        return [
            measure.convertAreaMeasurement(measure.measureArea(shape), Qgis.AreaUnit.SquareMeters)
            for shape in shapes
        ]

    def cell_area(self, context: QgsCoordinateTransformContext) -> float:
        """Of the cell in the middle."""
        return float(self.window(self.width // 2, self.height // 2, 1, 1).areas(context)[0])

    def areas(self, context: QgsCoordinateTransformContext) -> np.ndarray:
        """Each cell's, as `measured`."""
        boxes = (self.window(self.width // 2, row, 1, 1).bounds for row in range(self.height))
        cells = [QgsGeometry.fromRect(QgsRectangle(*box)) for box in boxes]
        return np.repeat(self.measured(cells, context), self.width)


class Outline:
    """Polygons, in a grid's CRS."""

    def __init__(self, geometry: QgsGeometry) -> None:
        self.box = geometry.boundingBox()
        geometry.convertToStraightSegment()
        self._vector = (
            None if geometry.isEmpty() else gdal.OpenEx(geometry.asJson(), gdal.OF_VECTOR)
        )

    def contains(self, grid: Grid) -> np.ndarray:
        """Which cells have their centre inside, whether longitudes start at 0° or at -180°."""
        turns = (-360, 0, 360) if grid.crs.isGeographic() else (0,)
        return np.any([self._burn(replace(grid, left=grid.left + turn)) for turn in turns], 0)

    def _burn(self, grid: Grid) -> np.ndarray:
        if not (self._vector and self.box.intersects(QgsRectangle(*grid.bounds))):
            return np.zeros(grid.width * grid.height, dtype=bool)
        canvas = gdal.GetDriverByName("MEM").Create("", grid.width, grid.height)
        canvas.SetGeoTransform(grid.geotransform)
        layer = self._vector.GetLayer()
        canvas.SetSpatialRef(
            layer.GetSpatialRef()
        )  # the same on both, so that GDAL transforms nothing
        gdal.RasterizeLayer(canvas, [1], layer, burn_values=[1])
        return np.frombuffer(canvas.ReadRaster(), np.uint8) > 0
