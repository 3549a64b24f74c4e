"""The group of layers that a run puts on the map."""

from __future__ import annotations

from qgis.core import QgsLayerTreeGroup, QgsMapLayer, QgsProject

from ..processing.text import tr

_MARK = "deep_gnnwr/output"


def is_output(layer: QgsMapLayer) -> bool:
    """A layer that the user has since saved elsewhere is the user's."""
    return layer.customProperty(_MARK) == layer.source()


def _group(project: QgsProject, samples: QgsMapLayer | None, above: bool) -> QgsLayerTreeGroup:
    root = project.layerTreeRoot()
    if found := [group for group in root.findGroups(True) if group.customProperty(_MARK)]:
        return found[0]
    node = root.findLayer(samples) if samples is not None else None
    parent = node.parent() if node is not None else root
    group = parent.insertGroup(
        parent.children().index(node) + (not above) if node is not None else 0, ""
    )
    group.setCustomProperty(_MARK, True)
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
        layer.setCustomProperty(_MARK, layer.source())
        project.addMapLayer(layer, False)
        node = group.addLayer(layer)
        node.setItemVisibilityChecked(visible)
        node.setExpanded(visible)
