"""Covariate rasters, read at points."""

from __future__ import annotations

import numpy as np
from qgis.core import Qgis, QgsCoordinateTransformContext, QgsRasterLayer, QgsRectangle

from ...core.errors import InputError
from ...core.progress import Progress
from .coordinates import Crs, transformed
from .grid import Grid

WINDOW = 1024


def band_names(layer: QgsRasterLayer, name: str) -> dict[str, int]:
    """A single band takes the layer's name; several are NAME_1, NAME_2 and so on."""
    provider, name = layer.dataProvider(), name.strip()
    bands = [
        b
        for b in range(1, layer.bandCount() + 1)
        if provider.colorInterpretation(b) != Qgis.RasterColorInterpretation.AlphaBand
    ]
    return {name if len(bands) == 1 else f"{name}_{band}": band for band in bands}


class Raster:
    """Gives the value of the cell under each point, in training and in prediction alike, so class
    codes are never interpolated. Make it on the main thread; it can then be read on any."""

    def __init__(
        self, layer: QgsRasterLayer, name: str, context: QgsCoordinateTransformContext
    ) -> None:
        if not (isinstance(layer, QgsRasterLayer) and layer.isValid() and layer.width()):
            raise InputError(f"'{layer.name()}' is not a raster with cells that can be read.")
        self.name, self.bands, self.context = name.strip(), band_names(layer, name), context
        self.provider = layer.dataProvider().clone()
        self.masks = [
            band for band in range(1, layer.bandCount() + 1) if band not in self.bands.values()
        ]
        extent = layer.extent()
        size = (extent.width() / layer.width(), extent.height() / layer.height())
        self.grid = Grid(
            layer.crs(), extent.xMinimum(), extent.yMaximum(), *size, layer.width(), layer.height()
        )

    def sample(self, coords: np.ndarray, crs: Crs, progress: Progress) -> dict[str, np.ndarray]:
        """NaN outside the raster, and where it has no data."""
        grid = self.grid
        x, y = transformed(coords, crs, grid.crs, self.context).T
        if grid.crs.isGeographic():
            x = x + 360 * np.round((grid.left + grid.width * grid.dx / 2 - x) / 360)  # 0° to 360°
        # A point on a cell's edge must not change sides with the rounding of a transformation.
        column, row = (
            np.floor((x - grid.left) / grid.dx + 1e-3),
            np.floor((grid.top - y) / grid.dy + 1e-3),
        )
        inside = np.flatnonzero(
            (column >= 0) & (column < grid.width) & (row >= 0) & (row < grid.height)
        )
        column, row = column[inside].astype(int), row[inside].astype(int)
        values = {name: np.full(len(coords), np.nan) for name in self.bands}
        window = row // WINDOW * grid.width + column // WINDOW
        order = np.argsort(window, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(window[order])) + 1) if len(inside) else []
        for number, some in enumerate(groups):
            progress.done(number / len(groups))
            left, top = column[some].min(), row[some].min()
            part = grid.window(left, top, column[some].max() - left + 1, row[some].max() - top + 1)
            cells = (row[some] - top, column[some] - left)
            shown = np.all([self._read(band, part)[cells] > 0 for band in self.masks], 0)
            for name, band in self.bands.items():
                values[name][inside[some]] = np.where(shown, self._read(band, part)[cells], np.nan)
        return values

    def _read(self, band: int, part: Grid) -> np.ndarray:
        """QGIS applies the band's scale and offset."""
        block = self.provider.block(band, QgsRectangle(*part.bounds), part.width, part.height)
        if not block.isValid() or not block.convert(Qgis.DataType.Float64):
            raise InputError(
                f"The raster '{self.name}' cannot be read. Its file may be damaged or gone."
            )
        values = np.frombuffer(bytes(block.data()), np.float64).reshape(part.height, part.width)
        empty = ~np.isfinite(values)
        if block.hasNoDataValue():
            empty |= np.isclose(values, block.noDataValue(), rtol=1e-7, atol=0)
        for limits in self.provider.userNoDataValues(band):
            empty |= (values >= limits.min()) & (values <= limits.max())
        return np.where(empty, np.nan, values)


def sample_all(
    rasters: list[Raster], coords: np.ndarray, crs: Crs, progress: Progress
) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for number, raster in enumerate(rasters):
        columns |= raster.sample(
            coords, crs, progress.part(number / len(rasters), (number + 1) / len(rasters))
        )
    return columns


def distinct_names(rasters: list[Raster]) -> list[str]:
    names = [name for raster in rasters for name in raster.bands]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two rasters are named '{repeated[0]}'. Rename a layer, or give names for the rasters."
        )
    return names
