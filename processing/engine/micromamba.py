"""Builds an environment from conda-forge with micromamba. It is a program of its own, so QGIS's
Python needs no pip, and loads no native module."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import GnnwrError, WorkerError
from ...core.progress import Progress
from ...core.storage.atomic import scratch_folder
from ...core.worker.client import Interpreter
from .systems import separate_environment

POLL_SECONDS = 0.2  # each poll lists the cache
LINES_QUOTED = 8  # enough for a conflict between packages, or a failed download and its cause
SOLVED, FETCHED = 0.05, 0.8  # rough shares of the time


@contextmanager
def _package_cache(beside: Path) -> Iterator[Path]:
    """It outlasts a broken-off run, except on Windows. There micromamba needs a path that is short
    and ASCII, which a profile's need not be."""
    if sys.platform == "win32":
        with scratch_folder(Path(os.environ["PROGRAMDATA"]), 0o700) as cache:
            yield cache
    else:
        yield (cache := beside.with_name("cache"))
        shutil.rmtree(cache, ignore_errors=True)


def _archive_bytes(cache: Path) -> int:
    """How deep in the cache the archives lie depends on micromamba's version."""
    total = 0
    for folder, subfolders, files in os.walk(cache):
        if "info" in subfolders:  # an unpacked package
            subfolders.clear()
        for name in (name for name in files if name.endswith((".conda", ".tar.bz2"))):
            with suppress(OSError):  # a damaged download is deleted, and fetched again
                total += Path(folder, name).stat().st_size
    return total


@dataclass
class _Meter:
    """Follows what micromamba prints. It is silent while it downloads, so the cache is watched."""

    progress: Progress
    cache: Path
    kept: int  # bytes in the cache at the start
    size: float = 0  # bytes to download
    packages: int = 0
    linked: int = 0
    stage: str = ""

    def read(self, line: str) -> None:
        if found := re.search(r"Install: (\d+) package", line):
            self.packages = int(found[1])
        elif found := re.search(r"Total download: (\d+)([kMG])B", line):
            self.size = int(found[1]) * {"k": 1e3, "M": 1e6, "G": 1e9}[found[2]]
        self.linked += line.startswith("Linking ")

    def show(self) -> None:
        if self.linked and self.packages:
            stage, start, end, done = "Installing", FETCHED, 1.0, self.linked / self.packages
        elif self.size:
            stage, start, end = f"Downloading {self.size / 1e6:,.0f} MB", SOLVED, FETCHED
            done = min(1, (_archive_bytes(self.cache) - self.kept) / self.size)
        else:
            stage, start, end, done = "Choosing the packages", 0, SOLVED, 0
        self.progress.part(start, end, "" if stage == self.stage else stage).done(done)
        self.stage = stage


def _run(micromamba: Interpreter, arguments: list[str], meter: _Meter) -> None:
    with tempfile.TemporaryFile() as log:
        try:
            child = micromamba.start(*arguments, stderr=log)
        except WorkerError as error:
            raise GnnwrError(
                f"Cannot start micromamba at {micromamba.program}: {error.__cause__}. Name another "
                "in Settings > Options > Processing > Providers > Deep GNNWR, or leave that empty."
            ) from error

        def follow() -> None:
            for line in child.stdout or ():
                meter.read(line.decode(errors="replace"))
            child.wait()

        with child, ThreadPoolExecutor(1) as pool:
            reading = pool.submit(follow)
            try:
                while wait([reading], POLL_SECONDS).not_done:
                    meter.show()  # raises if the user has cancelled
            finally:
                child.kill()
        if child.returncode:
            log.seek(0)
            said = log.read().decode(errors="replace").strip().splitlines()[-LINES_QUOTED:]
            raise GnnwrError(
                "The installation failed. Check the internet connection, QGIS's proxy settings "
                "and the free disk space; then run it again. micromamba said: "
                + ("\n".join(said) or f"exit code {child.returncode}")
            )


def create(
    program: Path,
    environment: Path,
    specifications: list[str],
    proxy: Mapping[str, str],
    progress: Progress,
) -> None:
    """The user's conda configuration, such as a mirror, still counts."""
    variables = separate_environment(sys.platform, program, os.environ) | dict(proxy)
    command = ["create", "--yes", "--override-channels", "--channel", "conda-forge"]
    command += ["--prefix", str(environment), *specifications]
    with _package_cache(environment) as cache:
        variables |= dict.fromkeys(("CONDA_PKGS_DIRS", "MAMBA_ROOT_PREFIX"), str(cache))
        micromamba = Interpreter(str(program), variables | {"MAMBA_REGISTER_ENVS": "false"})
        _run(micromamba, command, _Meter(progress, cache, _archive_bytes(cache)))
