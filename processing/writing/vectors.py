"""Vector outputs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingOutputLayerDefinition,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMetaType

from ...core.errors import GnnwrError
from ...core.naming import fresh_names
from ..reading.coordinates import Crs
from ..run import Run
from .failures import checked

NUMBER, WHOLE, TEXT = QMetaType.Type.Double, QMetaType.Type.LongLong, QMetaType.Type.QString
_WHOLE_COLUMNS = ("fold", "cluster", "outside")


def make_fields(kinds: dict[str, QMetaType.Type], start: QgsFields | None = None) -> QgsFields:
    fields = QgsFields(start) if start else QgsFields()
    for name, kind in kinds.items():
        fields.append(QgsField(name, kind))
    return fields


def _target(run: Run, name: str) -> str:
    value = run.parameters.get(name)
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink.valueAsString(run.context.expressionContext())[0]
    return value if isinstance(value, str) else ""


def _file_behind(run: Run, name: str) -> str:
    """The output's file, or "" for a memory layer, a database table or a layer to append to."""
    value, target = run.parameters.get(name), _target(run, name)
    appends = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
    return "" if appends or re.match(r"\w{3,}:", target) or not Path(target).suffix else target


def _geopackage_options(fields: QgsFields) -> list[str]:
    """The input's fid may repeat or be out of order, so it stays an ordinary field."""
    key = "out_fid" if fields.lookupField("fid") >= 0 else "fid"
    own = fresh_names([key, "geom"], fields.names())
    return [f"FID={own[key]}", f"GEOMETRY_NAME={own['geom']}"]


class Sink:
    """A file is written aside and moved into place when the run succeeds. Every write is
    checked."""

    def __init__(
        self, run: Run, name: str, fields: QgsFields, geometry: Qgis.WkbType, crs: Crs
    ) -> None:
        self.run = run
        if file := _file_behind(run, name):
            self.destination = run.get("OutputLayer", name)
            self.sink = self._writer(run.staged(file), fields, geometry, crs)
        else:
            keys: tuple[Any, ...] = (QgsFeatureSink.SinkFlag.RegeneratePrimaryKey,)
            if re.match(r"ogr:.*\.gpkg", _target(run, name), re.IGNORECASE):
                keys = (QgsFeatureSink.SinkFlags(), {"layerOptions": _geopackage_options(fields)})
            try:
                self.sink, self.destination = run.get("Sink", name, fields, geometry, crs, *keys)
            except QgsProcessingException as error:
                raise GnnwrError(str(error)) from error
        run.writers.push(self._close)
        run.results[name] = self.destination

    def _writer(
        self, path: str, fields: QgsFields, geometry: Qgis.WkbType, crs: Crs
    ) -> QgsVectorFileWriter:
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName = QgsVectorFileWriter.driverForExtension(Path(path).suffix)
        options.fileEncoding = "UTF-8"
        options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
        layer_options = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
        if options.driverName == "GPKG":
            self._refuse_to_drop_layers()
            layer_options = _geopackage_options(fields)
        elif options.driverName == "FlatGeobuf":
            layer_options = ["SPATIAL_INDEX=NO"]  # the index would reorder the features
        options.layerOptions = layer_options
        writer = QgsVectorFileWriter.create(
            path, fields, geometry, crs, self.run.context.transformContext(), options
        )
        if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
            raise GnnwrError(f"Cannot write {self.destination}: {writer.errorMessage()}")
        return writer

    def _refuse_to_drop_layers(self) -> None:
        if Path(self.destination).is_file():
            layers = QgsProviderRegistry.instance().querySublayers(self.destination)
            if len(names := [each.name() for each in layers if each.name() != "layer_styles"]) > 1:
                raise GnnwrError(
                    f"Replacing {self.destination} would lose its layers {', '.join(names)}. "
                    "Choose another file, or 'Save to GeoPackage' to add a layer to it."
                )

    def add(self, features: list[QgsFeature]) -> None:
        for start in range(0, len(features), 5000):
            self.run.check_cancelled()
            with checked(self.destination):
                if not self.sink.addFeatures(
                    features[start : start + 5000], QgsFeatureSink.Flag.FastInsert
                ):
                    raise RuntimeError(self.sink.lastError())

    def add_rows(
        self, rows: Iterable[Sequence[Any]], geometries: Iterable[QgsGeometry] = ()
    ) -> None:
        features, shapes = [], iter(geometries)
        for row in rows:
            features.append(feature := QgsFeature())
            feature.setAttributes(list(row))
            feature.setGeometry(next(shapes, None) or QgsGeometry())
        self.add(features)

    def _close(self, error: type[BaseException] | None, *_: object) -> None:
        with suppress(GnnwrError) if error else nullcontext(), checked(self.destination):
            problem = "" if self.sink.flushBuffer() else self.sink.lastError()
            sip.delete(self.sink)  # a file is only whole once its writer is gone
            if problem:
                raise RuntimeError(problem)


def cells(values: np.ndarray, whole: bool = False) -> list[Any]:
    """Python's own numbers, with None for NaN: a NumPy scalar would make a GeoPackage lose the
    row."""
    known = np.isfinite(values)
    result = np.full(len(values), None)
    result[known] = values[known].astype(np.int64 if whole else float).tolist()
    return result.tolist()


class ExtendedLayer:
    """The input's features, with more columns. `names` maps each column to its field."""

    def __init__(
        self, run: Run, name: str, source: QgsProcessingFeatureSource, columns: list[str]
    ) -> None:
        self.names = fresh_names(columns, source.fields().names())
        if renamed := [
            f"{column} as {field}" for column, field in self.names.items() if column != field
        ]:
            run.feedback.pushInfo(
                "To fit ten characters and overwrite nothing, these are written: "
                f"{', '.join(renamed)}."
            )
        kinds = {
            field: WHOLE if column in _WHOLE_COLUMNS else NUMBER
            for column, field in self.names.items()
        }
        self.sink = Sink(
            run, name, make_fields(kinds, source.fields()), source.wkbType(), source.sourceCrs()
        )

    def add(self, features: list[QgsFeature], columns: dict[str, np.ndarray]) -> None:
        rows = zip(
            *(cells(columns[name], name in _WHOLE_COLUMNS) for name in self.names), strict=True
        )
        for feature, row in zip(features, rows, strict=True):
            feature.setAttributes([*feature.attributes(), *row])
        self.sink.add(features)
