"""Raster outputs: tiled, compressed GeoTIFF."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np
from osgeo import gdal
from qgis.core import Qgis

from ...core.errors import GnnwrError
from ...core.labels import class_codes
from ..mapping import TILE, Tile
from ..reading.grid import Grid
from ..run import Run
from .class_styles import colour_of
from .failures import checked

NO_DATA = float(np.finfo(np.float32).min)
NO_CLASS = -(2**31)
_OPTIONS = [
    "TILED=YES",
    "COMPRESS=DEFLATE",
    "ZLEVEL=1",
    "INTERLEAVE=BAND",
    "BIGTIFF=IF_SAFER",
]


def _attribute_table(labels: list[str]) -> gdal.RasterAttributeTable:
    table = gdal.RasterAttributeTable()
    table.CreateColumn("Value", gdal.GFT_Integer, gdal.GFU_MinMax)
    table.CreateColumn("Class", gdal.GFT_String, gdal.GFU_Name)
    for name, use in (("Red", gdal.GFU_Red), ("Green", gdal.GFU_Green), ("Blue", gdal.GFU_Blue)):
        table.CreateColumn(name, gdal.GFT_Integer, use)
    for row, (code, label) in enumerate(zip(class_codes(labels), labels, strict=True)):
        for column, value in enumerate((code, label, *colour_of(row).getRgb()[:3])):
            table.SetValueAsString(row, column, str(value))
    return table


class GeoTiff:
    """One band for each of `columns`; with none given, for each column of the first tile.
    With `labels` the bands hold classes, and get an attribute table of their names and colours."""

    def __init__(
        self,
        run: Run,
        name: str,
        grid: Grid,
        columns: list[str] | None = None,
        block: int = TILE,
        labels: Sequence[str] = (),
    ) -> None:
        self.destination = run.results[name] = run.get("OutputLayer", name)
        self.path, self.grid, self.columns, self.block = (
            run.staged(self.destination),
            grid,
            columns,
            block,
        )
        self.labels = list(labels)
        self.no_data = NO_CLASS if labels else NO_DATA
        self.dataset: gdal.Dataset | None = None
        run.writers.push(self._close)

    def _create(self, columns: list[str]) -> gdal.Dataset:
        grid, options = (
            self.grid,
            [
                *_OPTIONS,
                f"PREDICTOR={2 if self.labels else 3}",
                f"BLOCKXSIZE={self.block}",
                f"BLOCKYSIZE={self.block}",
            ],
        )
        kind = gdal.GDT_Int32 if self.labels else gdal.GDT_Float32
        with checked(self.destination):
            dataset = gdal.GetDriverByName("GTiff").Create(
                self.path, grid.width, grid.height, len(columns), kind, options
            )
        dataset.SetGeoTransform(grid.geotransform)
        dataset.SetProjection(grid.crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))
        for number, column in enumerate(columns, 1):
            dataset.GetRasterBand(number).SetNoDataValue(self.no_data)
            dataset.GetRasterBand(number).SetDescription(column)
            if self.labels:
                dataset.GetRasterBand(number).SetDefaultRAT(_attribute_table(self.labels))
        return dataset

    def write(self, tile: Tile) -> None:
        self.columns = self.columns or list(tile.columns)
        self.dataset = self.dataset or self._create(self.columns)
        bands = np.full(
            (len(self.columns), tile.grid.width * tile.grid.height),
            self.no_data,
            dtype=np.int32 if self.labels else np.float32,
        )
        bands[:, tile.cells] = np.nan_to_num(
            [tile.columns[column] for column in self.columns], nan=self.no_data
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
