"""The strips above and below the tabs."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsApplication
from qgis.PyQt.QtGui import QAction
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFrame,
    QHBoxLayout,
    QMenu,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ..processing.text import icon, tr
from . import widgets


class InstallBanner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.install = QPushButton(icon("setup"), tr("&Install the engine"))
        layout = QVBoxLayout(self)
        layout.addWidget(
            widgets.label(
                tr(
                    "Deep GNNWR needs PyTorch, a download of about 400 MB. It goes into your "
                    "profile, and leaves QGIS's own Python as it is."
                )
            )
        )
        layout.addWidget(self.install)


class ModelChoice(QWidget):
    """Which model Maps, Results and Inspect use. With only one, there is nothing to choose."""

    def __init__(self) -> None:
        super().__init__()
        self.box = widgets.narrow(QComboBox())
        layout = widgets.form(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addRow(tr("&Show"), self.box)

    def show_names(self, names: list[str], shown: str) -> None:
        self.box.clear()
        self.box.addItems(names)
        self.box.setCurrentText(shown)
        self.setVisible(len(names) > 1)


class RunBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.stage, self.progress = widgets.hint(), QProgressBar()
        self.progress.setAccessibleName(tr("Progress"))
        self.run = QPushButton(QgsApplication.getThemeIcon("mActionStart.svg"), tr("&Run"))
        self.run.setDefault(True)
        self.run.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.cancel, self.more = QPushButton(tr("&Cancel")), QPushButton(tr("M&ore"))
        self.more.setMenu(QMenu(self))
        layout, row = QVBoxLayout(self), QHBoxLayout()
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.stage)
        layout.addLayout(row)
        for widget in (self.run, self.progress, self.cancel, self.more):
            row.addWidget(widget)

    def add_action(self, text: str, icon_name: str, action: Callable[[], None]) -> QAction:
        return self.more.menu().addAction(QgsApplication.getThemeIcon(icon_name), text, action)

    def show_busy(self, busy: bool) -> None:
        had_focus = self.run.hasFocus() or self.cancel.hasFocus()
        for widget in (self.stage, self.progress, self.cancel):
            widget.setVisible(busy)
        for widget in (self.run, self.more):
            widget.setVisible(not busy)
        if had_focus:
            (self.cancel if busy else self.run).setFocus()
        if not busy:
            self.progress.setValue(0)
