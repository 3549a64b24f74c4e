"""Builds a private environment with torch in the QGIS profile. QGIS's own Python is never
changed."""

from __future__ import annotations

import shutil
import subprocess
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from qgis.PyQt.QtCore import QLockFile

from ...core.errors import CancelledError, GnnwrError
from ...core.progress import Progress
from ...core.storage.atomic import replacing
from ...core.worker.client import POLL_SECONDS, Interpreter
from . import interpreter

PACKAGES = (
    "python>=3.11,<3.14",
    "numpy>=1.26,<3",
    "scipy>=1.13,<2",
    "scikit-learn>=1.5,<2",
    "matplotlib-base>=3.8,<4",
    "jinja2>=3.1,<4",
)
TORCH = {"cpu": "pytorch-cpu>=2.6,<3", "cuda": "pytorch-gpu>=2.6,<3"}
RATTLER = "py-rattler>=0.20,<1"


def _run(
    python: Interpreter,
    arguments: list[str],
    on_line: Callable[[str], None],
    cancelled: Callable[[], bool],
) -> None:
    tail: deque[str] = deque(maxlen=4)
    with python.start(*arguments, stderr=subprocess.STDOUT) as child, ThreadPoolExecutor(1) as pool:

        def follow() -> None:
            for raw in child.stdout or ():
                tail.append(raw.decode(errors="replace").strip())
                on_line(tail[-1])

        reading = pool.submit(follow)
        while wait([reading], POLL_SECONDS).not_done:
            if cancelled():
                child.kill()
                raise CancelledError("Cancelled.")
    if child.returncode:
        raise GnnwrError(
            "The installation failed. Check the internet connection and the free disk space, and "
            f"that QGIS's Python has pip; then run it again. It said: {' '.join(tail)}"
        )


def _spare_environment() -> Path:
    """Installations alternate between two folders, because an environment cannot be moved."""
    first, second = (interpreter.engine_folder() / name for name in ("env", "env2"))
    in_use = interpreter.ready_marker().exists() and interpreter.private_environment() == first
    return second if in_use else first


def remove_spare() -> None:
    shutil.rmtree(_spare_environment(), ignore_errors=True)


def install(
    build: str, extras: list[str], progress: Progress, cancelled: Callable[[], bool]
) -> None:
    """Finished downloads are kept until the end, so a broken-off run resumes. An earlier engine
    stays in use until the new one is whole."""
    folder, python = interpreter.engine_folder(), interpreter.qgis_python()
    folder.mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(folder / "installing"))
    lock.setStaleLockTime(0)
    if not lock.tryLock(0):
        raise GnnwrError(f"Another installation is running, or {folder} cannot be written to.")

    def report(line: str) -> None:
        word, _, number = line.partition(" ")
        if word == "size":
            progress.part(0, 1, f"Downloading {int(number) / 1e6:,.0f} MB into {folder}")
        elif word == "fraction":
            progress.done(0.1 + 0.9 * float(number))

    try:
        tool, cache, fresh = folder / "rattler", folder / "cache", _spare_environment()
        progress.part(0, 1, "Fetching the package installer")
        pip = [
            "-m",
            "pip",
            "install",
            "--quiet",
            "--upgrade",
            "--only-binary=:all:",
            "--target",
            str(tool),
            RATTLER,
        ]
        _run(python, pip, report, cancelled)
        remove_spare()
        progress.part(0, 1, "Choosing the packages").done(0.05)
        script = Path(__file__).with_name("fetch.py")
        _run(
            python,
            [*map(str, (script, tool, fresh, cache)), TORCH[build], *PACKAGES, *extras],
            report,
            cancelled,
        )
        with replacing(interpreter.ready_marker()) as marker:
            marker.write_text(fresh.name)
        for leftover in (tool, cache):
            shutil.rmtree(leftover, ignore_errors=True)
    finally:
        lock.unlock()
