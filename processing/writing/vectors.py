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
    QgsProperty,
    QgsVectorFileWriter,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMetaType

from ...core.errors import GnnwrError
from ...core.labels import CLASS, are_codes
from ...core.naming import fresh_names, whole_names
from ..reading.coordinates import Crs
from ..run import Run
from .destinations import Destination
from .failures import checked

NUMBER, WHOLE, TEXT = QMetaType.Type.Double, QMetaType.Type.LongLong, QMetaType.Type.QString
_WHOLE_COLUMNS = ("fold", "cluster", "outside", "suspect", "rank", CLASS)
# The start of a text that a spreadsheet would run. In an XLSX file, a text cell is never run.
_FORMULA = {".csv": re.compile(r"\s*[=+@-]"), ".ods": re.compile(r"of:=")}


def _is_whole(column: str) -> bool:
    return column in _WHOLE_COLUMNS or column.startswith("sig_")


def make_fields(kinds: dict[str, QMetaType.Type], start: QgsFields | None = None) -> QgsFields:
    fields = QgsFields(start) if start else QgsFields()
    for name, kind in kinds.items():
        fields.append(QgsField(name, kind))
    return fields


def unbounded(fields: QgsFields) -> QgsFields:
    """A GeoPackage lets text outgrow its field, but QGIS would refuse to copy it."""
    free = QgsFields()
    for field in fields:
        if field.type() == TEXT:
            field.setLength(0)
        free.append(field)
    return free


def _geopackage_options(fields: QgsFields) -> list[str]:
    """The input's fid may repeat or be out of order, so it stays an ordinary field."""
    key = "out_fid" if fields.lookupField("fid") >= 0 else "fid"
    own = whole_names([key, "geom"], fields.names())
    return [f"FID={own[key]}", f"GEOMETRY_NAME={own['geom']}"]


class Sink:
    """A file is written aside and moved into place when the run succeeds. Every write is
    checked."""

    def __init__(
        self, run: Run, name: str, fields: QgsFields, geometry: Qgis.WkbType, crs: Crs
    ) -> None:
        self.run, target = run, Destination.of(run, name)
        self.formula = _FORMULA.get(Path(target.file).suffix.lower())
        if target.replaces_file and not run.value(name).startswith("ogr:"):
            self.destination = target.file
            self._load_on_completion(name)
            self.sink = self._writer(run.staged(target.file), fields, geometry, crs)
        else:
            keys: tuple[Any, ...] = (QgsFeatureSink.SinkFlag.RegeneratePrimaryKey,)
            if re.match(r"ogr:.*\.gpkg", str(run.value(name)), re.IGNORECASE):
                keys = (QgsFeatureSink.SinkFlags(), {"layerOptions": _geopackage_options(fields)})
            try:
                self.sink, self.destination = run.get("Sink", name, fields, geometry, crs, *keys)
            except QgsProcessingException as error:
                raise GnnwrError(str(error)) from error
        run.writers.push(self._close)
        run.results[name] = self.destination

    def _load_on_completion(self, name: str) -> None:
        """Under the file's full name, which the user may have given without its ending."""
        value = self.run.parameters[name]
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = QgsProcessingOutputLayerDefinition(value)
            value.sink = QgsProperty.fromValue(self.destination)
            self.run.algorithm.parameterAsOutputLayer({name: value}, name, self.run.context)

    def _writer(
        self, path: str, fields: QgsFields, geometry: Qgis.WkbType, crs: Crs
    ) -> QgsVectorFileWriter:
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName = QgsVectorFileWriter.driverForExtension(Path(path).suffix)
        options.fileEncoding = "UTF-8"
        options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
        layer_options = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
        if options.driverName == "GPKG":
            fields, layer_options = unbounded(fields), _geopackage_options(fields)
        elif options.driverName == "FlatGeobuf":
            layer_options = ["SPATIAL_INDEX=NO"]  # the index would reorder the features
        options.layerOptions = layer_options
        writer = QgsVectorFileWriter.create(
            path, fields, geometry, crs, self.run.context.transformContext(), options
        )
        if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
            raise GnnwrError(f"Cannot write {self.destination}: {writer.errorMessage()}")
        return writer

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
            feature.setAttributes([self.as_text(cell) for cell in row])
            feature.setGeometry(next(shapes, None) or QgsGeometry())
        self.add(features)

    def as_text(self, cell: Any) -> Any:
        is_formula = self.formula and isinstance(cell, str) and self.formula.match(cell)
        return f"'{cell}" if is_formula else cell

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
    """The input's features, with more columns. `names` maps each column to its field. With
    `labels`, the likeliest class is written as its label."""

    def __init__(
        self,
        run: Run,
        name: str,
        source: QgsProcessingFeatureSource,
        columns: list[str],
        labels: Sequence[str] = (),
    ) -> None:
        is_shapefile = Path(Destination.of(run, name).file).suffix.lower() == ".shp"
        naming = fresh_names if is_shapefile else whole_names
        self.names = naming(columns, source.fields().names())
        if renamed := [
            f"{column} as {field}" for column, field in self.names.items() if column != field
        ]:
            aim = "fit ten characters and overwrite" if is_shapefile else "overwrite"
            run.feedback.pushInfo(f"To {aim} nothing, these are written: {', '.join(renamed)}.")
        kinds = {
            field: WHOLE if _is_whole(column) else NUMBER for column, field in self.names.items()
        }
        self.words = {}
        if CLASS in self.names and not are_codes(list(labels)):
            self.words, kinds[self.names[CLASS]] = dict(enumerate(labels, 1)), TEXT
        self.sink = Sink(
            run, name, make_fields(kinds, source.fields()), source.wkbType(), source.sourceCrs()
        )

    def add(self, features: list[QgsFeature], columns: dict[str, np.ndarray]) -> None:
        values = {name: cells(columns[name], _is_whole(name)) for name in self.names}
        if self.words:
            values[CLASS] = [self.sink.as_text(self.words.get(code)) for code in values[CLASS]]
        for feature, row in zip(features, zip(*values.values(), strict=True), strict=True):
            feature.setAttributes([*feature.attributes(), *row])
        self.sink.add(features)
