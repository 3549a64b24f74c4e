from __future__ import annotations

import sys

from qgis.core import (
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
)

from ..algorithm import Algorithm
from ..engine import installer
from ..engine.systems import private_python
from ..run import Run
from ..text import tr
from .selfcheck import check_engine


class Install(Algorithm):
    """Installs torch and the other packages that the model needs, in a private environment.

    They come from conda-forge and go into the folder deep_gnnwr in your QGIS profile; QGIS's own
    Python is not changed. The CPU build is a download of about 400 MB, and takes about 2 GB on
    disk. If it is cancelled or fails, run it again. To remove it, delete that folder.
    """

    title, section = "Install the engine", "setup"

    def declare(self) -> None:
        self.add(
            QgsProcessingParameterEnum(
                "BUILD", "Build of torch", [tr("CPU"), tr("CUDA (several GB)")], False, 0
            ),
            "CUDA needs an NVIDIA GPU with its driver, and only pays for large jobs.",
        )
        self.add(
            QgsProcessingParameterBoolean("DASK", "Also install Dask", False),
            "Only for sending raster tiles to a cluster.",
            advanced=True,
        )
        self.addOutput(QgsProcessingOutputString("PYTHON", tr("The environment's Python")))

    def compute(self, run: Run) -> None:
        cuda, dask = run.get("Enum", "BUILD") == 1, run.get("Boolean", "DASK")
        environment = installer.install(cuda, dask, run.progress.part(0, 0.95), run.feedback)
        check_engine(run, run.progress.part(0.95, 1, "Checking the engine"))
        installer.remove_spare()  # the check has moved the worker to the new one
        run.results["PYTHON"] = str(private_python(sys.platform, environment))
