"""The versions of the plugin and of what it runs on."""

from __future__ import annotations

import configparser
import platform
from importlib import metadata
from pathlib import Path

PACKAGES = ("torch", "numpy", "scipy", "scikit-learn", "matplotlib", "jinja2")
MISSING = "not installed"


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return MISSING


def versions() -> dict[str, str]:
    plugin = configparser.ConfigParser()
    plugin.read(Path(__file__).parents[1] / "metadata.txt", encoding="utf-8")
    own = {"Deep GNNWR": plugin["general"]["version"], "Python": platform.python_version()}
    return own | {package: _installed(package) for package in PACKAGES}
