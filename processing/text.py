"""Translation and icons."""

from pathlib import Path

from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).resolve().parents[1]
CONTEXT = "DeepGNNWR"


def tr(text: str) -> str:
    return QCoreApplication.translate(CONTEXT, text)


def icon_path(name: str) -> str:
    return str(ROOT / "icons" / f"{name}.svg")


def icon(name: str) -> QIcon:
    return QIcon(icon_path(name))
