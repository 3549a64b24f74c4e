"""What differs between Linux, Windows and macOS. It needs no QGIS."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath

# QGIS sets these for its own Python and libraries; they would break another.
_QGIS_ONLY = (
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONEXECUTABLE",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
)


def conda_platform(platform: str, machine: str) -> str:
    if platform == "win32":
        return "win-64"  # Windows on Arm emulates it
    system = "osx" if platform == "darwin" else platform
    return f"{system}-{'64' if machine == 'x86_64' else machine}"


def qgis_python_candidates(
    platform: str, prefix: PurePath, executable: PurePath, version: str
) -> list[PurePath]:
    """On Windows and macOS, `sys.executable` is QGIS itself, so its Python is found by the
    layout."""
    if platform == "win32":
        return [prefix / "python.exe", executable.with_name("python3.exe")]
    names = (f"python{version}", "python3", "python")
    if platform != "darwin":
        return [prefix / "bin" / name for name in names]
    # The wrapper sets the PYTHONHOME that the bundle's own program cannot start without.
    wrapper, folders = executable.with_name("python"), (executable.parent / "bin", prefix / "bin")
    return [wrapper, *(folder / name for folder in folders for name in names)]


def private_python(platform: str, environment: PurePath) -> PurePath:
    return environment / ("python.exe" if platform == "win32" else "bin/python")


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
