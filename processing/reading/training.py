"""The inputs that `train` and `validate` share."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsExpression,
    QgsFeatureRequest,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtCore import QMetaType

from ...core import limits
from ...core.data.columns import as_numbers, compact_days, is_compact_date, is_date, with_dates
from ...core.data.strays import strays
from ...core.data.table import Context, Table
from ...core.errors import InputError
from ...core.naming import match_names
from ...core.progress import Progress
from ...core.settings import OPTIONS
from ...core.storage.description import Origin
from ..algorithm import Algorithm
from ..options import add_option, read_settings
from ..run import Run
from .bands import named_classes
from .coordinates import Frame, unwrapped
from .features import columns_of, find_field, iterate, read_all, read_lines, require_geometry
from .rasters import distinct_names, listed, sample_all, take_rasters
from .vectors import VectorCovariates, add_vectors

EXTRAS = {
    "time": (
        "Time field",
        "A date or a number. Samples then count by how near they are in time too.",
    ),
    "exposure": (
        "Exposure field",
        "For counts: the population, area or expected count behind each row.",
    ),
    "order": ("Order field", "What the LSTM scans by, when its order is 'By a field'."),
    "error": (
        "Measurement error field",
        "Each reading's error, as a standard deviation in the target's units. Precise readings "
        "then count for more, and the map is of what an exact one would give.",
    ),
}


def add_rasters(algorithm: Algorithm, help: str) -> None:
    raster = Qgis.ProcessingSourceType.Raster
    algorithm.add(
        QgsProcessingParameterMultipleLayers("RASTERS", "Covariate rasters", raster, optional=True),
        help,
    )

    algorithm.add(
        QgsProcessingParameterString("RASTER_NAMES", "Names for the rasters", optional=True),
        "In order and separated by commas, in place of the layers' names; put a name with a comma "
        "in double quotes. In the modeler, a raster from an earlier step is only called OUTPUT.",
        advanced=True,
    )


class TrainingInputs:
    @staticmethod
    def declare(algorithm: Algorithm) -> None:
        add = algorithm.add
        add(
            QgsProcessingParameterFeatureSource(
                "INPUT", "Samples", [Qgis.ProcessingSourceType.VectorAnyGeometry]
            ),
            "The layer of measurements. A line or a polygon counts as a point in its middle.",
        )
        add(
            QgsProcessingParameterField("TARGET", "Target", None, "INPUT"),
            "The field to predict: numbers, or classes such as soil types. A lab's <0.4 or >1000 "
            "is a value beyond that limit.",
        )
        add(
            QgsProcessingParameterField(
                "FIELDS", "Covariate fields", None, "INPUT", allowMultiple=True, optional=True
            ),
            "Fields that help to explain the target: numbers, dates, booleans or text classes. "
            "Cells may be empty.",
        )
        add_rasters(
            algorithm,
            "Rasters that help to explain the target. Each is known by its layer's name; several "
            "bands become NAME_1, NAME_2 and so on.",
        )
        add_vectors(algorithm, training=True)
        add(
            QgsProcessingParameterString(
                "CATEGORICAL", "Covariates that hold class codes", optional=True
            ),
            "The names of numeric covariates whose values are classes, separated by commas.",
        )
        for name in OPTIONS:
            add_option(algorithm, name)
        for role, (label, help) in EXTRAS.items():
            add(
                QgsProcessingParameterField(role.upper(), label, None, "INPUT", optional=True),
                help,
                advanced=True,
            )
        add(
            QgsProcessingParameterFeatureSource(
                "LINES",
                "Measure distance along",
                [Qgis.ProcessingSourceType.VectorLine],
                optional=True,
            ),
            "Rivers or roads. Distance then follows them, where they share a vertex or one ends "
            "on another.",
            advanced=True,
        )

    def __init__(self, run: Run) -> None:
        self.source, self.lines = run.source("INPUT"), run.source("LINES")
        self.rasters = take_rasters(run, self.source.sourceCrs())
        self.settings = read_settings(run)
        self.target = find_field(self.source, run.get("String", "TARGET"))
        require_geometry(self.source)
        self.fields = list(
            dict.fromkeys(find_field(self.source, name) for name in run.get("Strings", "FIELDS"))
        )
        self.extras = {
            role: find_field(self.source, run.get("String", role.upper()))
            for role in EXTRAS
            if run.given(role.upper())
        }
        for raster in self.rasters if "time" in self.extras else ():
            raster.follow_time(self._has_dated_rows())
        self.class_names = {
            name: raster.classes[band]
            for raster in self.rasters
            for name, band in raster.bands.items()
            if band in raster.classes
        }
        self._note_bands(run.progress)
        self.raster_names = distinct_names(self.rasters)
        if both := set(self.fields) & set(self.raster_names):
            raise InputError(
                f"'{both.pop()}' is both a covariate field and a raster. Choose one of them."
            )
        self.vectors = VectorCovariates(run, self.source.sourceCrs())
        entries = [each.strip() for each in listed(run, "POLYGON_FIELDS") if each.strip()]
        self.vectors.choose(entries, [self.target, *self.fields, *self.raster_names])
        limits.check(
            len(self.fields) + len(self.raster_names) + len(self.vectors.used),
            limits.COVARIATES,
            "covariates",
            "Choose fewer.",
        )
        declared = self._classes(run.get("String", "CATEGORICAL"))
        self.categorical = list(dict.fromkeys([*declared, *self.class_names]))

    def _has_dated_rows(self) -> bool:
        name = self.extras["time"]
        request = QgsFeatureRequest().setFilterExpression(
            f"to_string({QgsExpression.quotedColumnRef(name)}) <> ''"
        )
        first = list(islice(iterate(self.source, request), 1))
        return self._holds_dates(name, columns_of(self.source, first, [name])[name])

    def _note_bands(self, progress: Progress) -> None:
        for raster in self.rasters:
            for band in raster.alpha:
                use = "a mask" if band in raster.masks else "a covariate, since it is no mask"
                progress.note(
                    f"Band {band} of '{raster.name}' is tagged alpha. It is used as {use}."
                )
            if raster.follows_time:
                progress.note(
                    f"'{raster.name}' has a time axis, {raster.axis}. Each row takes the band of "
                    "its own time."
                )
        for name, names in self.class_names.items():
            progress.note(
                f"'{name}' is used as classes, since its attribute table names {len(names):,}, "
                f"such as '{next(iter(names.values()))}'."
            )

    def _sample(
        self, points: np.ndarray, columns: dict[str, np.ndarray], progress: Progress
    ) -> dict[str, np.ndarray]:
        times, timed = np.zeros(0), [each.name for each in self.rasters if each.follows_time]
        if timed:
            times = with_dates(as_numbers(self.extras["time"], columns[self.extras["time"]]))
        sampled = sample_all(self.rasters, points, self.source.sourceCrs(), times, progress)
        for name, values in sampled.items():
            if np.isfinite(points).any() and np.isnan(values).all():
                raise InputError(
                    f"The raster '{name}' has no data at any sample. Check its extent"
                    f"{', its dates' if name in timed else ''} and its CRS."
                )
        crs = self.source.sourceCrs()
        return sampled | self.vectors.sample_for_training(
            points, crs, self.categorical, progress.part(1, 1)
        )

    def _classes(self, text: str) -> list[str]:
        """A multi-band raster's name stands for all its bands."""
        offered = {
            name: [name] for name in (*self.fields, *self.raster_names, *self.vectors.used)
        } | {r.name: list(r.bands) for r in self.rasters}
        listed = [name for name in offered if "," in name and name in text]
        for name in listed:
            text = text.replace(name, "")
        listed += filter(None, map(str.strip, text.split(",")))
        found = match_names(listed, list(offered))
        return [each for name in listed for each in offered.get(found.get(name, name), [name])]

    def _holds_dates(self, name: str, cells: np.ndarray) -> bool:
        if cells.dtype == object:
            first = next(filter(None, cells), "")
            return is_date(first) or is_compact_date(first)
        if compact_days(cells) is not None:
            return True
        return self.source.fields().field(name).type() in (
            QMetaType.Type.QDate,
            QMetaType.Type.QDateTime,
        )

    def read(
        self, run: Run, progress: Progress, also: str = ""
    ) -> tuple[dict[str, Any], np.ndarray, np.ndarray | None]:
        """The arguments for the worker's job, the feature ids, and the column named by `also`."""
        names = list(
            dict.fromkeys(filter(None, (self.target, *self.fields, *self.extras.values(), also)))
        )
        ids, points, columns = read_all(
            self.source, names, progress.part(0, 0.7, "Reading the layer")
        )
        crs = self.source.sourceCrs()
        frame = Frame.choose(
            points, crs, self.settings.recipe.keeps_crs, run.context.transformContext(), progress
        )
        coords = frame.into_checked(points, crs)
        located = points[np.isfinite(points).all(1) & ~strays(coords, frame.crs.isGeographic())]
        sampled = self._sample(points, columns, progress.part(0.7, 1))
        covariates = {name: columns[name] for name in self.fields} | sampled
        for name, values in covariates.items():
            if values.dtype != object and (gaps := int(np.isnan(values).sum())):
                progress.note(
                    f"'{name}' is empty in {gaps:,} of {len(values):,} rows. Those rows are still "
                    "used."
                )
        for name, classes in self.class_names.items():
            covariates[name] = named_classes(covariates[name], classes)
        if crs.isGeographic() and len(located):
            located[:, 0] = unwrapped(located[:, 0])
        extent = [*located.min(0), *located.max(0)] if len(located) else []
        layer_crs, frame_crs = (
            each.toWkt(Qgis.CrsWktVariant.Preferred) for each in (crs, frame.crs)
        )
        lines = read_lines(self.lines, crs, frame) if self.lines is not None else []
        extras, table = {role: columns[name] for role, name in self.extras.items()}, Table(coords)
        if not frame.crs.isGeographic() and crs.isValid():
            earth = Frame.choose(points, crs, False, run.context.transformContext(), progress)
            table.lon_lat = earth.into(points, crs) if earth.crs.isGeographic() else None
        arguments = {
            "table": replace(table, columns=covariates, extras=extras, ids=ids),
            "target": columns[self.target],
            "context": Context(
                self.target, self.categorical, frame.crs.isGeographic(), self.extras, lines
            ),
            "settings": self.settings,
            "notes": list(run.notes),
            "origin": Origin(
                self.source.sourceName(),
                layer_crs,
                extent,
                frame_crs,
                frame.metres_per_unit,
                self.raster_names,
                [name for name in names if self._holds_dates(name, columns[name])],
                band_names={k: v for each in self.rasters for k, v in each.band_labels.items()},
                class_names=self.class_names,
                vectors={name: taken for name, (_, taken) in self.vectors.used.items()},
            ),
        }
        return arguments, ids, columns.get(also)
