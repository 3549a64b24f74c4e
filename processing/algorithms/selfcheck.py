from __future__ import annotations

from qgis.core import Qgis, QgsProcessingOutputString

from ...core.errors import WorkerError
from ...core.progress import Progress
from ...core.versions import MISSING
from ..algorithm import Algorithm
from ..engine import interpreter
from ..run import Run
from ..text import tr


def check_engine(run: Run, progress: Progress) -> dict[str, str]:
    found = {"QGIS": Qgis.version(), "interpreter": interpreter.require().program}
    for name, value in (found := found | run.call("check", progress)).items():
        run.feedback.pushInfo(f"{name}: {value}")
    if absent := [name for name, value in found.items() if value == MISSING]:
        raise WorkerError(
            f"{found['interpreter']} lacks {', '.join(absent)}. Install them there, or clear the "
            "interpreter setting and run 'Install the engine'."
        )
    return found


class SelfCheck(Algorithm):
    """Starts the engine, fits a tiny model, and reports the versions and the device.

    If a step fails, the message says what to do.
    """

    title, section = "Self-check", "setup"

    def declare(self) -> None:
        self.addOutput(QgsProcessingOutputString("VERSIONS", tr("Versions")))
        self.addOutput(QgsProcessingOutputString("DEVICE", tr("Device")))

    def compute(self, run: Run) -> None:
        found = check_engine(run, run.progress)
        run.results["DEVICE"] = found.pop("device")
        run.results["VERSIONS"] = "; ".join(f"{name} {value}" for name, value in found.items())
