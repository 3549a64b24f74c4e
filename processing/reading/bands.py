"""What a raster declares about its bands: their names, their classes, and which are masks."""

from __future__ import annotations

from collections import Counter

import numpy as np
from qgis.core import Qgis, QgsRasterBlock, QgsRasterLayer
from qgis.PyQt.QtCore import QMetaType

from ...core.errors import InputError

ClassNames = dict[str, str]  # by code, as text so that JSON can hold it
PREVIEW = 512  # cells along a side, which is enough to tell a mask from a picture


def as_array(block: QgsRasterBlock, name: str) -> np.ndarray:
    if not block.isValid() or not block.convert(Qgis.DataType.Float64):
        raise InputError(f"The raster '{name}' cannot be read. Its file may be damaged or gone.")
    return np.frombuffer(bytes(block.data()), np.float64).reshape(block.height(), block.width())


def alpha_bands(layer: QgsRasterLayer) -> list[int]:
    kind, alpha = layer.dataProvider().colorInterpretation, Qgis.RasterColorInterpretation.AlphaBand
    return [band for band in range(1, layer.bandCount() + 1) if kind(band) == alpha]


def is_mask(layer: QgsRasterLayer, band: int) -> bool:
    """GDAL tags any fourth band of bytes as alpha, even near infrared. In a true mask, most cells
    that show at all are fully opaque."""
    size = min(layer.width(), PREVIEW), min(layer.height(), PREVIEW)
    values = as_array(layer.dataProvider().block(band, layer.extent(), *size), layer.name())
    shown = values[values > 0]
    return not len(shown) or bool(np.mean(shown == shown.max()) > 0.5)


def numbered(name: str, bands: list[int]) -> dict[str, int]:
    """A single band takes the raster's name; several are NAME_1, NAME_2 and so on."""
    return {name if len(bands) == 1 else f"{name}_{band}": band for band in bands}


def possible_names(layer: QgsRasterLayer) -> list[str]:
    """The covariates that the layer could supply."""
    name = layer.name().strip()
    return list({name: 0} | numbered(name, list(range(1, layer.bandCount() + 1))))


def _code(value: float | str) -> str:
    try:
        return f"{float(value):.15g}"
    except ValueError:
        return str(value)


def class_names(layer: QgsRasterLayer, band: int) -> ClassNames:
    """Empty unless an attribute table names single values. One that only counts them, or that
    names ranges, describes a quantity."""
    if (table := layer.attributeTable(band)) is None:
        return {}
    fields, usage = table.fields(), Qgis.RasterAttributeTableFieldUsage
    codes = [
        n
        for n, field in enumerate(fields)
        if field.usage == usage.MinMax or field.name.lower() == "value"
    ]
    texts = [n for n, field in enumerate(fields) if field.type == QMetaType.Type.QString]
    if not (codes and texts):
        return {}
    column = min(texts, key=lambda n: fields[n].usage != usage.Name)
    names = {_code(row[codes[0]]): str(row[column] or "").strip() for row in table.data()}
    uses = Counter(name.casefold() for name in names.values())
    return {
        code: name if name and uses[name.casefold()] == 1 else f"{name} {code}".strip()
        for code, name in names.items()
    }


def named_classes(values: np.ndarray, names: ClassNames) -> np.ndarray:
    """Codes, as numbers or as text, become their names. Any other text stays."""
    distinct, position = np.unique(values, return_inverse=True)
    labels = [{"nan": "", **names}.get(code, code) for code in map(_code, distinct.tolist())]
    return np.array(labels, dtype=object)[position]
