"""From the dock's state to the algorithms to run."""

from __future__ import annotations

import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt

from ..core.data.columns import as_numbers
from ..core.data.target_cells import kind_for
from ..core.errors import InputError
from ..core.kinds import KINDS, Kind
from ..core.naming import match_names
from ..core.settings import Settings
from ..core.storage.description import Description
from ..processing.algorithms.predict import parse_quantiles
from ..processing.options import as_parameters
from ..processing.reading.bands import possible_names
from ..processing.reading.features import as_column
from ..processing.reading.model import parse_constants
from ..processing.text import tr
from . import vector_choice
from .map_group import is_output
from .runner import Step
from .state import State

ATTENTION_PLACES = 9
MOST_VALUES = 5000  # of the target, enough to tell words from numbers
EVIDENCE = {"OUTPUT": "held_out.gpkg", "IMPORTANCE": "importance.csv"}  # training's other outputs


def maps_features(layer: QgsVectorLayer | None) -> bool:
    """Polygons and lines are mapped as themselves, and points as rasters."""
    return layer is not None and layer.geometryType() != Qgis.GeometryType.Point


class Plan:
    """With a `description`, the steps use that model; otherwise the one that `training` will
    make."""

    def __init__(
        self,
        state: State,
        project: QgsProject,
        folder: Path,
        model: str = "",
        description: Description | None = None,
    ) -> None:
        self.state, self.project, self.folder, self.description = (
            state,
            project,
            folder,
            description,
        )
        self.model = model or str(folder / "model.gnnwr")
        self.layer: QgsVectorLayer | None = project.mapLayer(state.data.layer)
        # The layer whose features are mapped; with none, the map is a raster.
        self.features: QgsVectorLayer | None = project.mapLayer(state.maps.places)
        if self.features is None and maps_features(self.layer):
            self.features = self.layer
        self.field_names = self.features.fields().names() if self.features is not None else []

    @property
    def rasters(self) -> list[QgsRasterLayer]:
        """The ticked ones. For a trained model: one for each covariate, the ticked ones first."""
        ticked = [layer for key in self.state.data.rasters if (layer := self.project.mapLayer(key))]
        if not self.description:
            return ticked
        others = [
            each
            for each in self.project.mapLayers().values()
            if isinstance(each, QgsRasterLayer) and not is_output(each)
        ]
        found, wanted = [], set(self.description.covariates)
        for layer in (*ticked, *others):
            names = wanted & set(possible_names(layer)) if layer.isValid() else set()
            if names and (layer in ticked or names & set(self.description.origin.rasters)):
                found.append(layer)
                wanted -= names
        return found

    @property
    def vectors(self) -> dict[str, vector_choice.Offer]:
        """The ticked ones by their keys. For a trained model: one for each covariate, by name."""
        ticked = self.state.data.vectors
        if self.description:
            return vector_choice.for_model(self.project, ticked, self.description)
        offered = vector_choice.offers(self.project, self.layer)
        return {each.key: each for each in offered if each.key in ticked}

    @property
    def kind(self) -> Kind:
        """Of the model, or of the one that the target's values will give."""
        if self.description:
            return self.description.kind
        settings, data, layer = Settings(**self.state.settings), self.state.data, self.layer
        if layer is None or (index := layer.fields().lookupField(data.target)) < 0:
            return KINDS[settings.distribution]
        values = layer.uniqueValues(index, MOST_VALUES)
        if data.selected_only:
            values = {feature[index] for feature in layer.getSelectedFeatures()}
        cells = as_column(layer.fields()[index], list(values))
        return KINDS[kind_for(cells, settings.distribution, settings.recipe)]

    @property
    def _samples(self) -> QgsProcessingFeatureSourceDefinition | str:
        data = self.state.data
        selected = data.selected_only and self.layer and self.layer.selectedFeatureCount()
        return QgsProcessingFeatureSourceDefinition(data.layer, True) if selected else data.layer

    @property
    def selection(self) -> int:
        """A checksum of the selected features, if only those are used."""
        if self.layer is None or not self.state.data.selected_only:
            return 0
        return zlib.crc32(np.sort(self.layer.selectedFeatureIds()).astype("<i8").tobytes())

    def training(self) -> Step:
        data = self.state.data
        if self.layer is None:
            raise InputError(
                tr("Add a layer of measurements to the project, or press 'Try an example'.")
            )
        if not data.target:
            raise InputError(tr("Choose the target: the field to predict."))
        if data.selected_only and not self.layer.selectedFeatureCount():
            raise InputError(
                tr("No features are selected. Select some, or untick 'Selected features only'.")
            )
        names = {name: name for name in data.fields} | {
            layer.id(): layer.name() for layer in self.rasters
        }
        vectors = list(self.vectors.values())
        names |= vector_choice.covariate_names(vectors, [data.target, *names.values()])
        parameters = {
            "INPUT": self._samples,
            "TARGET": data.target,
            "FIELDS": data.fields,
            **self._raster_parameters(),
            **vector_choice.parameters(vectors, training=True),
            "CATEGORICAL": ",".join(names[key] for key in data.classes if key in names),
            "LINES": data.lines,
            **{role.upper(): name for role, name in data.extras.items()},
        }
        return Step(
            "train",
            _given(parameters)
            | as_parameters(Settings(**self.state.settings))
            | {"MODEL": self.model}
            | {name: str(Path(self.model).with_name(file)) for name, file in EVIDENCE.items()},
            4,
        )

    def _constants(self, wanted: bool, changes: dict[str, str] | None) -> str:
        changed = (f"{name}={value}" for name, value in (changes or {}).items())
        return "; ".join(filter(None, [self.state.maps.constants * wanted, *changed]))

    def unknown(
        self, places: QgsVectorLayer | None, constants: bool, changes: dict[str, str] | None = None
    ) -> list[str]:
        """The covariates that the `places` have no field for, and no raster or constant gives."""
        if places is None:
            return []
        if not (description := self.description):
            found = match_names(self.state.data.fields, places.fields().names())
            return [name for name in self.state.data.fields if name not in found]
        offered = [
            *(name for layer in self.rasters for name in possible_names(layer)),
            *self.vectors,
            *parse_constants(self._constants(constants, changes), description.columns),
            *places.fields().names(),
        ]
        supplied = match_names(description.covariates, offered)
        absent = [name for name in description.covariates if name not in supplied]
        if lost := [name for name in absent if name in description.origin.rasters]:
            raise InputError(
                tr("The model needs the raster '{}'. Add it under that name.").format(lost[0])
            )
        return absent

    def model_parameters(
        self,
        places: QgsVectorLayer | None = None,
        constants: bool = True,
        changes: dict[str, str] | None = None,
    ) -> dict[str, Any]:
        """`changes` are values that take the place of any field, raster or constant."""
        description, unknown = self.description, self.unknown(places, constants, changes)
        given = [self._constants(constants, changes), *(f"{name}=" for name in unknown)]
        time = (description.extra_names if description else self.state.data.extras).get("time", "")
        has_own_time = places is not None and places.fields().lookupField(time) >= 0
        parameters = {
            "MODEL": self.model,
            **self._raster_parameters(),
            **vector_choice.parameters(self.vectors.values()),
            "CONSTANTS": "; ".join(filter(None, given)),
            "WHEN": "" if not time or has_own_time else self.state.maps.when or self._latest(time),
            "CHECK_UNITS": None if self.state.maps.check_units else False,
        }
        return _given(parameters) | as_parameters(
            Settings(device=str(self.state.settings["device"]))
        )

    def _raster_parameters(self) -> dict[str, Any]:
        """The names are spelled out, since a copied command knows only the files' names."""
        rasters = self.rasters
        names = vector_choice.as_list(layer.name() for layer in rasters)
        return {"RASTERS": [layer.id() for layer in rasters], "RASTER_NAMES": names}

    def _latest(self, field: str) -> str:
        if self.layer is None or (index := self.layer.fields().lookupField(field)) < 0:
            return ""
        latest = self.layer.maximumValue(index)
        if isinstance(latest, (QDate, QDateTime)):
            return latest.toString(Qt.DateFormat.ISODate)
        if isinstance(latest, str):  # as text, 9 would come after 12
            texts = np.array([each for each in self.layer.uniqueValues(index) if each], object)
            return texts[np.nan_to_num(as_numbers(field, texts), nan=-np.inf).argmax()]
        return str(latest)

    @cached_property
    def surfaces(self) -> list[str]:
        """The outputs of `predictraster` to map, and FADE. Only a number has a spread."""
        extra, outputs = self.state.maps.extra, self.kind.outputs
        if "MEAN" in outputs:
            return ["MEAN", "VARIANCE", *extra]
        return [*outputs, *(name for name in extra if name in ("FADE", "APPLICABILITY"))]

    @property
    def mapped(self) -> dict[str, Any]:
        """The parameters that give the model, and the features or the area of its map."""
        if self.features is None:
            return self.area
        return self.model_parameters(self.features, constants=False) | {"INPUT": self.features.id()}

    @property
    def area(self) -> dict[str, Any]:
        """The parameters that give the model, and the cells to map."""
        maps = self.state.maps
        area = {
            "CELL_METRES" if maps.cell_in_metres else "CELL_SIZE": maps.cell_size or None,
            "MASK": maps.mask,
            "FILL_GAPS": maps.fill_gaps or None,
        }
        return self.model_parameters() | _given(area)

    def mapping(self) -> list[Step]:
        maps, surfaces = self.state.maps, self.surfaces
        summaries = {
            "QUANTILES": maps.quantiles if "QUANTILE_BANDS" in surfaces else None,
            "THRESHOLD": maps.threshold if "EXCEEDANCE" in surfaces else None,
        }
        parse_quantiles(str(summaries["QUANTILES"] or ""))  # a slip must not wait for the training
        places = self.mapped
        if self.features is not None:
            outputs = {
                "APPLICABILITY": "APPLICABILITY" in maps.extra,
                "OUTPUT": str(self.folder / "predictions.gpkg"),
            }
            steps = [Step("predict", places | _given(summaries) | outputs)]
            if unknown := self.unknown(self.features, constants=False):
                lacking = tr(
                    "'{}' has no field {}. That counts as unknown, and widens the variance."
                )
                steps[0].notes.append(lacking.format(self.features.name(), ", ".join(unknown)))
            if self.features is self.layer:
                places = places | {"INPUT": self._samples}
        else:
            names = [name for name in surfaces if name != "FADE"]
            names += ["SD"] * ("FADE" in surfaces and "MEAN" in surfaces)
            outputs = {name: str(self.folder / f"{name.lower()}.tif") for name in names}
            steps = [Step("predictraster", places | _given(summaries) | outputs, 1.5)]
        links = {
            "MOST_PLACES": ATTENTION_PLACES,
            "OUTPUT": str(self.folder / "attention.gpkg"),
            "OUTPUT_SAMPLES": str(self.folder / "weights.gpkg"),
        }
        return [*steps, Step("attention", places | links, 0.4)]


def _given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value not in (None, "", [])}
