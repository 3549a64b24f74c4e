"""What `evidence.html` shows. It all follows from a saved model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.coefficients import LocalEffects
from ..analysis.curves import Curve, effect_curves
from ..ensemble.model import Model
from ..storage.description import Description
from ..storage.findings import Variogram
from ..storage.tables import (
    VARIOGRAM,
    TextTable,
    effects_table,
    spread_table,
    tables,
    variogram_table,
)
from .figures import GREY, INK, address, new_axes

MOST_COVARIATES = 12  # each costs about a thousand predictions, with their weights


@dataclass
class Plot:
    name: str
    image: str
    labels: list[str]  # of the classes, which the image only numbers


@dataclass
class Evidence:
    tables: list[TextTable]
    curves: list[Plot]
    left_out: int  # covariates without a curve
    variogram: tuple[str, TextTable] | None


def _curve(name: str, curve: Curve, limits: tuple[float, float]) -> Plot:
    axes, classes = new_axes(3.0, 2.3), curve.at.dtype == object
    at = np.arange(len(curve.at)) + 1 if classes else curve.at
    axes.axhline(0, color=GREY, linewidth=0.8)
    if classes or len(at) == 2:
        axes.errorbar(at, curve.effect, curve.margin, fmt="o", color=INK, capsize=3)
        axes.set_xticks(at)
        axes.margins(x=0.2)
    else:
        band = curve.effect - curve.margin, curve.effect + curve.margin
        axes.fill_between(at, *band, color=INK, alpha=0.18, linewidth=0)
        axes.plot(at, curve.effect, color=INK, marker=".")
        axes.locator_params("x", nbins=4)
    axes.set_ylim(*limits)
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    return Plot(name, address(axes), list(curve.at) if classes else [])


def _curves(curves: dict[str, Curve]) -> list[Plot]:
    """On one vertical scale, so that they can be compared."""
    ends = [each.effect + side * each.margin for each in curves.values() for side in (-1, 1)]
    low, high = min(map(np.min, ends)), max(map(np.max, ends))
    room = 0.05 * (high - low) + 1e-12
    return [_curve(name, each, (low - room, high + room)) for name, each in curves.items()]


def _variogram(found: Variogram) -> str:
    axes, sizes = new_axes(4.4, 3.4), 8 + 50 * np.divide(found.pairs, max(found.pairs, default=1))
    axes.plot(found.lags, found.fitted, color=GREY, linewidth=2, label="Fitted")
    axes.scatter(found.lags, found.observed, sizes, INK, zorder=3, label="The samples' own")
    axes.set(xlabel="Distance (m)", ylabel="Semivariance", xlim=(0, None))
    axes.set_ylim(0, 1.15 * max([*found.observed, *found.fitted, 1e-12]))
    axes.locator_params(nbins=5)
    axes.legend(frameon=False, loc="lower right")
    return address(axes)


def evidence(model: Model, description: Description, ranking: Sequence[str] = ()) -> Evidence:
    """Of many covariates, those that come first in `ranking` are shown."""
    findings, names = description.findings, [each.name for each in model.encoding.coding.singles]
    ranked = [name for name in dict.fromkeys([*ranking, *names]) if name in names]
    shown = ranked[:MOST_COVARIATES] if model.blend.target.is_quantity else []
    found = [each for each in tables(findings) if each.title != VARIOGRAM]
    if shown and not findings.regression:
        effects = LocalEffects(model, only=shown).summary()
        found += [effects_table(effects), spread_table(effects)]
    variogram = findings.variogram
    return Evidence(
        found,
        _curves(effect_curves(model, shown)) if shown else [],
        len(names) - len(shown),
        (_variogram(variogram), variogram_table(variogram)) if variogram else None,
    )
