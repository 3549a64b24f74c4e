"""How maps of classes look."""

from __future__ import annotations

from dataclasses import dataclass

from qgis.core import QgsMapLayer, QgsRasterLayer
from qgis.PyQt.QtGui import QColor

from ...core.labels import are_codes, class_codes
from .styles import categorise

# Paul Tol's muted and light schemes, which colour-blind readers can tell apart.
COLOURS = (
    *("#ddcc77", "#332288", "#44aa99", "#cc6677", "#88ccee", "#117733", "#882255"),
    *("#ee8866", "#999933", "#aa4499", "#bbcc33", "#ffaabb", "#77aadd", "#dddddd"),
)
GOLDEN = 0.618034  # of a turn: each further hue falls in the widest gap


def colour_of(number: int) -> QColor:
    if number < len(COLOURS):
        return QColor(COLOURS[number])
    return QColor.fromHsvF(number * GOLDEN % 1, 0.45 + number % 2 * 0.3, 0.95 - number % 3 * 0.2)


@dataclass(frozen=True)
class Classed:
    """A colour and a name for each class. A raster holds codes, and a field the labels."""

    labels: tuple[str, ...]
    field: str = ""

    def __call__(self, layer: QgsMapLayer) -> None:
        labels = list(self.labels)
        coded = isinstance(layer, QgsRasterLayer) or are_codes(labels)
        values = class_codes(labels) if coded else labels
        classes = [(values[n], colour_of(n), label) for n, label in enumerate(labels)]
        categorise(layer, self.field, classes)
