"""The folded sections of the Results tab. Each shows itself only if it has something to say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from qgis.core import QgsFeature, QgsVectorLayer
from qgis.PyQt.QtWidgets import QComboBox

from ..core.analysis.methods import METHODS, OURS
from ..core.storage.held_out import CalibrationCurve
from ..processing.text import tr
from . import widgets
from .charts import Chart, Drawing
from .follow_ups import COEFFICIENTS, COMPARISON, CURVES, RESIDUALS
from .plots import ShareBars
from .widgets import Fold
from .work import Opened, Work

Ask = Callable[[str], None]  # starts a job by its name
MOST_BARS = 15


def calibration_drawing(curve: CalibrationCurve, of_classes: bool) -> Drawing:
    low, high = (100 * each.clip(0, 1) for each in curve.band)
    return Drawing(
        tr("Stated probability (%)") if of_classes else tr("Stated interval (%)"),
        tr("Came true (%)") if of_classes else tr("Observations inside it (%)"),
        100 * curve.stated,
        line=100 * curve.seen,
        band=(low, high),
        diagonal=True,
    )


class Section(Fold):
    def show_work(self, work: Work) -> None:
        self.setVisible(bool(work.description and self.fill(work.opened())))

    def fill(self, model: Opened) -> object:
        """True if there is anything to show."""
        raise NotImplementedError


class Comparison(Section):
    def __init__(self) -> None:
        self.table = widgets.WholeTable(tr("Other methods"))
        note = tr("Each was trained anew on the same five random folds. Lower is better.")
        super().__init__(tr("Beside other methods"), self.table, widgets.hint(note))
        self.setCollapsed(False)

    def fill(self, model: Opened) -> object:
        kind, found = model.description.kind, model.outcome.results.get(COMPARISON)
        if found:
            scores = [score for score in kind.scores.values() if score.ranks]
            prefixes = {OURS: ""} | {name: f"{name}_" for name in kind.rivals}
            ranked = sorted(prefixes, key=lambda name: found[prefixes[name] + scores[0].result])
            rows = [
                [tr(METHODS[name]), *(s.show(found[prefixes[name] + s.result]) for s in scores)]
                for name in ranked
            ]
            self.table.show_rows([tr("Method"), *(tr(s.label) for s in scores)], rows)
        return found


class Runs(Section):
    def __init__(self) -> None:
        self.table, self.note = widgets.WholeTable(tr("Runs")), widgets.hint()
        super().__init__(tr("Runs compared"), self.table, self.note)
        self.setCollapsed(False)

    def fill(self, model: Opened) -> object:
        if len(trials := model.outcome.trials) < 2:
            return False
        scores = {key: s for key, s in model.description.kind.scores.items() if s.ranks}
        alike = [
            t for t in trials if t.folds == trials[-1].folds and scores.keys() <= t.scores.keys()
        ]
        alike.reverse()
        rows = [[t.title, *(s.show(t.scores[key]) for key, s in scores.items())] for t in alike]
        self.table.show_rows([tr("Run"), *(tr(s.label) for s in scores.values())], rows)
        for row, trial in enumerate(alike):
            self.table.item(row, 0).setToolTip(widgets.as_tip(trial.details))
        self.note.setText(tr("Newest first, on the same held-out rows and folds."))
        if others := len(trials) - len(alike):
            more = tr("Left out for having other rows or folds: {}.").format(others)
            self.note.setText(f"{self.note.text()} {more}")
        return True


class Scores(Section):
    def __init__(self) -> None:
        self.table = widgets.WholeTable(tr("Scores"))
        self.chart = Chart(tr("Calibration"))
        self.note = widgets.hint(
            tr(
                "Below the diagonal the intervals are too narrow; above it, too wide. The band is "
                "what chance alone allows."
            )
        )
        super().__init__(tr("Scores and calibration"), self.table, self.chart, self.note)

    def fill(self, model: Opened) -> object:
        description = model.description
        self.table.setToolTip(
            tr("The Brier score and the log loss judge the probabilities; lower is better.")
            if description.labels
            else tr(
                "RMSE and CRPS are errors in the target's units, so lower is better. CRPS judges "
                "the whole distribution. The 90% intervals should cover about 90% of the rows."
            )
        )
        both = (description.scores, description.linear_scores)
        rows = [
            [tr(score.label), *(score.show(each[key]) for each in both)]
            for key, score in description.kind.scores.items()
            if score.leads and key in description.scores
        ]
        self.table.show_rows([tr("Held out"), tr("This model"), tr("Linear model")], rows)
        curve = model.held_out.calibration if model.held_out and not description.labels else None
        self.chart.show_drawing(calibration_drawing(curve, of_classes=False) if curve else None)
        self.note.setVisible(bool(curve))
        return True


class Residuals(Section):
    def __init__(self, ask: Ask, select: Callable[[list[int]], None]) -> None:
        self.add = widgets.button(tr("Map the held-out residuals"), lambda: ask(RESIDUALS))
        self.suspects: list[int] = []
        self.count = widgets.label()
        self.select = widgets.button(
            tr("Select the suspect samples"), lambda: select(self.suspects)
        )
        super().__init__(tr("Residuals and suspect samples"), self.add, self.count, self.select)

    def fill(self, model: Opened) -> object:
        self.suspects = model.held_out.suspect_ids.tolist() if model.held_out else []
        self.count.setText(
            tr("Samples with an implausible value: {:,}.").format(len(self.suspects))
            if self.suspects
            else tr("No sample's value was found implausible.")
        )
        self.select.setVisible(bool(self.suspects))
        self.add.setVisible(RESIDUALS in model.outcome.files)
        return model.held_out


class Importance(Section):
    def __init__(self) -> None:
        self.bars = ShareBars(tr("Importance"))
        note = tr("How much the held-out error rises when one input is shuffled.")
        super().__init__(tr("Importance"), self.bars, widgets.hint(note))

    def fill(self, model: Opened) -> object:
        rises = list(model.held_out.importance.items()) if model.held_out else []
        self.bars.show_shares({name: max(rise, 0) / 100 for name, rise in rises[:MOST_BARS]}, True)
        return rises


class Effects(Section):
    def __init__(self, ask: Ask) -> None:
        self.draw = widgets.button(tr("Draw the effect curves"), lambda: ask(CURVES))
        self.covariate, self.chart = widgets.narrow(QComboBox()), Chart(tr("Effect curve"))
        self.covariate.setAccessibleName(tr("Covariate"))
        self.covariate.currentTextChanged.connect(self._show_curve)
        self.curves: dict[str, list[QgsFeature]] = {}
        self.map = widgets.button(tr("Map the coefficients"), lambda: ask(COEFFICIENTS))
        self.map.setToolTip(tr("One layer for each effect, grey where it is not significant."))
        super().__init__(tr("Effects"), self.draw, self.covariate, self.chart, self.map)

    def fill(self, model: Opened) -> object:
        self.curves = defaultdict(list)
        if path := model.outcome.files.get(CURVES):
            for point in QgsVectorLayer(path).getFeatures():
                self.curves[point["covariate"]].append(point)
        ranking = [*(model.held_out.importance if model.held_out else ()), *self.curves]
        self.covariate.clear()
        self.covariate.addItems([name for name in dict.fromkeys(ranking) if name in self.curves])
        self.covariate.setVisible(bool(self.curves))
        self.draw.setVisible(not self.curves)
        self._show_curve()
        return model.description.covariates and "MEAN" in model.description.kind.outputs

    def _show_curve(self) -> None:
        name = self.covariate.currentText()
        points = self.curves.get(name, [])
        effect, margin = (np.array([each[key] for each in points]) for key in ("effect", "margin"))
        labels = tuple(each["class"] for each in points if isinstance(each["class"], str))
        x = np.arange(len(labels)) if labels else np.array([each["value"] for each in points])
        up, band = tr("Effect on the mean, with its 95% band"), (effect - margin, effect + margin)
        line = None if labels else effect
        self.chart.show_drawing(Drawing(name, up, x, effect, line, band, labels=labels))


class Members(Section):
    def __init__(self) -> None:
        self.bars = ShareBars(tr("Members of the blend"))
        super().__init__(tr("Members of the blend"), self.bars)

    def fill(self, model: Opened) -> object:
        shares = {tr(name).capitalize(): share for name, share in model.description.shares.items()}
        self.bars.show_shares(shares)
        return len(shares) > 1


class Decisions(Section):
    def __init__(self) -> None:
        self.text = widgets.hint()
        super().__init__("", self.text)

    def fill(self, model: Opened) -> object:
        decisions = model.description.decisions
        self.setTitle(tr("Decided about the data ({})").format(len(decisions)))
        self.text.setText(widgets.bullets(decisions))
        return decisions
