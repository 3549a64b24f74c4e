"""Usage: python -m deep_gnnwr.tools.reference OUTPUT. Writes the algorithm reference from the
provider."""

from __future__ import annotations

import sys
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsProcessingAlgorithm, QgsProcessingParameterDefinition

from ..core.settings import OPTIONS
from ..processing.algorithms import ALGORITHMS

_INTRO = """# Algorithm reference

Generated from the provider by `make docs`. Parameters in bold are required. In Python, the
settings of `train` are keyword arguments of `DeepGNNWR` in lower case, with the values in brackets.
"""


def _row(parameter: QgsProcessingParameterDefinition) -> str:
    default, help = parameter.defaultValue(), parameter.help()
    required = default is None and not parameter.flags() & Qgis.ProcessingParameterFlag.Optional
    if parameter.type() == "enum":
        spec = OPTIONS.get(parameter.name().lower())
        words = (
            [f" (`{word}`)" for word in spec.choices or ()]
            if spec
            else [""] * len(parameter.options())
        )
        choices = (
            f"{number} {label}{word}"
            for number, (label, word) in enumerate(zip(parameter.options(), words, strict=True))
        )
        help += f" Choices: {'; '.join(choices)}."
    name = f"**{parameter.name()}**" if required else parameter.name()
    kind = "output" if parameter.isDestination() else parameter.type()
    return f"| {name} | {kind} | {'' if default is None else default} | {help} |"


def reference() -> str:
    parts = [_INTRO]
    described: dict[str, str] = {}
    for kind in ALGORITHMS:
        algorithm: QgsProcessingAlgorithm = kind()
        algorithm.initAlgorithm()
        rows = []
        repeated: dict[str, list[str]] = {}
        for parameter in algorithm.parameterDefinitions():
            first = described.setdefault(row := _row(parameter), algorithm.name())
            if first == algorithm.name() or row.startswith("| **"):
                rows.append(row)
            else:
                repeated.setdefault(first, []).append(parameter.name())
        parts += [
            f"## `deepgnnwr:{algorithm.name()}`: {algorithm.displayName()}\n",
            f"{algorithm.shortHelpString()}\n",
        ]
        if rows:
            parts.append(
                "\n".join(
                    [
                        "| Parameter | Type | Default | Meaning |",
                        "| --- | --- | --- | --- |",
                        *rows,
                        "",
                    ]
                )
            )
        parts += [f"As in `{first}`: {', '.join(names)}.\n" for first, names in repeated.items()]
        if values := [
            output.name() for output in algorithm.outputDefinitions() if not output.autoCreated()
        ]:
            parts.append(f"It also returns {', '.join(values)}.\n")
    return "\n".join(parts)


if __name__ == "__main__":
    application = QgsApplication([], False)
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
