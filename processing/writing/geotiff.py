"""Raster outputs: tiled, compressed GeoTIFF."""

from __future__ import annotations

from contextlib import nullcontext, suppress

import numpy as np
from osgeo import gdal
from qgis.core import Qgis

from ...core.errors import GnnwrError
from ..mapping import TILE, Tile
from ..reading.grid import Grid
from ..run import Run
from .failures import checked

NO_DATA = float(np.finfo(np.float32).min)
_OPTIONS = [
    "TILED=YES",
    "COMPRESS=DEFLATE",
    "PREDICTOR=3",
    "ZLEVEL=1",
    "INTERLEAVE=BAND",
    "BIGTIFF=IF_SAFER",
]


class GeoTiff:
    """One band for each of `columns`; with none given, for each column of the first tile."""

    def __init__(
        self, run: Run, name: str, grid: Grid, columns: list[str] | None = None, block: int = TILE
    ) -> None:
        self.destination = run.results[name] = run.get("OutputLayer", name)
        self.path, self.grid, self.columns, self.block = (
            run.staged(self.destination),
            grid,
            columns,
            block,
        )
        self.dataset: gdal.Dataset | None = None
        run.writers.push(self._close)

    def _create(self, columns: list[str]) -> gdal.Dataset:
        grid, options = (
            self.grid,
            [*_OPTIONS, f"BLOCKXSIZE={self.block}", f"BLOCKYSIZE={self.block}"],
        )
        with checked(self.destination):
            dataset = gdal.GetDriverByName("GTiff").Create(
                self.path, grid.width, grid.height, len(columns), gdal.GDT_Float32, options
            )
        dataset.SetGeoTransform(grid.geotransform)
        dataset.SetProjection(grid.crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))
        for number, column in enumerate(columns, 1):
            dataset.GetRasterBand(number).SetNoDataValue(NO_DATA)
            dataset.GetRasterBand(number).SetDescription(column)
        return dataset

    def write(self, tile: Tile) -> None:
        self.columns = self.columns or list(tile.columns)
        self.dataset = self.dataset or self._create(self.columns)
        bands = np.full(
            (len(self.columns), tile.grid.width * tile.grid.height), NO_DATA, dtype=np.float32
        )
        bands[:, tile.cells] = np.nan_to_num(
            [tile.columns[column] for column in self.columns], nan=NO_DATA
        )
        with checked(self.destination):
            self.dataset.WriteRaster(
                tile.column, tile.row, tile.grid.width, tile.grid.height, bands.tobytes()
            )
            for number in range(1, len(bands) + 1):
                self.dataset.GetRasterBand(
                    number
                ).FlushCache()  # or GDAL's cache would grow with the raster

    def _close(self, error: type[BaseException] | None, *_: object) -> None:
        with suppress(GnnwrError) if error else nullcontext(), checked(self.destination):
            dataset, self.dataset = self.dataset, None
            if dataset:
                dataset.FlushCache()
            del dataset  # closes the file
