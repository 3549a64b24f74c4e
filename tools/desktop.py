"""Runs a scenario inside the real QGIS desktop, without a screen, and works it with mouse
events."""

from __future__ import annotations

import faulthandler
import os
import runpy
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qgis.utils
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

TOOLS = Path(__file__).resolve().parent
SCENE_SECONDS = int(os.environ.get("SCENE_SECONDS", "180"))  # then QGIS is taken to hang
_STARTER = "from deep_gnnwr.tools.desktop import play; play()"


def launch(scenario: Path, folder: Path) -> subprocess.CompletedProcess[str]:
    """Calls each `scene_*` function of the file with a `Desktop`, in order, in one new QGIS."""
    subprocess.run([TOOLS / "profile", folder], check=True)
    (folder / "start.py").write_text(_STARTER)
    # QGIS refuses to start unless DISPLAY has a value, even off screen.
    environment = os.environ | {
        "DISPLAY": os.environ.get("DISPLAY", ":99"),
        "SCENARIO": str(scenario),
        "SCENARIO_FOLDER": str(folder),
    }
    command = [
        "qgis",
        "--nologo",
        "--noversioncheck",
        "--profiles-path",
        str(folder),
        "--code",
        str(folder / "start.py"),
    ]
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)


def play() -> None:
    """Inside QGIS. Prints `passed NAME` or `failed NAME` for each scene, then ends QGIS."""

    def scenes() -> None:
        try:
            desktop = Desktop(Path(os.environ["SCENARIO_FOLDER"]))
            for name, scene in runpy.run_path(os.environ["SCENARIO"]).items():
                if name.startswith("scene_"):
                    print(
                        "passed" if desktop.attempt(scene) else "failed",
                        name,
                        file=sys.__stdout__,
                        flush=True,
                    )
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        os._exit(0)

    QTimer.singleShot(0, scenes)


class Desktop:
    def __init__(self, folder: Path) -> None:
        self.folder, self.iface, self.project = folder, qgis.utils.iface, QgsProject.instance()
        self.window, self.canvas = self.iface.mainWindow(), self.iface.mapCanvas()
        self.faults: list[str] = []
        # QGIS would show an error raised in a slot in a dialog, and wait.
        sys.excepthook = lambda *error: self.faults.append(
            "".join(traceback.format_exception(*error))
        )
        self.watchman = QTimer()
        self.watchman.timeout.connect(self._refuse_dialogs)
        self.watchman.start(1000)
        self.window.resize(1366, 768)
        self.iface.newProject()

    def _refuse_dialogs(self) -> None:
        if dialog := QApplication.activeModalWidget():
            self.faults.append(f"Unexpected dialog: {dialog.windowTitle()}")
            dialog.close()

    def attempt(self, scene: Callable[[Desktop], None]) -> bool:
        faulthandler.dump_traceback_later(SCENE_SECONDS, exit=True, file=2)
        try:
            scene(self)
        except Exception:
            self.faults.append(traceback.format_exc())
        faults, self.faults = self.faults, []
        print(*faults, file=sys.__stderr__, flush=True)
        return not faults

    @property
    def plugin(self) -> Any:
        return qgis.utils.plugins["deep_gnnwr"]

    @property
    def dock(self) -> Any:
        return self.plugin.dock

    def wait(self, until: Callable[[], object] = lambda: True, seconds: float = 120) -> None:
        deadline = time.monotonic() + seconds
        while True:
            loop = QEventLoop()
            QTimer.singleShot(5, loop.quit)
            loop.exec()
            if until():
                return
            if time.monotonic() > deadline:
                raise TimeoutError("The desktop did not get there in time.")

    def click(self, widget: Any, position: Any = None) -> None:
        assert widget.isVisible() and widget.isEnabled(), f"{widget} cannot be clicked"
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=position or widget.rect().center())
        self.wait()

    def click_map(self, x: float, y: float) -> None:
        self.click(
            self.canvas.viewport(),
            self.canvas.getCoordinateTransform().transform(x, y).toQPointF().toPoint(),
        )

    def open_dock(self) -> None:
        self.click(self.iface.pluginToolBar().widgetForAction(self.plugin.action))
        self.window.resizeDocks([self.dock], [380], Qt.Orientation.Horizontal)
        self.wait()

    def show_tab(self, panel: Any) -> None:
        bar = self.dock.tabs.tabBar()
        self.click(bar, bar.tabRect(self.dock.panels.index(panel)).center())

    def tick(self, name: str, column: int = 0) -> None:
        """Clicks a covariate's check box; column 1 is 'Class codes'."""
        table = self.dock.data.covariates
        item = table.item(table.findItems(name, Qt.MatchFlag.MatchExactly)[0].row(), column)
        table.scrollToItem(item)
        cell = table.visualItemRect(item)
        self.click(table.viewport(), QPoint(cell.left() + 9, cell.center().y()))

    def run(self) -> None:
        self.click(self.dock.bar.run)
        self.wait(lambda: not self.dock.runner.busy)

    def picture(self, path: Path, widget: Any = None) -> None:
        pause = time.monotonic() + 0.4
        self.wait(lambda: time.monotonic() > pause and not self.canvas.isDrawing())
        (widget or self.window).grab().save(str(path))
