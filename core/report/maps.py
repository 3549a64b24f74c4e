"""The report's maps of the prediction and of its uncertainty."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PathCollection
from matplotlib.colors import ListedColormap
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter

from ..labels import CLASS, CONFIDENCE, class_codes
from ..numerics.chunks import evenly
from ..readable import readable
from ..storage.description import Description
from .figures import MOST_POINTS, address, new_axes
from .sheet import Sheet

CUT = 1, 99  # percentiles, as on QGIS's map: a few extreme cells would take all the colours
BAR = 0.3  # the longest scale bar, as a share of the map's width


@dataclass
class Map:
    title: str
    image: str
    caption: str
    key: dict[str, str] = field(default_factory=dict)  # each class's colour


def _polygons(sheet: Sheet) -> Iterator[Path]:
    ends = np.cumsum([length for lengths in sheet.rings for length in lengths])
    rings = iter(np.split(sheet.vertices, ends))
    for lengths in sheet.rings:
        yield Path.make_compound_path(*(Path(next(rings), closed=True) for _ in lengths))


def _draw(axes: Axes, sheet: Sheet, values: np.ndarray, style: dict[str, Any]) -> Collection:
    if sheet.points is not None:
        size = np.clip(6000 / len(values), 2, 30)
        return axes.scatter(
            sheet.points[:, 0], sheet.points[:, 1], s=size, c=values, linewidths=0, **style
        )
    if sheet.corners is None:
        shapes = PathCollection(list(_polygons(sheet)), array=values, **style)
        shapes.set(edgecolor="#ffffffa0", linewidth=min(0.4, 60 / len(values)))
        axes.add_collection(shapes)
        axes.autoscale_view()
        return shapes
    x, y = np.moveaxis(sheet.corners, -1, 0)
    cells = axes.pcolormesh(x, y, values.reshape(len(x) - 1, -1), **style)
    shown = sheet.samples[evenly(len(sheet.samples), MOST_POINTS)]
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    axes.scatter(
        shown[:, 0], shown[:, 1], s=np.clip(900 / len(shown), 0.3, 4), c="#111111", linewidths=0
    )
    axes.set(**limits)
    return cells


def bar_metres(width: float) -> float:
    """A round length for the scale bar of a map that is this many metres wide."""
    power = 10 ** math.floor(math.log10(BAR * width))
    return max(step * power for step in (1, 2, 5) if step * power <= BAR * width)


def _scale_bar(axes: Axes, metres_per_unit: float) -> None:
    """Below the map, where it can hide nothing."""
    width = float(np.ptp(axes.get_xlim())) * metres_per_unit
    metres = bar_metres(width)
    place: dict[str, Any] = {"transform": axes.transAxes, "clip_on": False}
    axes.plot([0, metres / width], [-0.13] * 2, "k", lw=3, solid_capstyle="butt", **place)
    text = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    axes.text(metres / width + 0.02, -0.13, text, va="center", fontsize=9, **place)


def _picture(sheet: Sheet, values: np.ndarray, colours: str | ListedColormap) -> str:
    axes, graded = new_axes(4.8, 4.5), isinstance(colours, str)
    limits = np.nanpercentile(values, CUT) if graded else (-0.5, len(sheet.colours) - 0.5)
    drawn = _draw(axes, sheet, values, {"cmap": colours, "clim": tuple(limits)})
    latitude = math.radians(np.mean(axes.get_ylim())) if sheet.geographic else 0
    axes.set_aspect(1 / max(math.cos(latitude), 0.2))
    axes.spines[:].set_visible(True)
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=3)
    axes.tick_params(labelsize=7)
    for label in axes.get_yticklabels():
        label.set(rotation=90, va="center")
    if sheet.metres_per_unit:
        _scale_bar(axes, sheet.metres_per_unit)
    if graded:
        numbers = FuncFormatter(lambda value, _: f"{value:,.10g}")
        legend = axes.inset_axes((1.04, 0, 0.045, 1))
        axes.figure.colorbar(drawn, cax=legend, extend="both", format=numbers)
    return address(axes)


def maps(sheet: Sheet, description: Description) -> list[Map]:
    columns = sheet.columns
    if not any(np.isfinite(values).any() for values in columns.values()):
        return []
    if "pred_sd" not in columns:
        numbers, codes = np.full(len(columns[CLASS]), np.nan), class_codes(description.labels)
        for number, code in enumerate(codes):
            numbers[columns[CLASS] == code] = number
        return [
            Map(
                "Likeliest class",
                _picture(sheet, numbers, ListedColormap(sheet.colours)),
                "",
                dict(zip(description.labels, sheet.colours, strict=True)),
            ),
            Map(
                "Confidence",
                _picture(sheet, columns[CONFIDENCE], "magma"),
                "The probability that the likeliest class is the true one.",
            ),
        ]
    low, high = map(readable, np.nanpercentile(columns["pred_mean"], [5, 95]))
    return [
        Map(
            "Predicted mean",
            _picture(sheet, columns["pred_mean"], "viridis"),
            f"Nine tenths of the predictions lie between {low} and {high}.",
        ),
        Map(
            "Uncertainty",
            _picture(sheet, columns["pred_sd"], "magma_r"),
            "The standard deviation of a new measurement, in the target's units.",
        ),
    ]
