"""Deep GNNWR: spatial regression with learned sample weights, as a QGIS plugin."""

import sys
from typing import Any

OLDEST_PYTHON = (3, 10)


def classFactory(iface: Any) -> Any:
    if sys.version_info[:2] < OLDEST_PYTHON:
        raise RuntimeError("Deep GNNWR needs a build of QGIS with Python 3.10 or later.")
    from .plugin import DeepGnnwrPlugin

    return DeepGnnwrPlugin(iface)
