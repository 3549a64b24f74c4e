"""Catches every failure that GDAL meets while it writes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from osgeo import gdal

from ...core.errors import GnnwrError


@contextmanager
def checked(destination: str) -> Iterator[None]:
    """GDAL raises only if some plugin has asked it to, and QGIS's writer drops some failures,
    such as a Shapefile's on a full disk. A handler sees them all."""
    failures: list[str] = []
    gdal.PushErrorHandler(
        lambda level, _, text: failures.append(text) if level >= gdal.CE_Failure else None
    )
    try:
        yield
    except RuntimeError as error:
        failures.append(str(error))
    finally:
        gdal.PopErrorHandler()
    if failures:
        raise GnnwrError(f"Cannot write {destination}: {failures[0]}")
