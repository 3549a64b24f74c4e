"""From the dock's state to the algorithms to run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt

from ..core.errors import InputError
from ..core.naming import match_names
from ..core.settings import Settings
from ..core.storage.description import Description
from ..processing.options import as_parameters
from ..processing.reading.rasters import band_names
from ..processing.text import tr
from .map_group import is_output
from .runner import Step
from .state import State

ATTENTION_PLACES = 9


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
        self.field_names = self.layer.fields().names() if self.layer is not None else []

    @property
    def maps_features(self) -> bool:
        """Polygons and lines are mapped as themselves, and points as rasters."""
        return self.layer is not None and self.layer.geometryType() != Qgis.GeometryType.Point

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
            names = wanted & band_names(layer, layer.name()).keys() if layer.isValid() else set()
            if names and (layer in ticked or names & set(self.description.origin.rasters)):
                found.append(layer)
                wanted -= names
        return found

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
        parameters = {
            "INPUT": QgsProcessingFeatureSourceDefinition(data.layer, True)
            if data.selected_only
            else data.layer,
            "TARGET": data.target,
            "FIELDS": data.fields,
            "RASTERS": data.rasters,
            "CATEGORICAL": ",".join(names[key] for key in data.classes if key in names),
            "LINES": data.lines,
            **{role.upper(): name for role, name in data.extras.items()},
        }
        return Step(
            "train",
            _given(parameters)
            | as_parameters(Settings(**self.state.settings))
            | {"MODEL": self.model},
            4,
        )

    def model_parameters(
        self, places: QgsVectorLayer | None = None, constants: bool = True
    ) -> dict[str, Any]:
        """Whatever the `places` have no field for, and no raster or constant gives, is unknown."""
        maps, description, rasters = self.state.maps, self.description, self.rasters
        given = [part.strip() for part in maps.constants.split(";") if part.strip() and constants]
        time = (description.extra_names if description else self.state.data.extras).get("time", "")
        if places is not None and description:
            known = [name for layer in rasters for name in band_names(layer, layer.name())] + [
                part.partition("=")[0].strip() for part in given
            ]
            supplied = match_names(description.covariates, [*known, *places.fields().names()])
            given += [f"{name}=" for name in description.covariates if name not in supplied]
        has_own_time = places is not None and places.fields().lookupField(time) >= 0
        when = "" if not time or has_own_time else maps.when or self._latest(time)
        parameters = {
            "MODEL": self.model,
            "RASTERS": [layer.id() for layer in rasters],
            "CONSTANTS": "; ".join(given),
            "WHEN": when,
        }
        return _given(parameters) | as_parameters(
            Settings(device=str(self.state.settings["device"]))
        )

    def _latest(self, field: str) -> str:
        if self.layer is None or (index := self.layer.fields().lookupField(field)) < 0:
            return ""
        latest = self.layer.maximumValue(index)
        return (
            latest.toString(Qt.DateFormat.ISODate)
            if isinstance(latest, (QDate, QDateTime))
            else str(latest)
        )

    def mapping(self) -> list[Step]:
        maps = self.state.maps
        summaries = {
            "QUANTILES": maps.quantiles if "QUANTILE_BANDS" in maps.extra else None,
            "THRESHOLD": maps.threshold if "EXCEEDANCE" in maps.extra else None,
        }
        at_features = self.model_parameters(self.layer, constants=False) | {
            "INPUT": self.state.data.layer
        }
        if self.maps_features:
            outputs = {
                "APPLICABILITY": "APPLICABILITY" in maps.extra,
                "OUTPUT": str(self.folder / "predictions.gpkg"),
            }
            steps = [Step("predict", at_features | _given(summaries) | outputs)]
        else:
            names = ["MEAN", "VARIANCE", *("SD" if name == "FADE" else name for name in maps.extra)]
            outputs = {name: str(self.folder / f"{name.lower()}.tif") for name in names}
            area = {"CELL_SIZE": maps.cell_size or None, "MASK": maps.mask}
            steps = [
                Step(
                    "predictraster",
                    self.model_parameters() | _given(summaries | area) | outputs,
                    1.5,
                )
            ]
        if self.layer is not None:
            outputs = {
                "MOST_PLACES": ATTENTION_PLACES,
                "OUTPUT": str(self.folder / "attention.gpkg"),
            }
            steps.append(Step("attention", at_features | outputs, 0.2))
        return steps


def _given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value not in (None, "", [])}
