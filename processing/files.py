"""The files behind layers."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsMapLayer, QgsProviderRegistry


def open_quietly(source: str | Path, kind: int = 0, *options: str) -> gdal.Dataset | None:
    """None if GDAL cannot open it, whether or not some plugin has asked GDAL to raise."""
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        with suppress(RuntimeError):
            return gdal.OpenEx(str(source), kind, open_options=list(options))
        return None
    finally:
        gdal.PopErrorHandler()


def source_parts(layer: QgsMapLayer) -> dict[str, str]:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())


def path_of(layer: QgsMapLayer) -> str:
    return source_parts(layer).get("path") or ""


def side_files(name: str) -> set[str]:
    """The names under which GDAL and QGIS keep a file's statistics, overviews and journal."""
    return {name + end for end in (".aux.xml", ".ovr", ".msk", ".vat.dbf", "-wal", "-shm")}


def with_companions(path: str | Path) -> list[Path]:
    """The file and those that it is read with, such as a Shapefile's table or a VRT's tiles."""
    dataset = open_quietly(path) if Path(path).is_file() else None
    return [Path(each) for each in (path, *((dataset and dataset.GetFileList()) or ()))]


def same_file(first: str | Path, second: str | Path) -> bool:
    """Also through a link, or in another letter case."""
    with suppress(OSError):
        return Path(first).is_file() and Path(first).samefile(second)
    return False
