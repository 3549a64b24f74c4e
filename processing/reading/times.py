"""A raster's time axis: the period that each band stands for."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from osgeo import gdal
from qgis.core import Qgis, QgsRasterLayer
from qgis.PyQt.QtCore import QCalendar, QDate, Qt

from ...core.errors import InputError
from .features import days

_SINCE = re.compile(
    r"\s*(year|month|week|day|hour|minute|second)s? since (\d+)-(\d+)(?:-(\d+))?"
    r"(?:[ T]+(\d+)(?::(\d+))?(?::([\d.]+))?)?",
    re.IGNORECASE,
)
_DAYS_IN = {"week": 7, "day": 1, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}
_MONTHS_IN = {"year": 12, "month": 1}
_FIRST_GREGORIAN_YEAR = 1583
_COMMON_YEAR = 2001
# Bands this many days apart stand for whole days, months or years, whenever they are stamped.
_CALENDAR_STEPS = {"D": (1, 1), "M": (28, 31), "Y": (365, 366)}
_SLACK = 1e-6  # of a day, so that rounding moves no time into the period before


def _cf_days(value: float, since: re.Match[str], calendar: str) -> float:
    """A NetCDF time as days since 1970. Climate models have calendars of their own."""
    unit, year, month, day = since[1].lower(), int(since[2]), int(since[3]), int(since[4] or 1)
    if unit in _MONTHS_IN:
        return days(QDate(year, month, day).addMonths(int(value * _MONTHS_IN[unit])))
    clock = zip(since.groups()[4:], ("hour", "minute", "second"), strict=True)
    passed = value * _DAYS_IN[unit] + sum(float(n or 0) * _DAYS_IN[name] for n, name in clock)
    if calendar == "360_day":
        months, rest = divmod(passed + day - 1, 30)
        first = QDate(year, month, 1).addMonths(int(months))
        return days(first) + rest if rest < first.daysInMonth() else np.nan
    if calendar in ("noleap", "365_day"):
        years, rest = divmod(passed + QDate(_COMMON_YEAR, month, day).dayOfYear() - 1, 365)
        date = QDate(_COMMON_YEAR, 1, 1).addDays(int(rest))
        return days(QDate(year + int(years), date.month(), date.day())) + rest % 1
    julian = year < _FIRST_GREGORIAN_YEAR and calendar != "proleptic_gregorian"
    system = QCalendar.System.Julian if julian else QCalendar.System.Gregorian
    return days(QCalendar(system).dateFromParts(year, month, day)) + passed


def _stamp(band: gdal.Band, about: dict[str, str]) -> float | None:
    """The band's time, from NetCDF's or GRIB's metadata, or from a date as its name."""
    own = band.GetMetadata()
    for key, value in own.items():
        axis = key.removeprefix("NETCDF_DIM_")
        if since := _SINCE.match(about.get(f"{axis}#units", "")):
            return _cf_days(float(value), since, about.get(f"{axis}#calendar", "").lower())
    if "GRIB_VALID_TIME" in own:
        return float(own["GRIB_VALID_TIME"].split()[0]) * _DAYS_IN["second"]
    date = QDate.fromString(band.GetDescription(), Qt.DateFormat.ISODate)
    return days(date) if date.isValid() else None


def _periods(stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hours take the nearest band, and a composite of several days starts at its stamp."""
    distinct = np.unique(stamps)
    steps = np.diff(distinct).round(5)
    for unit, (shortest, longest) in _CALENDAR_STEPS.items():
        if shortest <= steps.min() <= longest:
            dates = np.floor(stamps + _SLACK).astype(np.int64).astype("M8[D]").astype(f"M8[{unit}]")
            starts, ends = (each.astype("M8[D]").astype(float) for each in (dates, dates + 1))
            return starts, ends
    usual = float(np.median(steps))
    if usual < 1:
        return stamps - usual / 2, stamps + usual / 2
    return np.floor(stamps + _SLACK), np.floor(stamps + _SLACK) + usual


@dataclass
class TimeAxis:
    bands: np.ndarray
    starts: np.ndarray  # in days since 1970
    ends: np.ndarray

    @classmethod
    def of(cls, layer: QgsRasterLayer, dataset: gdal.Dataset | None) -> TimeAxis | None:
        """The ranges set in the layer's temporal properties come before the file's own."""
        if layer.bandCount() < 2:
            return None
        temporal = layer.temporalProperties()
        ranges = temporal.fixedRangePerBand()
        if temporal.mode() == Qgis.RasterTemporalMode.FixedRangePerBand and ranges:
            starts, ends = np.array([(days(r.begin()), days(r.end())) for r in ranges.values()]).T
            return cls(np.array(list(ranges)), starts, ends + 2 * _SLACK)
        if dataset is None:
            return None
        bands, about = np.arange(1, dataset.RasterCount + 1), dataset.GetMetadata()
        found = [_stamp(dataset.GetRasterBand(band), about) for band in bands.tolist()]
        stamps = np.array(found, dtype=float)
        real = np.isfinite(stamps)  # 30 February is not
        if None in found or len(np.unique(stamps[real])) < 2:
            return None
        return cls(bands[real], *_periods(stamps[real]))

    def require_one_band_a_time(self, name: str) -> None:
        if len(np.unique(self.starts)) < len(self.starts):
            raise InputError(
                f"The raster '{name}' has several bands for each time, such as depths. Make a "
                "raster of one of them, with 'Rearrange bands'."
            )

    def bands_at(self, times: np.ndarray) -> np.ndarray:
        """0 for a time that no band covers."""
        order, times = np.argsort(self.starts), times + _SLACK
        latest = order[np.searchsorted(self.starts[order], times, "right") - 1]
        covered = (self.starts[latest] <= times) & (times < self.ends[latest])
        return np.where(covered, self.bands[latest], 0)

    def __str__(self) -> str:
        first, last = self.starts.min(), self.ends.max() - 3 * _SLACK
        return " to ".join(str(np.datetime64(int(np.floor(each)), "D")) for each in (first, last))
