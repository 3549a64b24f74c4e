"""The process that keeps torch out of QGIS, and the client that talks to it."""
