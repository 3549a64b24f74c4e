"""Usage: python -m deep_gnnwr.tools.translations OUTPUT. Writes a template for Qt Linguist.

Qt's own extractor would miss the labels that come from tables such as `Settings`, so those are
recorded while the algorithms and the panels are built.
"""

from __future__ import annotations

import ast
import sys
from pathlib import Path
from xml.etree import ElementTree

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QTranslator

from ..processing.algorithms import ALGORITHMS
from ..processing.text import CONTEXT, ROOT
from ..ui.data_panel import DataPanel
from ..ui.model_panel import ModelPanel


class _Recorder(QTranslator):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def isEmpty(self) -> bool:
        return False

    def translate(
        self, context: str, text: str, disambiguation: str | None = None, n: int = -1
    ) -> str:
        if context == CONTEXT:
            self.seen.add(text)
        return text


def strings() -> set[str]:
    QgsApplication.installTranslator(recorder := _Recorder())
    for kind in ALGORITHMS:
        algorithm = kind()
        algorithm.initAlgorithm()
        algorithm.displayName(), algorithm.group(), algorithm.shortHelpString()
    ModelPanel(), DataPanel(QgsProject.instance())
    QgsApplication.removeTranslator(recorder)
    for path in (ROOT / "plugin.py", *ROOT.glob("processing/**/*.py"), *ROOT.glob("ui/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(func=ast.Name(id="tr"), args=[ast.Constant(value=str(text))]):
                    recorder.seen.add(text)
    return recorder.seen - {""}


if __name__ == "__main__":
    application = QgsApplication([], True)
    document = ElementTree.Element("TS", version="2.1")
    context = ElementTree.SubElement(document, "context")
    ElementTree.SubElement(context, "name").text = CONTEXT
    for source in sorted(strings()):
        message = ElementTree.SubElement(context, "message")
        ElementTree.SubElement(message, "source").text = source
        ElementTree.SubElement(message, "translation", type="unfinished")
    ElementTree.indent(document)
    Path(sys.argv[1]).parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(document).write(sys.argv[1], "utf-8", xml_declaration=True)
