"""Deep GNNWR: spatial regression with learned sample weights, as a QGIS plugin."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin import DeepGnnwrPlugin

    return DeepGnnwrPlugin(iface)
