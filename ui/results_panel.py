"""The Results tab."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QGroupBox, QVBoxLayout, QWidget

from ..core.storage.description import Description
from ..core.storage.findings import Findings
from ..processing.text import tr
from . import widgets
from .findings_view import FindingsView
from .plots import LossPlot, ShareBars


class ResultsPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.loss, self.summary, self.notes = LossPlot(), widgets.label(), widgets.hint()
        self.scores = widgets.table(
            [tr("Held out"), tr("This model"), tr("Linear model")], tr("Scores")
        )
        self.members, self.findings = ShareBars(tr("Members of the blend")), FindingsView()
        layout = QVBoxLayout(self)
        for widget in (self.summary, self.loss, self.scores):
            layout.addWidget(widget)
        group = QGroupBox(self.members.accessibleName())
        QVBoxLayout(group).addWidget(self.members)
        for widget in (group, self.findings, self.notes):
            layout.addWidget(widget)
        layout.addStretch()
        self.show_model(None)

    def start(self, has_network: bool) -> None:
        self.show_model(None)
        self.summary.setText(tr("Training…"))
        self.loss.setVisible(has_network)
        self.loss.clear()
        self.notes.clear()

    def note(self, text: str) -> None:
        if text not in self.notes.text():
            self.notes.setText(f"{self.notes.text()}\n• {text}".strip())

    def show_model(self, description: Description | None) -> None:
        self.scores.setVisible(bool(description))
        self.members.parentWidget().setVisible(bool(description and len(description.shares) > 1))
        self.findings.show_findings(description.findings if description else Findings())
        self.loss.setVisible(bool(description and self.loss.points))
        if not description:
            self.summary.setText(tr("Press Run, or load a model, to see how well it predicts."))
            return
        self.summary.setText(
            tr("A model of {}, from {:,} rows of {}.").format(
                description.target, description.rows, description.origin.layer or tr("a table")
            )
        )
        both = (description.scores, description.linear_scores)
        rows = [
            [tr(score.label), *(score.show(each[key]) for each in both)]
            for key, score in description.kind.scores.items()
            if score.leads
        ]
        for decision in description.decisions:
            self.note(decision)
        widgets.fill(self.scores, rows)
        self.scores.setToolTip(
            tr("The Brier score and the log loss judge the probabilities; lower is better.")
            if description.labels
            else tr(
                "RMSE and CRPS are errors in the target's units, so lower is better. CRPS judges "
                "the whole distribution. The 90% intervals should cover about 90% of the rows."
            )
        )
        self.scores.setFixedHeight(
            self.scores.horizontalHeader().sizeHint().height()
            + self.scores.verticalHeader().length()
            + 4
        )
        self.members.show_shares(
            {tr(name).capitalize(): share for name, share in description.shares.items()}
        )
