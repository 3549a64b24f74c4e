"""A model, with the rasters and constants that supply its covariates."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import Any

import numpy as np
from qgis.core import (
    QgsFeature,
    QgsProcessingFeatureSource,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterString,
)

from ...core.data.columns import are_gaps, as_numbers, is_compact_date, is_date, with_dates
from ...core.data.table import Table
from ...core.errors import InputError
from ...core.naming import match_names
from ...core.progress import Progress
from ...core.storage.model_file import read_description
from ..algorithm import Algorithm
from ..options import add_option, read_option
from ..run import Run
from .bands import named_classes
from .coordinates import Crs, Frame, lon_lat
from .features import columns_of, points_of, require_geometry
from .rasters import distinct_names, fit_to_model, sample_all, take_rasters
from .training import add_rasters
from .vectors import VectorCovariates, add_vectors

MODEL_FILTER = "Deep GNNWR models (*.gnnwr)"


def parse_constants(text: str, columns: list[str]) -> dict[str, str]:
    """NAME=VALUE; NAME=VALUE. A column's name is found even if it holds either sign."""
    actual = {name.strip(): name for name in columns}
    known = [re.escape(name) + r"(?=\s*=)" for name in sorted(actual, key=len, reverse=True)]
    pairs = re.findall(rf"({'|'.join([*known, '[^=; ][^=;]*'])})\s*(=?)([^;]*)", text)
    names = match_names([name.strip() for name, _, _ in pairs], list(actual))
    for name, equals, _ in pairs:
        if not equals or name.strip() not in names:
            raise InputError(
                f"Cannot read the constant '{name.strip()}'. Write NAME=VALUE; NAME=VALUE with "
                f"names from: {', '.join(columns)}."
            )
    return {actual[names[name.strip()]]: value.strip() for name, _, value in pairs}


def _stamp(path: str) -> tuple[int, ...]:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_size, status.st_ino
    return ()


class ModelInputs:
    @staticmethod
    def declare_model(algorithm: Algorithm) -> None:
        algorithm.add(
            QgsProcessingParameterFile("MODEL", "Model", fileFilter=MODEL_FILTER),
            "A model file from 'Train a model'.",
        )

    @staticmethod
    def declare_covariates(algorithm: Algorithm) -> None:
        add_rasters(
            algorithm,
            "Each raster supplies the covariate of its layer's name, in place of any field of "
            "that name.",
        )
        add_vectors(algorithm, training=False)
        algorithm.add(
            QgsProcessingParameterString("CONSTANTS", "Constant covariates", optional=True),
            "Covariates that have one value everywhere, as in: rooms=3; soil=clay. With nothing "
            "after the equals sign, a covariate is unknown.",
        )
        algorithm.add(
            QgsProcessingParameterString("WHEN", "Date or time to predict for", optional=True),
            "For a model with a time field: a date such as 2024-12-31, or a number. Without it, "
            "each feature's own time is used.",
            advanced=True,
        )
        algorithm.add(
            QgsProcessingParameterBoolean("CHECK_UNITS", "Check the covariates' units", True),
            "Refuses a covariate that seems to be in other units than in training, such as "
            "kilometres for metres.",
            advanced=True,
        )
        add_option(algorithm, "device")

    def __init__(self, run: Run) -> None:
        self.path, self.device = run.get("File", "MODEL"), read_option(run, "device")
        self._stamp, self._units_unchecked = _stamp(self.path), run.get("Boolean", "CHECK_UNITS")
        self.description = description = read_description(self.path)
        origin, self.time_field = description.origin, description.extra_names.get("time", "")
        self.crs = (
            Crs.fromWkt(origin.crs) if origin.crs or not description.geographic else lon_lat()
        )
        working = Crs.fromWkt(origin.model_crs) if origin.model_crs else self.crs
        self.frame = Frame(working, origin.metres_per_unit, run.context.transformContext())
        self.constants, self.when = (
            parse_constants(run.get("String", "CONSTANTS"), description.columns),
            run.get("String", "WHEN").strip(),
        )
        for name, text in {
            **self.constants,
            self.time_field: self.when,
        }.items():
            dated = is_date(text) or (name in origin.dates and is_compact_date(text))
            if name and text and origin.layer and dated != (name in origin.dates):
                wanted = "a date such as 2024-12-31" if name in origin.dates else "no date"
                raise InputError(f"'{text}' does not suit '{name}', which takes {wanted}.")
        self.all_rasters = take_rasters(run, self.crs)
        for raster in self.all_rasters:
            fit_to_model(raster, origin, description.covariates, self.time_field)
        found = match_names(description.covariates, distinct_names(self.all_rasters))
        self.bands = {name: band for name, band in found.items() if name not in self.constants}
        self.rasters = [
            each for each in self.all_rasters if each.bands.keys() & self.bands.values()
        ]
        self.vectors = VectorCovariates(run, self.crs)
        self.vectors.match(origin.vectors, self.unsupplied, run.progress)
        self._refuse_time_without_band()
        # A raster's own table comes first, since another edition may number its classes anew.
        tables = {
            name: raster.classes.get(band)
            for raster in self.rasters
            for name, band in raster.bands.items()
        }
        self.class_names = {
            name: tables.get(self.bands.get(name, "")) or names
            for name, names in origin.class_names.items()
        }
        for raster in self.all_rasters:
            if not raster.bands.keys() & found.values():
                run.progress.note(
                    f"The model has no covariate named '{raster.name}', so that raster can only "
                    "set a map's grid. The model uses: "
                    f"{', '.join(description.covariates) or 'none'}."
                )

    def _refuse_time_without_band(self) -> None:
        for raster in self.rasters if self.when else ():
            if raster.axis and raster.follows_time and not raster.axis.bands_at(self._days(1))[0]:
                raise InputError(
                    f"The raster '{raster.name}' has no band for {self.when}. It runs from "
                    f"{raster.axis}."
                )

    def _days(self, count: int, own_times: np.ndarray | None = None) -> np.ndarray:
        if self.when or own_times is None:
            own_times = np.array([self.when], dtype=object)
        return np.broadcast_to(with_dates(as_numbers(self.time_field, own_times)), count)

    def ask(self, run: Run, job: str, progress: Progress, **arguments: Any) -> Any:
        tables = arguments.get("tables") or [arguments.get("table")]
        if self._units_unchecked and (table := next(filter(None, tables), None)):
            self._units_unchecked = False
            self._check_units(run, table, progress.part(0, 0))
        answer = run.call(job, progress, path=self.path, **arguments)
        self.check_unchanged()
        return answer

    def check_unchanged(self) -> None:
        """The worker reads the file anew when it changes, so one output could mix two models."""
        if _stamp(self.path) != self._stamp:
            raise InputError(
                f"The model file {self.path} was replaced during this run, so nothing was "
                "written. Run it again."
            )

    def _check_units(self, run: Run, first: Table, progress: Progress) -> None:
        """A raster is compared with training at the samples; anything else, at the first places."""
        tables, compared = [], set[str]()
        if (self.rasters or self.vectors.used) and not any(
            raster.follows_time for raster in self.rasters
        ):
            coords = run.call("some_samples", progress, path=self.path)
            sampled = self.sample(self.frame.out_of(coords, self.crs), self.crs, progress)
            compared = {name for name, cells in sampled.items() if not are_gaps(cells).all()}
            for name in (n for n, (_, taken) in self.vectors.used.items() if not taken.field):
                del sampled[name]  # a distance is always in metres, and a new road may change it
            tables = [Table(coords, sampled)]
        others = {name: cells for name, cells in first.columns.items() if name not in compared}
        run.call(
            "check_units", progress, path=self.path, tables=[*tables, Table(first.coords, others)]
        )

    @property
    def unsupplied(self) -> list[str]:
        """The covariates that no layer or constant gives."""
        return [
            name
            for name in self.description.covariates
            if name not in (*self.bands, *self.constants, *self.vectors.used)
        ]

    def require_vectors(self, absent: list[str]) -> None:
        for name in absent:
            if taken := self.description.origin.vectors.get(name):
                where = (
                    "'Covariate polygons' (POLYGONS)"
                    if taken.field
                    else "'Distance to' (DISTANCES)"
                )
                raise InputError(
                    f"The model takes '{name}' from the layer '{taken.layer}'. Add a layer of "
                    f"that name to {where}, or give a constant ('{name}=' means unknown)."
                )

    def table(
        self,
        points: np.ndarray,
        crs: Crs,
        given: dict[str, np.ndarray],
        coords: np.ndarray | None = None,
    ) -> Table:
        def repeated(text: str) -> np.ndarray:
            return np.full(len(points), text, dtype=object)

        columns = {name: repeated(value) for name, value in self.constants.items() if value} | given
        for name in columns.keys() & self.class_names.keys():
            columns[name] = named_classes(columns[name], self.class_names[name])
        extras = (
            {"time": repeated(self.when)}
            if self.when and "time" in self.description.extra_names
            else {}
        )
        return Table(self.frame.into(points, crs) if coords is None else coords, columns, extras)

    def sample(
        self, points: np.ndarray, crs: Crs, progress: Progress, own_times: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        timed = any(raster.follows_time for raster in self.rasters)
        times = self._days(len(points), own_times) if timed else np.zeros(0)
        sampled = sample_all(self.rasters, points, crs, times, progress)
        bands = {name: sampled[band] for name, band in self.bands.items()}
        return bands | self.vectors.sample(points, crs, progress.part(1, 1))


class Places:
    """The features that a model is asked about."""

    def __init__(
        self, model: ModelInputs, source: QgsProcessingFeatureSource, progress: Progress
    ) -> None:
        require_geometry(source)
        self.model, self.source = model, source
        self.crs = source.sourceCrs() if source.sourceCrs().isValid() else model.crs
        if source.sourceCrs().isValid() != model.crs.isValid():
            progress.note(
                "Only one of the layer and the model has a CRS, so their coordinates are taken "
                "to be alike."
            )
        offered, extra_names = source.fields().names(), model.description.extra_names
        self.fields = match_names(model.unsupplied, offered)
        if absent := [name for name in model.unsupplied if name not in self.fields]:
            model.require_vectors(absent)
            raise InputError(
                f"The model needs {', '.join(map(repr, absent))}, but '{source.sourceName()}' has "
                "no such field. Add the field or a raster of that name, or give a constant "
                f"('{absent[0]}=' means unknown)."
            )
        for name, field in self.fields.items():
            if name != field:
                progress.note(f"The field '{field}' is taken for '{name}'.")
        found = match_names(list(extra_names.values()), offered)
        self.extras = {role: found[name] for role, name in extra_names.items() if name in found}
        self.extras.pop("error", None)  # that of the samples alone
        if "time" in extra_names and "time" not in self.extras and not model.when:
            raise InputError(
                f"The model needs a time: add the field '{extra_names['time']}', or give a date "
                "to predict for."
            )
        if "exposure" in extra_names and "exposure" not in self.extras:
            progress.note(
                f"The layer has no exposure field '{extra_names['exposure']}', so the results are "
                "rates."
            )

    def table(self, features: list[QgsFeature], progress: Progress) -> tuple[Table, np.ndarray]:
        """The table for the model, and the features' points in their own CRS."""
        points = points_of(features)
        columns = columns_of(self.source, features, [*self.fields.values(), *self.extras.values()])
        coords = self.model.frame.into_checked(points, self.crs)
        own_times = columns.get(self.extras.get("time", ""))
        given = self.model.sample(points, self.crs, progress, own_times)
        given |= {name: columns[field] for name, field in self.fields.items()}
        table = self.model.table(points, self.crs, given, coords)
        table.extras = {role: columns[field] for role, field in self.extras.items()} | table.extras
        for name, values in given.items():
            sampled = values.dtype != object or name in self.model.vectors.used
            if sampled and are_gaps(values[np.isfinite(points).all(1)]).any():
                progress.note(
                    f"'{name}' is empty at some places. There it is estimated, and the variance "
                    "is wider."
                )
        return table, points
