"""Covariates from vector layers: a polygon's attribute, and the distance to the nearest feature."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterString,
    QgsRectangle,
    QgsUnitTypes,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ...core.data.columns import are_gaps, holds_numbers
from ...core.errors import InputError
from ...core.naming import match_names
from ...core.progress import SILENT, Progress
from ...core.storage.description import FromVector
from ..algorithm import Algorithm
from ..run import Run
from .coordinates import Crs, Frame, turns_towards
from .datums import transformed
from .features import columns_of
from .rasters import listed_names
from .shapes import Segments, enclosed, geocentric, is_polygon, over_the_surface, segments_of

LONGEST = 2000  # metres: a segment this long sags under the surface by less than a decimetre
OUTSIDE = "(outside)"
FEWEST_OUTSIDE = 5, 0.05  # samples, and their share; fewer only show a ragged edge or a sliver


def distance_name(layer: str) -> str:
    return f"dist_{layer.strip()}"


def attribute_names(fields: list[tuple[str, str]], taken: list[str]) -> list[str]:
    """For each (layer, field): the field's name, or LAYER.FIELD where that is not enough."""
    uses = Counter([*taken, *(field for _, field in fields)])
    return [field if uses[field] == 1 else f"{layer.strip()}.{field}" for layer, field in fields]


def attributes_of(layer: QgsVectorLayer) -> list[str]:
    keys = layer.primaryKeyAttributes()
    return [name for number, name in enumerate(layer.fields().names()) if number not in keys]


def add_vectors(algorithm: Algorithm, training: bool) -> None:
    kinds = Qgis.ProcessingSourceType
    algorithm.add(
        QgsProcessingParameterMultipleLayers(
            "POLYGONS", "Covariate polygons", kinds.VectorPolygon, optional=True
        ),
        "Polygon maps, such as geology. A place takes the attributes of the polygon that it lies "
        "in; of several, the smallest.",
    )
    if training:
        algorithm.add(
            QgsProcessingParameterString("POLYGON_FIELDS", "Fields of the polygons", optional=True),
            "The attributes to use, separated by commas. Write LAYER.FIELD where two layers have "
            "one of that name. A layer with only one attribute needs none.",
        )
    algorithm.add(
        QgsProcessingParameterMultipleLayers(
            "DISTANCES", "Distance to", kinds.VectorAnyGeometry, optional=True
        ),
        "Rivers, roads or any other features. Each layer gives the covariate dist_NAME: the "
        "metres to its nearest feature, or 0 inside a polygon.",
    )
    algorithm.add(
        QgsProcessingParameterString("VECTOR_NAMES", "Names for the vector layers", optional=True),
        "As for the rasters: first for the covariate polygons, and then for the distances.",
        advanced=True,
    )


class Vector:
    """Make it on the main thread; it can then be read on any."""

    def __init__(self, layer: QgsVectorLayer, name: str, usual_crs: Crs, run: Run) -> None:
        if not (isinstance(layer, QgsVectorLayer) and layer.isSpatial()):
            raise InputError(f"'{name}' is not a layer of points, lines or polygons.")
        self.name, self.context, self.crs = (
            name.strip(),
            run.context.transformContext(),
            layer.crs(),
        )
        self.source, self.attributes = QgsVectorLayerFeatureSource(layer), attributes_of(layer)
        self.has_polygons = layer.geometryType() == Qgis.GeometryType.Polygon
        self.middle = layer.extent().center().x()
        if not self.crs.isValid() and usual_crs.isValid():
            self.crs = usual_crs
            run.progress.note(
                f"The layer '{self.name}' has no CRS, and is taken to be in "
                f"{usual_crs.userFriendlyIdentifier()}."
            )

    def holders(
        self, coords: np.ndarray, crs: Crs, progress: Progress
    ) -> tuple[list[QgsFeature], np.ndarray]:
        """Polygons, and for each point the position of its own among them, or -1."""
        points = transformed(coords, crs, self.crs, self.context).copy()
        if self.crs.isGeographic():
            points[:, 0] += turns_towards(points[:, 0], self.middle)
        rows = np.flatnonzero(np.isfinite(points).all(1))
        rows, holder = rows[points[rows, 1].argsort()], np.full(len(points), -1)
        if not len(rows):
            return [], holder
        points, smallest, features = points[rows], np.full(len(holder), np.inf), list[QgsFeature]()
        x, y = points.T.copy()
        around = QgsRectangle(x.min(), y[0], x.max(), y[-1]).buffered(1e-6)
        for feature in self.source.getFeatures(QgsFeatureRequest(around)):
            geometry = feature.geometry()
            box = geometry.boundingBox()
            first, last = y.searchsorted([box.yMinimum(), box.yMaximum()], "right")
            some = first + np.flatnonzero(
                (x[first:last] >= box.xMinimum()) & (x[first:last] <= box.xMaximum())
            )
            if len(some) and is_polygon(geometry):
                progress.done(0)
                inside, area = (
                    rows[some[enclosed(points[some], segments_of(geometry))]],
                    geometry.area(),
                )
                inside = inside[smallest[inside] > area]
                holder[inside], smallest[inside] = len(features), area
                features.append(feature)
        return features, holder

    @cached_property
    def _frame(self) -> Frame:
        return Frame.choose(np.zeros((0, 2)), self.crs, False, self.context, SILENT)

    def _in_metres(self, coords: np.ndarray, crs: Crs) -> np.ndarray:
        coords = self._frame.into(coords, crs)
        return geocentric(coords) if self._frame.crs.isGeographic() else coords.T

    @cached_property
    def _segments(self) -> Segments:
        unit = QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, self.crs.mapUnits())
        features = self.source.getFeatures(QgsFeatureRequest().setNoAttributes())
        shapes = (feature.geometry() for feature in features if feature.hasGeometry())
        if self._frame.crs.isGeographic():
            shapes = (each.densifyByDistance(LONGEST * unit) for each in shapes)
        ends = np.concatenate([np.zeros((0, 2, 2)), *map(segments_of, shapes)])
        start, end = (self._in_metres(ends[:, each], self.crs) for each in (0, 1))
        if not (known := np.isfinite(start + end).all(0)).any():
            raise InputError(
                f"The layer '{self.name}' has no features to measure the distance to. Check its "
                "filter and its CRS."
            )
        return Segments(start[:, known], (end - start)[:, known])

    def distance(self, coords: np.ndarray, crs: Crs, progress: Progress) -> np.ndarray:
        points, distance = self._in_metres(coords, crs), np.full(len(coords), np.nan)
        wanted = np.isfinite(points).all(0)
        if self.has_polygons:
            inside = self.holders(coords, crs, progress)[1] >= 0
            distance[inside], wanted[inside] = 0, False
        if wanted.any():
            distance[wanted] = self._segments.distance(points[:, wanted])
        # To the millimetre, so that a place on a feature is not left with rounding errors.
        return (over_the_surface(distance) if self._frame.crs.isGeographic() else distance).round(3)


class VectorCovariates:
    """`used` has, for each covariate, its layer and what is taken from it."""

    def __init__(self, run: Run, usual_crs: Crs) -> None:
        polygons, others = run.layers("POLYGONS"), run.layers("DISTANCES")
        names = listed_names(run, "VECTOR_NAMES", [*polygons, *others], "vector layers")
        layers = [
            Vector(*each, usual_crs, run) for each in zip(polygons + others, names, strict=True)
        ]
        self.polygons, self.distances = layers[: len(polygons)], layers[len(polygons) :]
        self.used: dict[str, tuple[Vector, FromVector]] = {}
        for layer in (each for each in self.polygons if not each.has_polygons):
            raise InputError(
                f"'{layer.name}' has no polygons. Give lines or points as 'Distance to' "
                "(DISTANCES)."
            )
        for layer in self.distances:
            if [each.name for each in self.distances].count(layer.name) > 1:
                raise InputError(f"Two layers are named '{layer.name}'. Rename one of them.")

    def choose(self, entries: list[str], taken: list[str]) -> None:
        """For training. `entries` are FIELD or LAYER.FIELD, and `taken` the other covariates."""
        chosen = list(dict.fromkeys(map(self._find, entries)))
        for layer in (each for each in self.polygons if each not in dict(chosen)):
            if len(layer.attributes) != 1:
                raise InputError(
                    f"Name the fields of '{layer.name}' to use (POLYGON_FIELDS). It has: "
                    f"{', '.join(layer.attributes[:30]) or 'none'}."
                )
            chosen.append((layer, layer.attributes[0]))
        names = attribute_names([(layer.name, field) for layer, field in chosen], taken)
        names += [distance_name(layer.name) for layer in self.distances]
        chosen += [(layer, "") for layer in self.distances]
        for name, (layer, field) in zip(names, chosen, strict=True):
            if name in (*taken, *self.used):
                raise InputError(f"Two covariates would be named '{name}'. Rename a layer.")
            self.used[name] = layer, FromVector(layer.name, field)

    def _find(self, entry: str) -> tuple[Vector, str]:
        found = [
            (layer, field)
            for layer in self.polygons
            for field in layer.source.fields().names()
            if entry.lower() in (field.lower(), f"{layer.name}.{field}".lower())
        ]
        if len(found) > 1:
            raise InputError(f"Several layers have '{entry}'. Write {found[0][0].name}.{entry}.")
        if not found:
            offered = ", ".join(name for layer in self.polygons for name in layer.attributes[:30])
            raise InputError(
                f"No covariate polygons (POLYGONS) have a field '{entry}'. They have: "
                f"{offered or 'none'}."
            )
        return found[0]

    def match(self, trained: dict[str, FromVector], wanted: list[str], progress: Progress) -> None:
        """For prediction. A polygon layer is known by its name or, failing that, by its field."""
        others = {each.layer.lower() for each in trained.values()}
        distances = {distance_name(layer.name): layer for layer in self.distances}
        for name, given in match_names(wanted, list(distances)).items():
            self.used[name] = distances[given], FromVector(distances[given].name)
        for name, old in ((n, each) for n, each in trained.items() if each.field and n in wanted):
            fits = {
                layer: found[old.field]
                for layer in self.polygons
                if (found := match_names([old.field], layer.source.fields().names()))
            }
            named = [layer for layer in fits if layer.name.lower() == old.layer.lower()]
            layers = named or [layer for layer in fits if layer.name.lower() not in others]
            if len(layers) == 1:
                self.used[name] = layers[0], replace(old, field=fits[layers[0]])
        for layer in (
            e for e in self.polygons + self.distances if e not in dict(self.used.values())
        ):
            progress.note(f"The layer '{layer.name}' supplies no covariate of this model.")

    def sample(self, coords: np.ndarray, crs: Crs, progress: Progress) -> dict[str, np.ndarray]:
        """A gap outside the polygons, unless training made that a class."""
        columns, holders = {}, {}
        for name, (layer, taken) in self.used.items():
            if not taken.field:
                columns[name] = layer.distance(coords, crs, progress)
                continue
            if layer not in holders:
                holders[layer] = layer.holders(coords, crs, progress)
            features, holder = holders[layer]
            cells = columns_of(layer.source, features, [taken.field])[taken.field]
            if taken.outside:
                cells = np.array([*map(str, cells.tolist())], dtype=object)
            outside = np.array([taken.outside if cells.dtype == object else np.nan], cells.dtype)
            columns[name] = np.concatenate([cells, outside])[holder]
        return columns

    def sample_for_training(
        self, coords: np.ndarray, crs: Crs, categorical: list[str], progress: Progress
    ) -> dict[str, np.ndarray]:
        """Where many samples lie outside a map of classes, as they do for reserves or lakes, that
        is a class too."""
        located = np.isfinite(coords).all(1)
        for name, cells in self.sample(coords, crs, progress).items():
            layer, taken = self.used[name]
            if located.any() and are_gaps(cells).all():
                raise InputError(
                    f"The layer '{layer.name}' gives no '{name}' at any sample. Check its extent "
                    "and its CRS."
                )
            if taken.field and (name in categorical or not holds_numbers(cells)):
                count = int((layer.holders(coords[located], crs, progress)[1] < 0).sum())
                if count >= max(FEWEST_OUTSIDE[0], FEWEST_OUTSIDE[1] * located.sum()):
                    self.used[name] = layer, replace(taken, outside=OUTSIDE)
                    progress.note(
                        f"{count:,} samples lie outside the polygons of '{layer.name}', so that "
                        f"is a class of '{name}' too: {OUTSIDE}."
                    )
        return self.sample(coords, crs, progress)
