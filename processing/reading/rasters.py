"""Covariate rasters, read at points."""

from __future__ import annotations

import csv
import re

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRectangle,
)
from qgis.PyQt import sip

from ...core.errors import InputError
from ...core.progress import Progress
from ...core.storage.description import Origin
from ..files import open_quietly, path_of
from ..run import Run
from .bands import alpha_bands, as_array, class_names, is_mask, numbered
from .coordinates import Crs, lon_lat, turns_towards
from .datums import transformed
from .grid import Grid
from .times import TimeAxis

WINDOW = 256  # cells across, read at a time: the usual tile of a GeoTIFF
_ROUNDING = 1e-9  # of a cell: a point on an edge must not change sides by rounding alone
_EAST = re.compile(r"degrees?_?e(ast)?", re.IGNORECASE)  # as the CF conventions spell it


def _in_range(values: np.ndarray, limits: QgsRasterRange) -> np.ndarray:
    """An end that is NaN is open."""
    kind, ends = limits.bounds(), QgsRasterRange.BoundsType
    low, high = limits.min(), limits.max()
    below = values < low if kind in (ends.IncludeMinAndMax, ends.IncludeMin) else values <= low
    above = values > high if kind in (ends.IncludeMinAndMax, ends.IncludeMax) else values >= high
    return ~(below | above)


def _declares_degrees(dataset: gdal.Dataset | None) -> bool:
    """A NetCDF names the units of its axes, and often no CRS."""
    if dataset is None or dataset.GetMetadata("GEOLOCATION"):
        return False
    about = dataset.GetMetadata()
    return any(key.endswith("#units") and _EAST.fullmatch(text) for key, text in about.items())


class Raster:
    """Gives the value of the cell under each point, in training and in prediction alike, so class
    codes are never interpolated. Make it on the main thread; it can then be read on any."""

    def __init__(self, layer: QgsRasterLayer, name: str, usual_crs: Crs, run: Run) -> None:
        self.name, self.context = name.strip(), run.context.transformContext()
        self.provider, every = layer.dataProvider().clone(), range(1, layer.bandCount() + 1)
        sip.transferback(self.provider)  # or nobody owns the clone, and its file stays open
        is_gdal = layer.providerType() == "gdal"
        dataset = open_quietly(layer.source(), gdal.OF_RASTER) if is_gdal else None
        self.alpha = alpha_bands(layer)
        self.masks = [band for band in self.alpha if is_mask(layer, band)]
        self.bands = numbered(self.name, [band for band in every if band not in self.masks])
        self.labels = {band: self.provider.bandDescription(band).strip() for band in every}
        self.classes = {band: names for band in every if (names := class_names(layer, band))}
        self.axis, self.follows_time = TimeAxis.of(layer, dataset), False
        # QGIS would compare scaled values with the unscaled no-data value.
        self.no_data = {band: self._scaled_no_data(band) for band in every}
        for band in every:
            self.provider.setUseSourceNoDataValue(band, False)
        crs, extent = layer.crs(), layer.extent()
        if not crs.isValid() and usual_crs.isValid():
            crs = lon_lat() if _declares_degrees(dataset) else usual_crs
            run.progress.note(
                f"The raster '{self.name}' has no CRS, and is taken to be in "
                f"{crs.userFriendlyIdentifier()}."
            )
        size = (extent.width() / layer.width(), extent.height() / layer.height())
        self.grid = Grid(
            crs, extent.xMinimum(), extent.yMaximum(), *size, layer.width(), layer.height()
        )

    def _scaled_no_data(self, band: int) -> float:
        source = self.provider
        if not (source.sourceHasNoDataValue(band) and source.useSourceNoDataValue(band)):
            return np.nan
        return source.sourceNoDataValue(band) * source.bandScale(band) + source.bandOffset(band)

    def follow_time(self, has_dates: bool) -> None:
        """Makes it one covariate, for which each point takes the band of its own time."""
        if self.axis is None:
            return
        if not has_dates:
            raise InputError(
                f"The raster '{self.name}' has a band for each date from {self.axis}, so the time "
                "field must hold dates too. Convert it with make_date() in the field calculator."
            )
        self.axis.require_one_band_a_time(self.name)
        self.bands, self.follows_time = {self.name: int(self.axis.bands[0])}, True

    @property
    def band_labels(self) -> dict[str, str]:
        """Each covariate's band name, if the names tell the bands of a stack apart."""
        labels = {name: self.labels[band] for name, band in self.bands.items()}
        distinct = {label.casefold() for label in labels.values() if label}
        return labels if len(distinct) == len(labels) > 1 else {}

    def arrange_as_trained(self, origin: Origin, used: list[str]) -> None:
        """Gives each of a stack's covariates the band that it had in training."""
        own = re.compile(re.escape(self.name) + r"_\d+", re.IGNORECASE)
        trained, every = list(filter(own.fullmatch, origin.rasters)), list(self.labels)
        plain = [band for band in every if band not in self.alpha]
        if len(plain) == 1 and not trained:
            self.bands = {self.name: plain[0]}
        if not trained or len(every) == 1:
            return
        named = {self.labels[band].casefold(): band for band in reversed(every)}
        if origin.band_names.keys() >= set(trained) and any(named):
            wanted = {name: origin.band_names[name] for name in trained if name in used}
            labels = [label.casefold() for label in self.labels.values()]
            if unclear := [each for each in wanted.values() if labels.count(each.casefold()) != 1]:
                raise InputError(
                    f"The model needs one band named '{unclear[0]}' in the raster '{self.name}', "
                    f"whose bands are: {', '.join(filter(None, self.labels.values()))}. Name "
                    "them as in training."
                )
            self.bands = {name: named[label.casefold()] for name, label in wanted.items()}
        elif len(trained) in (len(every), len(plain)):
            self.bands = numbered(self.name, every if len(trained) == len(every) else plain)
        else:
            raise InputError(
                f"The raster '{self.name}' has {len(every)} bands, but had {len(trained)} in "
                "training, and no names tell which is which. Give it the same bands, in order."
            )
        self.masks = [band for band in self.masks if band not in self.bands.values()]

    def _cells(self, coords: np.ndarray, crs: Crs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which points are inside, with their columns and rows."""
        grid = self.grid
        x, y = transformed(coords, crs, grid.crs, self.context).T
        if grid.crs.isGeographic():
            x = x + turns_towards(x, grid.left + grid.width * grid.dx / 2)
        cells = np.column_stack([(x - grid.left) / grid.dx, (grid.top - y) / grid.dy]) + _ROUNDING
        size = np.array([grid.width, grid.height])
        inside = np.flatnonzero(((cells >= 0) & (cells <= size + 2 * _ROUNDING)).all(1))
        column, row = np.minimum(cells[inside].astype(int), size - 1).T
        return inside, column, row

    def sample(
        self, coords: np.ndarray, crs: Crs, times: np.ndarray, progress: Progress
    ) -> dict[str, np.ndarray]:
        """NaN outside the raster, and where it has no data."""
        grid, (inside, column, row) = self.grid, self._cells(coords, crs)
        values = {name: np.full(len(coords), np.nan) for name in self.bands}
        own_band = np.zeros(len(inside), dtype=int)
        if self.axis and self.follows_time:
            own_band = self.axis.bands_at(times[inside])
        window = (own_band * grid.height + row // WINDOW) * grid.width + column // WINDOW
        order = np.argsort(window, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(window[order])) + 1) if len(inside) else []
        for number, some in enumerate(groups):
            progress.done(number / len(groups))
            left, top = column[some].min(), row[some].min()
            part = grid.window(left, top, column[some].max() - left + 1, row[some].max() - top + 1)
            cells = (row[some] - top, column[some] - left)
            shown = np.all([self._read(band, part, cells) > 0 for band in self.masks], 0)
            bands = {self.name: int(own_band[some[0]])} if self.follows_time else self.bands
            for name, band in bands.items():
                if band:
                    found = self._read(band, part, cells)
                    values[name][inside[some]] = np.where(shown, found, np.nan)
        return values

    def _read(self, band: int, part: Grid, cells: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """QGIS applies the band's scale and offset."""
        block = self.provider.block(band, QgsRectangle(*part.bounds), part.width, part.height)
        precision = np.float32 if block.dataType() == Qgis.DataType.Float32 else np.float64
        values = as_array(block, self.name)[cells]
        with np.errstate(over="ignore"):
            no_data = float(precision(self.no_data[band]))
        empty = ~np.isfinite(values) | np.isclose(values, no_data, rtol=1e-14, atol=0)
        for limits in self.provider.userNoDataValues(band):
            empty |= _in_range(values, limits)
        return np.where(empty, np.nan, values)


def as_raster(layer: QgsMapLayer, run: Run) -> QgsRasterLayer:
    """Given only a path, Processing opens a NetCDF or a GeoPackage as a vector or a mesh."""
    name, source = layer.name(), layer.source()
    if not isinstance(layer, QgsRasterLayer):
        source = path_of(layer)
    dataset = open_quietly(source, gdal.OF_RASTER) if source == path_of(layer) else None
    if dataset and not dataset.RasterCount:
        parts = [address for address, _ in dataset.GetSubDatasets()]
        raise InputError(f"'{name}' holds several rasters. Give one of: {', '.join(parts)}.")
    if dataset and not isinstance(layer, QgsRasterLayer):
        hint = QgsProcessingUtils.LayerHint.Raster
        layer = QgsProcessingUtils.mapLayerFromString(source, run.context, True, hint)
    if not (isinstance(layer, QgsRasterLayer) and layer.isValid() and layer.width()):
        raise InputError(f"'{name}' is not a raster with cells that can be read.")
    return layer


def listed(run: Run, parameter: str) -> list[str]:
    return next(csv.reader([run.get("String", parameter)], skipinitialspace=True))


def listed_names(run: Run, parameter: str, layers: list[QgsMapLayer], what: str) -> list[str]:
    names = listed(run, parameter) or [each.name() for each in layers]
    if len(names) != len(layers) or not all(names):
        raise InputError(f"There are {len(layers)} {what}, so give {len(layers)} names for them.")
    return names


def take_rasters(run: Run, usual_crs: Crs) -> list[Raster]:
    """A raster without a CRS is taken to be in `usual_crs`, the samples'."""
    layers = run.layers("RASTERS")
    names = listed_names(run, "RASTER_NAMES", layers, "rasters")
    return [
        Raster(as_raster(layer, run), name, usual_crs, run)
        for layer, name in zip(layers, names, strict=True)
    ]


def fit_to_model(raster: Raster, origin: Origin, used: list[str], time_field: str) -> None:
    if time_field and raster.axis and raster.name.lower() in map(str.lower, used):
        raster.follow_time(time_field in origin.dates)
    else:
        raster.arrange_as_trained(origin, used)


def sample_all(
    rasters: list[Raster], coords: np.ndarray, crs: Crs, times: np.ndarray, progress: Progress
) -> dict[str, np.ndarray]:
    """`times` are in days since 1970, and matter only to a raster that follows time."""
    columns: dict[str, np.ndarray] = {}
    for number, raster in enumerate(rasters):
        part = progress.part(number / len(rasters), (number + 1) / len(rasters))
        columns |= raster.sample(coords, crs, times, part)
    return columns


def distinct_names(rasters: list[Raster]) -> list[str]:
    names = [name for raster in rasters for name in raster.bands]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two rasters are named '{repeated[0]}'. Rename a layer, or give names for the rasters."
        )
    return names
