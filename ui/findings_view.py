"""A model's findings, as one folded table each."""

from __future__ import annotations

import numpy as np
from qgis.PyQt.QtWidgets import QTableWidget, QVBoxLayout, QWidget

from ..core.storage.findings import Findings, Variogram
from ..core.storage.tables import VARIOGRAM, tables
from ..processing.text import tr
from . import widgets
from .charts import Chart, Drawing


def _drawing(found: Variogram) -> Drawing:
    titles = tr("Distance (m)"), tr("Semivariance: the samples' own, and the fitted line")
    lags, observed, fitted = map(np.array, (found.lags, found.observed, found.fitted))
    return Drawing(*titles, lags, observed, fitted, from_zero=True)


class FindingsView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[str, QTableWidget] = {}
        QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)

    def show_findings(self, findings: Findings) -> None:
        unfolded = set()
        while item := self.layout().takeAt(0):
            if not (old := item.widget()).isCollapsed():
                unfolded.add(old.title())
            old.hide()
            old.deleteLater()
        self.tables = {}
        for found in tables(findings):
            table = self.tables[found.title] = widgets.WholeTable(tr(found.title))
            table.show_rows([tr(each) for each in found.header], found.rows)
            chart = Chart(tr(found.title))
            fold = widgets.Fold(tr(found.title), chart, table, widgets.hint(tr(found.note)))
            variogram = findings.variogram if found.title == VARIOGRAM else None
            chart.show_drawing(_drawing(variogram) if variogram else None)
            fold.setCollapsed(fold.title() not in unfolded)
            self.layout().addWidget(fold)
