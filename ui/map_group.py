"""The groups of layers that runs put on the map, one for each target."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsLayerTreeGroup,
    QgsLayerTreeNode,
    QgsMapLayer,
    QgsProject,
    QgsVectorLayer,
)

from ..processing.text import tr
from ..processing.writing.loading import hide_band_name

_MARK, _NAME, _JOB = "deep_gnnwr/output", "deep_gnnwr/target", "deep_gnnwr/job"
_PASSING = "deep_gnnwr/preview"
Layers = list[tuple[QgsMapLayer, bool]]  # from top to bottom, each with its visibility


def is_output(layer: QgsMapLayer) -> bool:
    """A duplicate, or a layer that has since been saved as another file, is the user's. The
    folder may have moved."""
    own_id, _, source = (layer.customProperty(_MARK) or "").partition(" ")
    is_own = own_id == layer.id() and Path(source).name == Path(layer.source()).name
    return is_own or bool(layer.customProperty(_PASSING))


def _groups(project: QgsProject) -> list[QgsLayerTreeGroup]:
    return [each for each in project.layerTreeRoot().findGroups(True) if each.customProperty(_MARK)]


def _found(project: QgsProject, name: str) -> QgsLayerTreeGroup | None:
    return next((each for each in _groups(project) if each.customProperty(_NAME) == name), None)


def _group(
    project: QgsProject, name: str, places: QgsMapLayer | None, above: bool
) -> QgsLayerTreeGroup:
    """It moves beside the places when they are another layer, which could otherwise cover it."""
    root, old = project.layerTreeRoot(), _found(project, name)
    node = root.findLayer(places) if places is not None else None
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


def outputs_of(project: QgsProject, name: str, job: str = "") -> list[QgsMapLayer]:
    """Of one job, or of all. A layer that was dragged out of the group is the user's, as is any
    of their own that was dragged in."""
    group = _found(project, name)
    layers = [node.layer() for node in group.findLayers()] if group is not None else []
    return [
        layer
        for layer in layers
        if layer is not None and is_output(layer)
        if not job or layer.customProperty(_JOB, job) == job
    ]


def remove_outputs(project: QgsProject, name: str, job: str = "") -> None:
    project.removeMapLayers([layer.id() for layer in outputs_of(project, name, job)])


def remove_group(project: QgsProject, name: str) -> None:
    remove_outputs(project, name)
    if (group := _found(project, name)) is not None and not group.children():
        group.parent().removeChildNode(group)


def bring_forward(project: QgsProject, name: str) -> None:
    """The maps of two targets would cover each other."""
    for group in _groups(project):
        group.setItemVisibilityChecked(shown := group.customProperty(_NAME) == name)
        group.setExpanded(shown)


def add_over_outputs(project: QgsProject, layer: QgsMapLayer) -> None:
    """Above every raster and every group of results, and so under the samples on top of them."""
    root = project.layerTreeRoot()

    def could_hide_it(node: QgsLayerTreeNode) -> bool:
        nodes = node.findLayers() if isinstance(node, QgsLayerTreeGroup) else [node]
        layers = (each.layer() for each in nodes)
        return any(
            not isinstance(each, QgsVectorLayer) or each.geometryType() == Qgis.GeometryType.Polygon
            for each in layers
        )

    hiding = [*map(could_hide_it, root.children()), True]
    layer.setCustomProperty(_PASSING, True)
    root.insertLayer(hiding.index(True), project.addMapLayer(layer, False))
    hide_band_name(layer)


def replace_outputs(
    project: QgsProject,
    name: str,
    job: str,
    layers: Layers,
    places: QgsMapLayer | None = None,
    above: bool = False,
) -> None:
    """Puts the layers at the top of the target's group, in place of the same job's last ones."""
    group = _group(project, name, places, above)
    group.setCustomProperty(_NAME, name)
    group.setName(tr("Deep GNNWR: {}").format(name))
    remove_outputs(project, name, job)
    own = group.findLayer(places) if places is not None and not above else None
    first = group.children().index(own) + 1 if own in group.children() else 0  # under the samples
    for position, (layer, visible) in enumerate(layers, first):
        layer.setCustomProperty(_MARK, f"{layer.id()} {layer.source()}")
        layer.setCustomProperty(_JOB, job)
        project.addMapLayer(layer, False)
        node = group.insertLayer(position, layer)
        node.setItemVisibilityChecked(visible)
        node.setExpanded(visible)
        hide_band_name(layer)
    bring_forward(project, name)
