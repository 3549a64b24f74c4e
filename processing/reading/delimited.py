"""The rows of a text file that QGIS could not read."""

from __future__ import annotations

import re

from qgis.core import QgsApplication, QgsVectorLayer
from qgis.PyQt.QtCore import Qt

from ...core.errors import InputError
from ...core.progress import Progress

MOST_MESSAGES = 5  # the counts come first, and then a line for each lost row


def _complaints(layer: QgsVectorLayer) -> list[str]:
    """QGIS tells only its message log, as it opens the file."""
    messages: list[str] = []

    def listen(text: str, tag: str, *_: object) -> None:
        if tag == "DelimitedText":
            messages.append(text)

    signal = QgsApplication.messageLog().messageReceived
    signal.connect(listen, Qt.ConnectionType.DirectConnection)
    try:
        QgsVectorLayer(layer.source(), "", layer.providerType())
    finally:
        signal.disconnect(listen)
    return [each for each in messages[1:] if not each.endswith(":")]  # without the headings


def _rows_run_together(layer: QgsVectorLayer) -> int:
    """QGIS takes the first line's ending for all. Lines that end otherwise become one long row,
    with more cells than the header has names."""
    names = layer.dataProvider().fields().names()
    surplus = [n for n, name in enumerate(names) if re.fullmatch(r"field_\d+", name)]

    def breaks(cell: object) -> int:
        return len(re.findall(r"[\r\n]+", cell.strip())) if isinstance(cell, str) else 0

    rows = (feature.attributes() for feature in layer.getFeatures()) if surplus else ()
    return sum(sum(map(breaks, row)) for row in rows if sum(breaks(row[n]) > 0 for n in surplus))


def note_lost_rows(layer: QgsVectorLayer, progress: Progress) -> None:
    if layer.providerType() != "delimitedtext":
        return
    start = f"QGIS read {layer.featureCount():,} rows of '{layer.name()}'"
    if complaints := _complaints(layer):
        report = f"{start}, and reports: {'; '.join(complaints[:MOST_MESSAGES])}."
        if not layer.featureCount():
            raise InputError(f"{report} Check the delimiter, and that X and Y are plain numbers.")
        progress.note(report)
    if lost := _rows_run_together(layer):
        progress.note(
            f"{start}, and lost {lost:,} by running them together, as it does when lines end in "
            "different ways. Save the file again from an editor or a spreadsheet."
        )
