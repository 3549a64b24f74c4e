"""A finished plan's files as named, styled layers."""

from __future__ import annotations

from dataclasses import replace

from qgis.core import QgsMapLayer, QgsRasterLayer, QgsVectorLayer

from ..core.naming import quantile_name, whole_names
from ..processing.algorithms.predict import parse_quantiles
from ..processing.algorithms.predictraster import OUTPUTS, layer_title
from ..processing.text import tr
from ..processing.writing import attention_styles, styles
from ..processing.writing.loading import apply_style
from .plan import Plan
from .runner import Step


def output_layers(plan: Plan, steps: list[Step], target: str) -> list[tuple[QgsMapLayer, bool]]:
    """From top to bottom, each with its visibility."""
    maps, files = plan.state.maps, {step.name: step.parameters for step in steps}

    def surface(
        output: str, title: str = "", column: str = "", style: styles.Graded | None = None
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
