"""Which Python runs the worker."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path, PurePath

from qgis.core import QgsApplication, QgsSettings

from ...core.errors import WorkerError
from ...core.worker.client import Interpreter, Worker

SETTING = "DEEPGNNWR_PYTHON"
WORKER = Worker()
NEEDED = ("torch", "scipy", "sklearn", "matplotlib", "jinja2")
# QGIS sets these for its own Python and libraries; they would break another.
_QGIS_ONLY = (
    "PYTHONHOME",
    "PYTHONPATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
)


def engine_folder() -> Path:
    """In the profile, not in the plugin's folder, which an upgrade deletes."""
    return Path(QgsApplication.qgisSettingsDirPath(), "deep_gnnwr")


def ready_marker() -> Path:
    """It holds the name of the environment that was last installed whole."""
    return engine_folder() / "ready"


def qgis_python_candidates(
    platform: str, prefix: PurePath, executable: PurePath, version: str
) -> list[PurePath]:
    """On Windows and macOS, `sys.executable` is QGIS itself, so its Python is found by the
    layout."""
    if platform == "win32":
        return [prefix / "python.exe", executable.with_name("python3.exe")]
    names = (f"python{version}", "python3", "python")
    folders = [prefix / "bin"]
    if platform == "darwin":
        folders = [executable.parent, executable.parent / "bin", *folders]
    return [folder / name for folder in folders for name in names]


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


def separate_environment(
    platform: str, program: PurePath, inherited: Mapping[str, str]
) -> dict[str, str]:
    environment = {
        name: value for name, value in inherited.items() if name.upper() not in _QGIS_ONLY
    }
    if platform == "win32":
        # A conda environment finds its libraries on the PATH, where QGIS's must not come first.
        own = (program.parent, program.parent / "Library" / "bin")
        environment["PATH"] = ";".join([*map(str, own), inherited.get("PATH", "")])
    return environment


def private_environment() -> Path:
    return engine_folder() / ready_marker().read_text()


def private_python(platform: str, environment: PurePath) -> PurePath:
    return environment / ("python.exe" if platform == "win32" else "bin/python")


def private_interpreter() -> Interpreter:
    program = private_python(sys.platform, private_environment())
    environment = separate_environment(sys.platform, program, os.environ)
    return Interpreter(str(program), environment | {"PYTHONNOUSERSITE": "1"})


def find() -> Interpreter | None:
    """The one in the settings, else the private environment, else QGIS's own if it has it all."""
    if named := os.environ.get(SETTING) or QgsSettings().value(
        f"Processing/Configuration/{SETTING}", ""
    ):
        return Interpreter(named, separate_environment(sys.platform, Path(named), os.environ))
    if ready_marker().exists():
        return private_interpreter()
    return qgis_python() if all(map(find_spec, NEEDED)) else None


def is_missing() -> bool:
    try:
        return find() is None
    except WorkerError:
        return True


def require() -> Interpreter:
    if interpreter := find():
        return interpreter
    raise WorkerError(
        "Deep GNNWR's engine (torch) is not installed yet. Press 'Install the engine' in the "
        "Deep GNNWR panel, or run the algorithm deepgnnwr:install."
    )
