"""A finished plan's files as named, styled layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from qgis.core import QgsMapLayer, QgsRasterLayer, QgsVectorLayer

from ..core.labels import mapped_labels, probability_name
from ..core.naming import quantile_name, whole_names
from ..core.storage.model_file import read_description
from ..processing.algorithms.predict import parse_quantiles
from ..processing.algorithms.predictraster import (
    OUTPUTS,
    Styled,
    layer_title,
    probability_title,
    style_of,
)
from ..processing.text import tr
from ..processing.writing import attention_styles, styles
from ..processing.writing.loading import apply_style
from .plan import Plan
from .runner import Step


def output_layers(plan: Plan, steps: list[Step], target: str) -> list[tuple[QgsMapLayer, bool]]:
    """From top to bottom, each with its visibility."""
    maps, files = plan.state.maps, {step.name: step.parameters for step in steps}

    def surface(
        output: str, title: str = "", column: str = "", style: Styled | None = None
    ) -> QgsMapLayer:
        title, column = (
            title or layer_title(output, target, maps.threshold),
            column or OUTPUTS[output][1],
        )
        chosen = style or OUTPUTS[output][2]
        if "predictraster" in files:
            layer = QgsRasterLayer(files["predictraster"][output], title)
        else:
            layer = QgsVectorLayer(files["predict"]["OUTPUT"], title)
            chosen = replace(chosen, field=whole_names([column], plan.field_names)[column])
        apply_style(layer, chosen, None)
        return layer

    layers = []
    for output, title, style in (
        ("OUTPUT_SAMPLES", tr("{}: samples by weight"), attention_styles.samples),
        ("OUTPUT", tr("{}: attention"), attention_styles.links),
    ):
        layer = QgsVectorLayer(files["attention"][output], title.format(target))
        apply_style(layer, style, None)
        layers.append((layer, True))
    if "CLASS" in plan.surfaces:
        return layers + _class_layers(plan, target, surface)
    if "FADE" in maps.extra:
        layers.append(
            (
                surface(
                    "SD",
                    tr("{}: fade by standard deviation").format(target),
                    style=styles.Graded("veil"),
                ),
                True,
            )
        )
    layers += [(surface("MEAN"), True), (surface("VARIANCE"), False)]
    layers += [
        (surface(name), False)
        for name in ("SD", "EXCEEDANCE", "APPLICABILITY")
        if name in maps.extra
    ]
    for band, percent in enumerate(
        parse_quantiles(maps.quantiles) if "QUANTILE_BANDS" in maps.extra else [], 1
    ):
        title = tr("{}: {:g}% quantile").format(target, percent)
        layers.append(
            (
                surface(
                    "QUANTILE_BANDS",
                    title,
                    quantile_name(percent),
                    styles.Graded("mean", band=band),
                ),
                False,
            )
        )
    return layers


def _class_layers(
    plan: Plan, target: str, surface: Callable[..., QgsMapLayer]
) -> list[tuple[QgsMapLayer, bool]]:
    """Of two classes, the probability says more than the likeliest does, so that is shown."""
    labels, layers = read_description(plan.model).labels, []
    if "FADE" in plan.surfaces:
        title = tr("{}: fade by confidence").format(target)
        layers.append((surface("CONFIDENCE", title, style=styles.Graded("unveil")), True))
    layers.append((surface("CLASS", style=style_of("CLASS", labels)), len(labels) > 2))
    layers += [
        (surface(name), False) for name in ("CONFIDENCE", "APPLICABILITY") if name in plan.surfaces
    ]
    for band, label in enumerate(mapped_labels(labels), 1):
        title, style = probability_title(target, label), styles.Graded("probability", band=band)
        layer = surface("PROBABILITIES", title, probability_name(label), style)
        layers.append((layer, len(labels) == 2))
    return layers
