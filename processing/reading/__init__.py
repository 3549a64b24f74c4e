"""From QGIS layers to arrays."""
