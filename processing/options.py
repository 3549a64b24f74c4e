"""`Settings` as Processing parameters, and back."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterNumber,
)

from ..core.settings import OPTIONS, Settings
from .algorithm import Algorithm
from .run import Run
from .text import tr

INTEGER, DOUBLE = (
    Qgis.ProcessingNumberParameterType.Integer,
    Qgis.ProcessingNumberParameterType.Double,
)


def add_option(algorithm: Algorithm, name: str) -> None:
    spec, default, key = OPTIONS[name], getattr(Settings, name), name.upper()
    if spec.choices:
        labels = [tr(label) for label in spec.choices.values()]
        parameter = QgsProcessingParameterEnum(
            key, spec.label, labels, False, list(spec.choices).index(default)
        )
    elif spec.limits:
        kind = INTEGER if isinstance(default, int) else DOUBLE
        parameter = QgsProcessingParameterNumber(
            key, spec.label, kind, default, default is None, *spec.limits
        )
    else:
        parameter = QgsProcessingParameterBoolean(key, spec.label, default)
    algorithm.add(parameter, spec.help, advanced=spec.section != "main")


def read_option(run: Run, name: str) -> Any:
    if choices := OPTIONS[name].choices:
        return list(choices)[run.get("Enum", name.upper())]
    if getattr(Settings, name) is None:
        return run.number(name.upper())
    return run.get(
        {bool: "Boolean", int: "Int", float: "Double"}[type(getattr(Settings, name))], name.upper()
    )


def read_settings(run: Run) -> Settings:
    return Settings(**{name: read_option(run, name) for name in OPTIONS})


def as_parameters(settings: Settings) -> dict[str, Any]:
    """The parameters that differ from their defaults."""
    values = {name: getattr(settings, name) for name in OPTIONS}
    return {
        name.upper(): list(choices).index(value) if (choices := OPTIONS[name].choices) else value
        for name, value in values.items()
        if value != getattr(Settings, name)
    }
