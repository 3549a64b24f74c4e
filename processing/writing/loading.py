"""Names and styles an output when QGIS loads it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from qgis.core import (
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
)

from ..run import Run

Style = Callable[[QgsMapLayer], None]
# QGIS calls a post-processor only while Python still refers to it.
_ALIVE: deque[_Styler] = deque(maxlen=500)


def hide_band_name(layer: QgsMapLayer) -> None:
    """QGIS heads a raster's legend with a line such as 'Band 1: pred_mean (Gray)'."""
    project = layer.project()
    node = project.layerTreeRoot().findLayer(layer) if project else None
    if node is not None and isinstance(layer, QgsRasterLayer) and layer.renderer():
        entries = len(layer.renderer().createLegendNodes(node))
        QgsMapLayerLegendUtils.setLegendNodeOrder(node, list(range(1, entries)))
        layer.legendChanged.emit()


def apply_style(layer: QgsMapLayer, style: Style, feedback: QgsProcessingFeedback | None) -> None:
    """A style that fails must not cost the user the results."""
    try:
        style(layer)
        hide_band_name(layer)
        layer.triggerRepaint()
    except Exception as error:
        (feedback or QgsProcessingFeedback()).pushWarning(
            f"'{layer.name()}' was written, but could not be styled: {error}"
        )


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Style) -> None:
        super().__init__()
        self.style = style

    def postProcessLayer(
        self,
        layer: QgsMapLayer,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> None:
        apply_style(layer, self.style, feedback)


def present(run: Run, output: str, title: str, style: Style) -> None:
    destination = run.results.get(output, "")
    if run.context.willLoadLayerOnCompletion(destination):
        details = run.context.layerToLoadOnCompletionDetails(destination)
        # A name that the user or a model has chosen is left alone.
        if details.name in ("", run.algorithm.parameterDefinition(output).description()):
            details.name, details.forceName = title, True
        _ALIVE.append(_Styler(style))
        details.setPostProcessor(_ALIVE[-1])
