"""Which Python runs the worker."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

from ...core.errors import WorkerError
from ...core.worker.client import Interpreter, Worker
from . import packages
from .systems import private_python, qgis_python_candidates, separate_environment

SETTING = "DEEPGNNWR_PYTHON"
WORKER = Worker()
NEEDED = ("torch", "scipy", "sklearn", "matplotlib", "jinja2")


def engine_folder() -> Path:
    """In the profile, not in the plugin's folder, which an upgrade deletes."""
    return Path(QgsApplication.qgisSettingsDirPath(), "deep_gnnwr")


def ready_marker() -> Path:
    """It holds the name of the environment that was last installed whole."""
    return engine_folder() / "ready"


def qgis_python() -> Interpreter:
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    for candidate in qgis_python_candidates(
        sys.platform, Path(sys.prefix), Path(sys.executable), version
    ):
        if os.path.isfile(candidate):
            return Interpreter(str(candidate), dict(os.environ))
    raise WorkerError(
        "Cannot find QGIS's own Python. Name a Python with torch in the provider's settings."
    )


def setting(name: str) -> str:
    """The environment variable, else the provider's setting."""
    return os.environ.get(name) or QgsSettings().value(f"Processing/Configuration/{name}", "")


def private_environment() -> Path | None:
    marker = ready_marker()
    return engine_folder() / marker.read_text() if marker.exists() else None


def private_interpreter() -> Interpreter | None:
    """None also if an earlier release installed it without a package that is needed now."""
    if not (folder := private_environment()) or packages.lacking(folder):
        return None
    program = private_python(sys.platform, folder)
    environment = separate_environment(sys.platform, program, os.environ)
    return Interpreter(str(program), environment | {"PYTHONNOUSERSITE": "1"})


def find() -> Interpreter | None:
    """The one in the settings, else the private environment, else QGIS's own if it has it all."""
    if named := setting(SETTING):
        return Interpreter(named, separate_environment(sys.platform, Path(named), os.environ))
    return private_interpreter() or (qgis_python() if all(map(find_spec, NEEDED)) else None)


def is_missing() -> bool:
    try:
        return find() is None
    except WorkerError:
        return True


def require() -> Interpreter:
    if interpreter := find():
        return interpreter
    raise WorkerError(
        "Deep GNNWR's engine (torch) is not installed yet, or lacks a package. Press 'Install the "
        "engine' in the Deep GNNWR panel, or run the algorithm deepgnnwr:install."
    )
