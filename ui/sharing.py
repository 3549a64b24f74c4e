"""A run as commands, as Python, and in Processing's history."""

from __future__ import annotations

from qgis.core import QgsProject
from qgis.gui import QgsGui

from ..core.errors import InputError
from ..processing.text import tr
from .folders import file_name
from .runner import Results, Step, project_context


def apart(runs: list[list[Step]]) -> list[Step]:
    """The steps of several targets, with each target's name before the names of its files."""
    for steps in runs if len(runs) > 1 else ():
        prefix, names = file_name(steps[0].parameters["TARGET"]), set[str]()
        for step in steps:
            outputs = {each.name() for each in step.algorithm.destinationParameterDefinitions()}
            names |= outputs & step.parameters.keys()
            for name in names & step.parameters.keys():
                step.parameters[name] = f"{prefix}-{step.parameters[name]}"
    return [step for steps in runs for step in steps]


def as_python(steps: list[Step], project: QgsProject) -> str:
    context = project_context(project)
    return "\n".join(
        [
            "import processing",
            *(step.algorithm.asPythonCommand(step.parameters, context) for step in steps),
        ]
    )


def as_commands(steps: list[Step], project: QgsProject) -> str:
    context = project_context(project)
    commands = [step.algorithm.asQgisProcessCommand(step.parameters, context) for step in steps]
    if not all(possible and "memory:" not in command for command, possible in commands):
        raise InputError(
            tr(
                "qgis_process cannot see a selection or a temporary layer. Save those features "
                "to a file, or copy as Python."
            )
        )
    return "\n".join(command for command, _ in commands)


def add_to_history(step: Step, results: Results, log: str, project: QgsProject) -> None:
    algorithm, context = step.algorithm, project_context(project)
    # The dock's own folders are deleted, so a repeat from the history must write elsewhere.
    outputs = {each.name() for each in algorithm.destinationParameterDefinitions()}
    parameters = {
        name: "TEMPORARY_OUTPUT" if name in outputs else value
        for name, value in step.parameters.items()
    }
    command, possible = algorithm.asQgisProcessCommand(parameters, context)
    entry = {
        "algorithm_id": algorithm.id(),
        "parameters": algorithm.asMap(parameters, context),
        "python_command": algorithm.asPythonCommand(parameters, context),
        "results": results,
        "log": log,
    }
    QgsGui.historyProviderRegistry().addEntry(
        "processing", entry | ({"process_command": command} if possible else {})
    )
