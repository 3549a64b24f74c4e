"""The dock's dialogs about files."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QMessageBox, QWidget

from ..processing.reading.model import MODEL_FILTER
from ..processing.text import tr
from . import widgets
from .folders import file_name
from .work import Work


class Questions:
    """Each path is empty if the user cancels."""

    def __init__(self, parent: QWidget, work: Work) -> None:
        self.parent, self.work = parent, work

    def ask_for_model(self) -> str:
        home = self.work.project.homePath()
        return QFileDialog.getOpenFileName(self.parent, tr("Load a model"), home, MODEL_FILTER)[0]

    def _ask_where(self, title: str, kinds: str, suffix: str) -> str:
        start = Path(self.work.project.homePath() or Path.home(), file_name(self.work.shown))
        dialog = QFileDialog(self.parent, title, f"{start}.{suffix}", kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)  # so that it asks before replacing the real file
        path = dialog.selectedFiles()[0] if dialog.exec() else ""
        dialog.deleteLater()
        return path

    def ask_where_to_save(self) -> str:
        return self._ask_where(tr("Save the model"), MODEL_FILTER, "gnnwr")

    def ask_where_to_report(self) -> str:
        return self._ask_where(tr("Write a report"), tr("HTML files (*.html)"), "html")

    def confirm_removal(self) -> bool:
        question = tr("Remove the model of {}, its layers and their files?").format(self.work.shown)
        answer = QMessageBox.question(self.parent, tr("Remove"), widgets.as_tip(question))
        return answer == QMessageBox.StandardButton.Yes

    @staticmethod
    def open_page(path: str) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(path))
