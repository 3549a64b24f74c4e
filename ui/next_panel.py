"""What to do next, as a section of the Results tab."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from qgis.core import QgsVectorLayer
from qgis.PyQt.QtWidgets import QHBoxLayout, QSpinBox, QWidget

from ..core import limits
from ..processing.text import tr
from . import widgets
from .charts import Chart, Drawing
from .evidence import Ask, Section
from .follow_ups import SAMPLING, ZONES
from .state import NextChoice
from .work import Opened


def _row(count: QSpinBox, ends: tuple[int, int], text: str, action: Callable[[], None]) -> QWidget:
    count.setRange(*ends)
    count.setAccessibleName(text)
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(count)
    layout.addWidget(widgets.button(text, action), 1)
    return row


class NextSteps(Section):
    def __init__(self, ask: Ask) -> None:
        self.samples, self.zones = QSpinBox(), QSpinBox()
        self.sampling = _row(
            self.samples,
            (1, limits.NEW_SAMPLES),
            tr("Place the next samples"),
            lambda: ask(SAMPLING),
        )
        self.sampling.setToolTip(
            tr(
                "Where they cut the map's error most. With 'Probability above' ticked under Maps, "
                "where they best settle that threshold."
            )
        )
        self.zoning = _row(
            self.zones, (2, limits.ZONES), tr("Draw management zones"), lambda: ask(ZONES)
        )
        self.gain, self.chart = widgets.label(), Chart(tr("Expected error"), 9)
        super().__init__(tr("What to do next"), self.sampling, self.gain, self.chart, self.zoning)
        self.show_choice(NextChoice())

    def choice(self) -> NextChoice:
        return NextChoice(self.samples.value(), self.zones.value())

    def show_choice(self, chosen: NextChoice) -> None:
        self.samples.setValue(chosen.samples)
        self.zones.setValue(chosen.zones)

    def fill(self, model: Opened) -> object:
        found = model.outcome.results.get(SAMPLING, {})
        self.zoning.setVisible("MEAN" in model.description.outputs)
        self.gain.setText(found.get("SUMMARY", ""))
        self.gain.setVisible(bool(found))
        self.chart.show_drawing(None)
        if found and (places := QgsVectorLayer(model.outcome.files[SAMPLING])).isValid():
            # Candidates may bring a field of that name; ours is then the last.
            field = [name for name in places.fields().names() if name.startswith("exp_error")][-1]
            errors = np.array([found["ERROR_BEFORE"], *(f[field] for f in places.getFeatures())])
            titles = tr("New samples"), tr("The map's expected error")
            self.chart.show_drawing(Drawing(*titles, np.arange(len(errors)), line=errors))
        return True
