"""Builds a private environment with torch in the QGIS profile. QGIS's own Python is never
changed."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from qgis.core import QgsFeedback
from qgis.PyQt.QtCore import QLockFile

from ...core.errors import GnnwrError
from ...core.progress import Progress
from ...core.storage.atomic import replacing
from . import download, interpreter, micromamba, packages

SETTING = "DEEPGNNWR_MICROMAMBA"


def _micromamba(progress: Progress, feedback: QgsFeedback) -> Path:
    """The one in the settings, else one on the PATH, else our own copy."""
    if found := interpreter.setting(SETTING) or shutil.which("micromamba"):
        return Path(found)
    name = "micromamba.exe" if sys.platform == "win32" else "micromamba"
    if not (own := interpreter.engine_folder() / name).exists():
        progress.part(0, 1, "Fetching micromamba")
        download.download_micromamba(own, feedback)
    return own


def _spare_environment() -> Path:
    """Installations alternate between two folders, so that the one in use is never touched."""
    first, second = (interpreter.engine_folder() / name for name in ("env", "env2"))
    return second if interpreter.private_environment() == first else first


def remove_spare() -> None:
    shutil.rmtree(_spare_environment(), ignore_errors=True)


def install(cuda: bool, dask: bool, progress: Progress, feedback: QgsFeedback) -> Path:
    """Returns the new environment. An earlier one stays in use until that is whole."""
    folder = interpreter.engine_folder()
    folder.mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(folder / "installing"))
    lock.setStaleLockTime(0)
    if not lock.tryLock(0):
        raise GnnwrError(f"Another installation is running, or {folder} cannot be written to.")
    try:
        program = _micromamba(progress, feedback)
        remove_spare()
        fresh = _spare_environment()
        wanted = packages.specifications(cuda, dask, interpreter.private_environment())
        micromamba.create(program, fresh, wanted, download.proxy_variables(), progress)
        with replacing(interpreter.ready_marker()) as marker:
            marker.write_text(fresh.name)
    except OSError as error:
        raise GnnwrError(f"The installation failed: {error}") from error
    finally:
        lock.unlock()
    return fresh
