"""The project's vector layers as covariates: what the Data tab offers, and their parameters."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from qgis.core import Qgis, QgsProject, QgsVectorLayer

from ..core.errors import InputError
from ..core.storage.description import Description
from ..processing.reading.vectors import attribute_names, attributes_of
from ..processing.text import tr
from .map_group import is_output


def as_list(names: Iterable[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(names)
    return text.getvalue()


@dataclass(frozen=True)
class Offer:
    """A field of a layer's polygons or, with no field, the distance to its features."""

    layer: QgsVectorLayer
    field: str = ""

    @property
    def key(self) -> str:
        return f"{self.layer.id()} {self.field}"

    @property
    def label(self) -> str:
        name = self.layer.name()
        return f"{name}: {self.field}" if self.field else tr("Distance to {}").format(name)


def offers(project: QgsProject, samples: QgsVectorLayer | None = None) -> list[Offer]:
    found = []
    for layer in sorted(project.mapLayers().values(), key=lambda each: each.name().lower()):
        usable = isinstance(layer, QgsVectorLayer) and layer.isValid() and layer.isSpatial()
        if usable and layer is not samples and not is_output(layer):
            fields = attributes_of(layer) * (layer.geometryType() == Qgis.GeometryType.Polygon)
            found += [Offer(layer, field) for field in (*fields, "")]
    return found


def for_model(project: QgsProject, ticked: list[str], description: Description) -> dict[str, Offer]:
    """For each of a model's covariates from vector layers: the layer of its name, ticked first."""
    found, offered = {}, sorted(offers(project), key=lambda each: each.key not in ticked)
    for name, taken in description.origin.vectors.items():
        wanted = taken.layer, taken.field
        if fits := [each for each in offered if (each.layer.name().strip(), each.field) == wanted]:
            found[name] = fits[0]
        elif name in description.covariates:
            raise InputError(
                tr("The model needs the layer '{}'. Add it under that name.").format(taken.layer)
            )
    return found


def covariate_names(chosen: list[Offer], taken: list[str]) -> dict[str, str]:
    """Of the polygons' fields, by their keys."""
    fields = [each for each in chosen if each.field]
    names = attribute_names([(each.layer.name(), each.field) for each in fields], taken)
    return {each.key: name for each, name in zip(fields, names, strict=True)}


def parameters(chosen: Iterable[Offer], training: bool = False) -> dict[str, Any]:
    """The names are spelled out, since a copied command knows only the files' names."""
    chosen = list(chosen)
    polygons = list(dict.fromkeys(each.layer for each in chosen if each.field))
    distances = [each.layer for each in chosen if not each.field]
    fields = (f"{each.layer.name().strip()}.{each.field}" for each in chosen if each.field)
    return {
        "POLYGONS": [layer.id() for layer in polygons],
        "POLYGON_FIELDS": as_list(fields) if training else "",
        "DISTANCES": [layer.id() for layer in distances],
        "VECTOR_NAMES": as_list(layer.name() for layer in (*polygons, *distances)),
    }
