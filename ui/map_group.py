"""The group of layers that a run puts on the map."""

from __future__ import annotations

from qgis.core import QgsLayerTreeGroup, QgsMapLayer, QgsProject

from ..processing.text import tr

_MARK = "deep_gnnwr/output"


def _signature(layer: QgsMapLayer) -> str:
    return f"{layer.id()} {layer.source()}"


def is_output(layer: QgsMapLayer) -> bool:
    """A duplicate, or a layer that has since been saved elsewhere, is the user's."""
    return layer.customProperty(_MARK) == _signature(layer)


def _group(project: QgsProject, samples: QgsMapLayer | None, above: bool) -> QgsLayerTreeGroup:
    """It moves beside the samples when they are another layer, which could otherwise cover it."""
    root = project.layerTreeRoot()
    old = next((group for group in root.findGroups(True) if group.customProperty(_MARK)), None)
    node = root.findLayer(samples) if samples is not None else None
    mark = node.layerId() if node is not None else "none"
    if old is not None and (
        node is None or old.customProperty(_MARK) == mark or old.findLayer(mark)
    ):
        return old
    group = old.clone() if old is not None else QgsLayerTreeGroup()
    group.setCustomProperty(_MARK, mark)
    parent = node.parent() if node is not None else root
    parent.insertChildNode(
        parent.children().index(node) + (not above) if node is not None else 0, group
    )
    if old is not None:
        old.parent().removeChildNode(old)
    return group


def replace_outputs(
    project: QgsProject,
    target: str,
    layers: list[tuple[QgsMapLayer, bool]],
    samples: QgsMapLayer | None,
    above: bool,
) -> None:
    """`layers` run from top to bottom, each with its visibility.

    Only the last run's layers go. One that was dragged out of the group stays, as does any of the
    user's own that was dragged in.
    """
    group = _group(project, samples, above)
    group.setName(tr("Deep GNNWR: {}").format(target))
    group.setItemVisibilityChecked(True)
    project.removeMapLayers(
        [node.layerId() for node in group.findLayers() if node.layer() and is_output(node.layer())]
    )
    for layer, visible in layers:
        layer.setCustomProperty(_MARK, _signature(layer))
        project.addMapLayer(layer, False)
        node = group.addLayer(layer)
        node.setItemVisibilityChecked(visible)
        node.setExpanded(visible)
