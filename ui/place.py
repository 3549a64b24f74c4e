"""A place that was clicked: a bare point, or a feature with its own attributes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import QgsMapLayer, QgsPointXY, QgsRasterLayer, QgsVariantUtils, QgsVectorLayer
from qgis.PyQt.QtCore import QDate, QDateTime, Qt

from ..core.naming import match_names
from ..core.storage.description import Description
from ..processing.reading.datums import transformed
from ..processing.reading.model import parse_constants
from ..processing.text import tr
from .map_group import is_output
from .plan import Plan


def clickable(plan: Plan, active: QgsMapLayer | None) -> list[QgsVectorLayer]:
    """The layers whose features a click may mean, the likeliest first: those that the dock maps or
    trains on, and any other in view that has a field which the model uses."""
    names = plan.description.covariates if plan.description else []
    root, own = plan.project.layerTreeRoot(), [plan.features, plan.layer]
    in_view = [
        layer
        for layer in root.checkedLayers()
        if isinstance(layer, QgsVectorLayer) and layer.isSpatial() and not is_output(layer)
        if layer in own or match_names(_from_fields(plan, names), layer.fields().names())
    ]
    ranked = [*([active] if active in in_view else []), plan.features, *in_view, plan.layer]
    return [layer for layer in dict.fromkeys(ranked) if layer is not None]


def _from_fields(plan: Plan, names: list[str]) -> list[str]:
    origin = plan.description.origin if plan.description else None
    return [n for n in names if origin and n not in (*origin.rasters, *origin.vectors)]


def as_text(value: object) -> str:
    if isinstance(value, (QDate, QDateTime)):
        return value.toString(Qt.DateFormat.ISODate)
    if QgsVariantUtils.isNull(value):
        return ""
    return f"{value:.10g}" if isinstance(value, (float, bool)) else str(value)


@dataclass
class Place:
    layer: QgsVectorLayer  # of this one feature
    feature_id: int | None = None
    source: QgsVectorLayer | None = None  # the layer that it is from

    @property
    def is_bare(self) -> bool:
        return self.feature_id is None

    @property
    def title(self) -> str:
        return tr("Here") if self.is_bare else tr("Feature {}").format(self.feature_id)

    def values(self, plan: Plan, description: Description) -> dict[str, str]:
        """Each covariate's, for the user to read and change."""
        names, feature = description.covariates, next(self.layer.getFeatures())
        fields = match_names(names, self.layer.fields().names())
        values = {name: as_text(feature[fields[name]]) if name in fields else "" for name in names}
        values |= dict.fromkeys(set(names) - set(_from_fields(plan, names)), tr("mapped"))
        middle = feature.geometry().pointOnSurface()
        for raster in plan.rasters if not middle.isNull() else ():
            if raster.name() in values and raster.bandCount() == 1:
                values[raster.name()] = self._cell(raster, middle.asPoint(), plan)
        if self.is_bare:
            given = parse_constants(plan.state.maps.constants, description.columns)
            values |= {name: value for name, value in given.items() if name in values}
        return values

    def _cell(self, raster: QgsRasterLayer, point: QgsPointXY, plan: Plan) -> str:
        context = plan.project.transformContext()
        (moved,) = transformed(np.array([[*point]]), self.layer.crs(), raster.crs(), context)
        value, found = raster.dataProvider().sample(QgsPointXY(*moved), 1)
        return f"{value:.6g}" if found else ""
