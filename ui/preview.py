"""The layer that shows a large map while it is being made."""

from __future__ import annotations

import uuid

from osgeo import gdal
from qgis.core import Qgis, QgsProject, QgsRasterLayer
from qgis.PyQt.QtXml import QDomDocument

from ..processing.writing.loading import apply_style
from ..processing.writing.preview import Picture
from .map_group import add_over_outputs


def _in_memory(picture: Picture) -> str:
    path, grid = f"/vsimem/{uuid.uuid4().hex}.tif", picture.grid
    dataset = gdal.GetDriverByName("GTiff").Create(
        path, grid.width, grid.height, 1, gdal.GDT_Float32
    )
    dataset.SetGeoTransform(grid.geotransform)
    dataset.SetProjection(grid.crs.toWkt(Qgis.CrsWktVariant.PreferredGdal))
    dataset.WriteRaster(0, 0, grid.width, grid.height, picture.values.tobytes())
    return path


class PreviewLayer:
    def __init__(self, project: QgsProject) -> None:
        self.project, self.layer_id, self.paths = project, "", list[str]()

    def show(self, picture: Picture) -> None:
        """A layer that the user has removed stays away."""
        layer = self.project.mapLayer(self.layer_id)
        if self.layer_id and layer is None:
            return
        self.paths.append(_in_memory(picture))
        if layer is None:
            layer = QgsRasterLayer(self.paths[-1], picture.title)
            self.layer_id = layer.id()

            add_over_outputs(self.project, layer)
        else:
            layer.setDataSource(self.paths[-1], layer.name(), "gdal")
        apply_style(layer, picture.style, None)
        self._free(keep=2)  # the canvas may still be drawing the last one

    def leave_out_of(self, document: QDomDocument) -> None:
        """Of a project that is being saved. Its tree is written already, but not its layers."""
        for tag in ("layer-tree-layer", "layer"):
            nodes = document.elementsByTagName(tag)
            for node in [nodes.item(number).toElement() for number in range(nodes.count())]:
                if self.layer_id and node.attribute("id") == self.layer_id:
                    node.parentNode().removeChild(node)
        self.remove()

    def remove(self) -> None:
        if self.project.mapLayer(self.layer_id) is not None:
            self.project.removeMapLayer(self.layer_id)
        self.layer_id = ""
        self._free(keep=0)

    def _free(self, keep: int) -> None:
        while len(self.paths) > keep:
            path = self.paths.pop(0)
            for name in (path, f"{path}.aux.xml"):
                if gdal.VSIStatL(name):
                    gdal.Unlink(name)
