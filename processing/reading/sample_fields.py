"""Fields of the training layer, such as an address, for the samples that an output names."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
)

from ...core.errors import InputError
from ...core.naming import whole_names
from ..algorithm import Algorithm
from ..run import Run
from .features import find_field, iterate, points_of
from .model import ModelInputs

MOVED = 1e-4  # of the samples' extent: more than a change of datum or format moves a point


class SampleFields:
    @staticmethod
    def declare(algorithm: Algorithm) -> None:
        algorithm.add(
            QgsProcessingParameterFeatureSource(
                "SAMPLES",
                "Training layer",
                [Qgis.ProcessingSourceType.VectorAnyGeometry],
                optional=True,
            ),
            "The layer that the model was trained on, to copy fields from.",
        )
        algorithm.add(
            QgsProcessingParameterField(
                "SAMPLE_FIELDS",
                "Fields to copy",
                None,
                "SAMPLES",
                allowMultiple=True,
                optional=True,
            ),
            "Each output carries these fields of its sample, such as an address.",
        )

    def __init__(self, run: Run, model: ModelInputs) -> None:
        self.model, self.source = model, run.source("SAMPLES")
        wanted = run.get("Strings", "SAMPLE_FIELDS") if run.given("SAMPLE_FIELDS") else []
        if wanted and self.source is None:
            raise InputError("To copy fields of the samples, give the training layer (SAMPLES).")
        self.names = list(dict.fromkeys(find_field(self.source, name) for name in wanted))

    def after(self, own: QgsFields) -> QgsFields:
        """An output's own fields, and then these."""
        fields = QgsFields(own)
        for name, free in whole_names(self.names, own.names()).items():
            field = self.source.fields().field(name)
            fields.append(QgsField(free, field.type(), subType=field.subType()))
        return fields

    def cells(self, ids: np.ndarray, coords: np.ndarray) -> list[tuple[Any, ...]]:
        """A column for each field. `coords` are where the model has these samples."""
        if not (self.names and len(ids)):
            return []
        distinct, first, position = np.unique(ids, return_index=True, return_inverse=True)
        request = QgsFeatureRequest().setFilterFids(distinct.tolist())
        found = sorted(iterate(self.source, request), key=lambda feature: feature.id())
        if len(found) != len(distinct) or not self._in_place(points_of(found), coords[first]):
            raise InputError(
                f"The features of '{self.source.sourceName()}' are not those that the model was "
                "trained on: their ids or places differ. Give that layer, or train again."
            )
        rows = [[feature[name] for name in self.names] for feature in found]
        return list(zip(*(rows[each] for each in position.tolist()), strict=True))

    def _in_place(self, points: np.ndarray, coords: np.ndarray) -> bool:
        crs = self.source.sourceCrs() if self.source.sourceCrs().isValid() else self.model.crs
        size = np.ptp(np.reshape(self.model.description.bounds, (2, 2)), axis=0).max()
        return bool((np.abs(self.model.frame.into(points, crs) - coords) <= MOVED * size).all())
