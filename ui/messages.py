"""What the dock says in QGIS's message bar."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qgis.core import Qgis
from qgis.gui import QgsMessageBar

from ..core.errors import GnnwrError

TITLE = "Deep GNNWR"


class Messages:
    def __init__(self, bar: QgsMessageBar, after_error: Callable[[], None]) -> None:
        self.bar, self.after_error = bar, after_error

    def tell(self, text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Warning) -> None:
        seconds = 0 if level == Qgis.MessageLevel.Warning else 8  # a problem stays until it is read
        self.bar.pushMessage(TITLE, html.escape(text, quote=False), level, seconds)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except GnnwrError as error:
            self.tell(str(error))
            self.after_error()
