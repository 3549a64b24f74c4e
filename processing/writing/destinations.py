"""Where outputs go. Whatever would lose data or fail to write is refused before any work."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsDataProvider,
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ...core.errors import InputError
from ...core.storage.atomic import check_replaceable, replacing
from ..files import open_quietly, path_of, same_file, source_parts, with_companions
from ..run import Run

_PROJECTS, _STYLES = "qgis_projects", "layer_styles"  # tables that QGIS keeps in a database
_ONE_LAYER = ("GTiff", "XYZ")  # raster drivers; the second also opens a CSV of a regular grid


@dataclass(frozen=True)
class Destination:
    file: str = ""  # empty for a temporary output, or a table on a server
    table: str = ""  # if only this table of the file is written
    appends: bool = False

    @classmethod
    def of(cls, run: Run, name: str) -> Destination:
        value, text = run.parameters.get(name), run.value(name)
        appends = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
        if not isinstance(text, str) or text in ("", "TEMPORARY_OUTPUT"):
            return cls()
        if re.match(r"(ogr|spatialite):", text):
            address = QgsDataSourceUri(text.partition(":")[2])
            return cls(address.database() or text.partition(":")[2], address.table(), appends)
        if re.match(r"\w{3,}:", text):
            return cls()
        if appends:
            parts = QgsProviderRegistry.instance().decodeUri("ogr", text)
            return cls(parts["path"], parts["layerName"] or "", appends)
        parameter = run.algorithm.parameterDefinition(name)
        if parameter.type() == "sink" and not Path(text).suffix:
            text += f".{parameter.defaultFileExtension()}"
        return cls(text)

    @property
    def replaces_file(self) -> bool:
        return bool(self.file) and not (self.table or self.appends)

    def overwrites(self, layer: QgsMapLayer) -> bool:
        """Whether this is the very file, or table, that the layer shows."""
        if not same_file(self.file, path_of(layer)):
            return False
        return not self.table or self.table.lower() == _table_of(layer).lower()


def _table_of(layer: QgsMapLayer) -> str:
    parts = source_parts(layer)
    if parts.get("layerName") or not isinstance(layer, QgsVectorLayer):
        return parts.get("layerName") or ""
    dataset = open_quietly(parts["path"], gdal.OF_VECTOR)
    return dataset.GetLayer(int(parts.get("layerId") or 0)).GetName() if dataset else ""


def _inputs(run: Run) -> Iterator[tuple[str, str, QgsMapLayer | None]]:
    """Each input's parameter, file and layer."""
    for parameter in run.algorithm.parameterDefinitions():
        name, kind = parameter.name(), parameter.type()
        if kind == "file" and run.given(name):
            yield name, run.get("File", name), None
        elif kind in ("source", "multilayer") and run.given(name):
            for layer in run.layers(name):
                joins = layer.vectorJoins() if isinstance(layer, QgsVectorLayer) else []
                for each in (layer, *(join.joinLayer() for join in joins)):
                    if each is not None and (path := path_of(each)):
                        yield name, path, each


def _refuse_over_inputs(run: Run, destination: Destination) -> None:
    replaced = with_companions(destination.file)
    for name, path, layer in _inputs(run):
        if destination.table:
            lost = layer is not None and destination.overwrites(layer)
        else:
            lost = any(same_file(a, b) for a in with_companions(path) for b in replaced)
        if lost:
            label = run.algorithm.parameterDefinition(name).description()
            raise InputError(
                f"Writing {destination.file} would destroy an input of this run ({label}). "
                "Choose another file."
            )


def _other_content(path: str) -> str:
    """What the file holds beyond the one layer that a rerun would replace."""
    tables, raster = [], open_quietly(path, gdal.OF_RASTER)
    vector = open_quietly(path, gdal.OF_VECTOR, "LIST_ALL_TABLES=YES")
    if vector:
        numbers = [n for n in range(vector.GetLayerCount()) if not vector.IsLayerPrivate(n)]
        tables = [name for n in numbers if (name := vector.GetLayer(n).GetName()) != _STYLES]
    if _PROJECTS in tables:
        return "the QGIS project saved in it"
    if raster and (raster.GetSubDatasets() or raster.GetDriver().ShortName not in _ONE_LAYER):
        return "its rasters"
    return f"its layers {', '.join(tables)}" if len(tables) > 1 else ""


def _refuse_wrong_format(kind: str, path: str) -> None:
    suffix = Path(path).suffix.lower()
    if kind == "rasterDestination" and suffix not in (".tif", ".tiff"):
        raise InputError(f"Rasters are written as GeoTIFF, so {path} must end in .tif.")
    if kind != "sink":
        return
    if not (driver := QgsVectorFileWriter.driverForExtension(suffix)):
        raise InputError(f"Cannot write {path}: QGIS knows no such format. End it in .gpkg.")
    about = gdal.GetDriverByName(driver).GetMetadata()
    if "Real" not in about.get("DMD_CREATIONFIELDDATATYPES", ""):
        raise InputError(f"Cannot write {path}: {driver} holds no new fields. End it in .gpkg.")


def _try_writing(destination: Destination) -> None:
    file = Path(destination.file)
    with replacing(file.resolve()):
        if file.is_file():
            file.open("r+b").close()
            if destination.replaces_file:
                check_replaceable(filter(Path.is_file, with_companions(file)))


def _open_layers(run: Run) -> list[QgsMapLayer]:
    stores = (QgsProject.instance(), run.context.project(), run.context.temporaryLayerStore())
    layers = {
        key: layer
        for store in stores
        if store is not None
        for key, layer in store.mapLayers().items()
    }
    return list(layers.values())


def check_outputs(run: Run) -> list[Destination]:
    """Returns the destinations that are open as layers, which must follow the new data."""
    seen: list[tuple[Path, str]] = []
    loaded = []
    for parameter in run.algorithm.destinationParameterDefinitions():
        destination = Destination.of(run, parameter.name())
        if not (file := destination.file):
            continue
        path, table = Path(file).resolve(), destination.table.lower()
        if any(path == other and (table == part or not (table and part)) for other, part in seen):
            raise InputError(f"Two outputs have the same file, {file}. Give each its own.")
        seen.append((path, table))
        if destination.replaces_file:
            _refuse_wrong_format(parameter.type(), file)
        _try_writing(destination)
        if not path.is_file():
            continue
        _refuse_over_inputs(run, destination)
        if destination.replaces_file and (content := _other_content(file)):
            raise InputError(
                f"Replacing {file} would lose {content}. Choose another file, or 'Save to "
                "GeoPackage' to add a layer to one."
            )
        if not destination.appends and layers_over(run, [destination]):
            loaded.append(destination)
    return loaded


def layers_over(run: Run, destinations: list[Destination]) -> list[QgsMapLayer]:
    """The open layers whose data would be replaced."""
    layers = [each for each in _open_layers(run) if any(d.overwrites(each) for d in destinations)]
    for layer in layers:
        if layer.isEditable():
            raise InputError(
                f"The layer '{layer.name()}' is being edited, and an output would replace its "
                "file. Stop editing it, or choose another file."
            )
    return layers


@contextmanager
def following(layers: list[QgsMapLayer]) -> Iterator[None]:
    """The layers let go of their files while those are replaced, and then show the new ones."""
    options = QgsDataProvider.ProviderOptions()
    before = [(layer, layer.providerType(), layer.source()) for layer in layers]
    for layer, provider, _ in before:
        layer.setDataSource("", layer.name(), provider, options)
    try:
        yield
    finally:
        registry = QgsProviderRegistry.instance()
        for layer, provider, source in before:
            layer.setDataSource(source, layer.name(), provider, options)
            if not layer.isValid():  # the new file's one table has another name
                parts = registry.decodeUri(provider, source) | {"layerName": None}
                source = registry.encodeUri(provider, parts)
                layer.setDataSource(source, layer.name(), provider, options)
            layer.triggerRepaint()
