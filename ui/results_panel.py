"""The Results tab: one sentence and one plot, with the rest of the evidence folded away."""

from __future__ import annotations

from contextlib import suppress

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from ..core.storage.findings import Findings
from ..processing.text import tr
from . import evidence, widgets
from .charts import Chart, Scatter
from .findings_view import FindingsView
from .follow_ups import COMPARISON, REPORT
from .next_panel import NextSteps
from .plots import LossPlot
from .state import MAPS
from .verdict import verdict
from .work import Work


class ResultsPanel(QWidget):
    asked = pyqtSignal(str)  # a job's name
    picked = pyqtSignal(list)  # the ids of samples

    def __init__(self) -> None:
        super().__init__()
        self.summary, self.detail, self.notes = widgets.label(), widgets.label(), widgets.hint()
        self.summary.setStyleSheet("font-weight: bold")
        self.loss, self.scatter, self.reliability = LossPlot(), Scatter(), Chart(tr("Reliability"))
        self.scatter.picked.connect(self.picked)
        self.report = widgets.button(tr("Write a report…"), lambda: self.asked.emit(REPORT))
        self.compare = widgets.button(tr("Compare methods"), lambda: self.asked.emit(COMPARISON))
        self.compare.setToolTip(
            tr("Cross-validates this set-up beside a linear model, GWR, kriging and a forest.")
        )
        self.comparison, self.runs = evidence.Comparison(), evidence.Runs()
        self.scores, self.effects = evidence.Scores(), evidence.Effects(self.asked.emit)
        self.residuals = evidence.Residuals(self.asked.emit, self.picked.emit)
        self.importance, self.decisions = evidence.Importance(), evidence.Decisions()
        self.next_steps = NextSteps(self.asked.emit)
        self.sections = [
            *(
                self.comparison,
                self.runs,
                self.next_steps,
                self.decisions,
                self.scores,
                self.residuals,
            ),
            *(self.importance, self.effects, evidence.Members()),
        ]
        self.findings, self.body, buttons = FindingsView(), QWidget(), QHBoxLayout()
        self._linked: QgsVectorLayer | None = None
        self._said: list[str] = []

        body, layout = QVBoxLayout(self.body), QVBoxLayout(self)
        body.setContentsMargins(0, 0, 0, 0)
        for widget in (self.detail, self.scatter, self.reliability):
            body.addWidget(widget)
        for widget in (self.report, self.compare):
            buttons.addWidget(widget)
        body.addLayout(buttons)
        for widget in (*self.sections, self.findings):
            body.addWidget(widget)
        for widget in (self.summary, self.loss, self.body, self.notes):
            layout.addWidget(widget)
        layout.addStretch()

    def start(self, has_network: bool) -> None:
        self.body.hide()
        self.summary.setText(tr("Training…"))
        self.loss.setVisible(has_network)
        self.loss.clear()
        self._show_notes([])

    def note(self, text: str) -> None:
        self._show_notes([*self._said, text])

    def _show_notes(self, notes: list[str]) -> None:
        self._said = list(dict.fromkeys(notes))
        self.notes.setText(widgets.bullets(self._said))

    def set_busy(self, busy: bool) -> None:
        self.body.setEnabled(not busy)

    def show_work(self, work: Work) -> None:
        description, outcome, held = work.description, work.outcome, work.held_out
        self.loss.hide()
        self.body.setVisible(bool(description))
        self.findings.show_findings(description.findings if description else Findings())
        for section in self.sections:
            section.show_work(work)
        if not (description and outcome):
            self.summary.setText(tr("Press Run, or load a model, to see how well it predicts."))
            self._show_notes([])
            return
        lead, detail = verdict(description, outcome.results.get(MAPS, {}).get("EXPECTED_RMSE"))
        self.summary.setText(lead)
        self.detail.setText(detail)
        notes = (note for job in outcome.notes.values() for note in job)
        self._show_notes([note for note in notes if note not in description.decisions])
        curve = held.calibration if held and description.labels else None
        self.reliability.show_drawing(evidence.calibration_drawing(curve, True) if curve else None)
        self.scatter.show_drawing(None)
        if held and not description.labels:
            self.scatter.show_rows(held.ids, held.mean, held.observed)
        self.compare.setVisible(bool(outcome.data.layer))
        self._link(work.samples())

    def _link(self, samples: QgsVectorLayer | None) -> None:
        if samples is not self._linked:
            with suppress(RuntimeError):  # the last one may have been deleted
                if self._linked is not None:
                    self._linked.selectionChanged.disconnect(self._follow_selection)
            if samples is not None:
                samples.selectionChanged.connect(self._follow_selection)
            self._linked = samples
        self._follow_selection()

    def _follow_selection(self) -> None:
        if self._linked is not None:
            self.scatter.show_selection(self._linked.selectedFeatureIds())
