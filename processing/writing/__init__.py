"""From arrays to QGIS layers, and their styles."""
