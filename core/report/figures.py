"""The report's plots, as data addresses. They hold no text of the user's, whose script a font
may lack."""

from __future__ import annotations

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..analysis.evaluation import Evaluation
from ..numerics.chunks import evenly
from ..storage.held_out import CalibrationCurve
from .sheet import Sheet

INK, GREY = "#23608f", "#8a949c"
MOST_POINTS = 6000


def new_axes(width: float = 4.4, height: float = 4.2) -> Axes:
    axes = Figure(figsize=(width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def address(axes: Axes) -> str:
    image = io.BytesIO()
    axes.figure.savefig(image, format="png", dpi=150, metadata={"Software": None})  # type: ignore[union-attr]
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _shown(evaluation: Evaluation) -> tuple[np.ndarray, float]:
    """Which rows to draw, and a marker size to suit their number."""
    count = len(evaluation.observed)
    return evenly(count, MOST_POINTS), float(np.clip(6000 / count, 4, 30))


def observed_against_predicted(evaluation: Evaluation) -> str:
    axes, (rows, size) = new_axes(), _shown(evaluation)
    axes.scatter(
        evaluation.mean[rows], evaluation.observed[rows], size, INK, alpha=0.5, linewidths=0
    )
    low, high = (
        min(axes.get_xlim()[0], axes.get_ylim()[0]),
        max(axes.get_xlim()[1], axes.get_ylim()[1]),
    )
    axes.plot([low, high], [low, high], color=GREY, linewidth=1)
    axes.set(xlabel="Predicted mean", ylabel="Observed", xlim=(low, high), ylim=(low, high))
    axes.locator_params(nbins=5)
    return address(axes)


def against_stated(curve: CalibrationCurve, across: str, up: str, marker: str = "") -> str:
    axes, (low, high) = new_axes(), curve.band
    axes.fill_between(
        100 * curve.stated, 100 * low, 100 * high, color=GREY, alpha=0.25, linewidth=0
    )
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=1)
    axes.plot(100 * curve.stated, 100 * curve.seen, f"{marker}-", color=INK, lw=2, clip_on=False)
    axes.set(xlabel=across, ylabel=up, xlim=(0, 100), ylim=(0, 100))
    return address(axes)


def calibration(curve: CalibrationCurve) -> str:
    return against_stated(curve, "Stated interval (%)", "Observations inside it (%)")


def residual_map(evaluation: Evaluation, sheet: Sheet | None = None) -> str:
    """In the sheet's CRS, or else in the model's own coordinates."""
    axes, (rows, size) = new_axes(7.5), _shown(evaluation)
    coords = sheet.samples[evaluation.model.held] if sheet else evaluation.coords
    (x, y), residual = coords[rows].T, evaluation.residual[rows]
    aspect, geographic = 1.0, (sheet or evaluation.description).geographic
    if geographic:
        x = min(x, x % 360, key=lambda lon: np.ptp(lon).round(6))
        aspect = 1 / max(np.cos(np.radians(y.mean())), 0.2)
    limit = float(np.quantile(np.abs(residual), 0.97)) + 1e-12
    signed = residual.min() < 0  # a class's residual is never negative
    dots = axes.scatter(
        x,
        y,
        size,
        residual,
        cmap="RdBu_r" if signed else "Reds",
        vmin=-limit * signed,
        vmax=limit,
        edgecolors=GREY,
        linewidths=size / 75,
    )
    axes.set_aspect(aspect, adjustable="datalim")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=5)
    axes.set(xlabel="Longitude" if geographic else "x", ylabel="Latitude" if geographic else "y")
    axes.figure.colorbar(dots, label="Observed minus predicted", extend="both")
    return address(axes)


def reliability(curve: CalibrationCurve) -> str:
    return against_stated(curve, "Stated probability (%)", "Came true (%)", "o")
