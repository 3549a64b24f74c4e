"""The dock's jobs. Each is some steps, whose results replace the last ones only if all succeed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .map_group import remove_outputs, replace_outputs
from .outputs import output_layers
from .plan import Plan
from .runner import Step
from .state import MODEL, Outcome, State
from .work import Work

TRAINING, MAPS = "training", "maps"


def _record(outcome: Outcome, job: str, steps: list[Step]) -> None:
    outcome.notes[job] = list(dict.fromkeys(note for step in steps for note in step.notes))
    outcome.numbers[job] = {
        name: value
        for step in steps
        for name, value in step.results.items()
        if isinstance(value, (int, float))
    }


class Jobs:
    def __init__(self, work: Work, state: Callable[[], State], changed: Callable[[], None]) -> None:
        self.work, self.project, self.state, self.changed = work, work.project, state, changed

    def plan(self, folder: Path = Path()) -> Plan:
        """For the model that is shown."""
        work = self.work
        model = work.outcome.model if work.outcome else ""
        return Plan(
            work.state_of_shown(self.state()), self.project, folder, model, work.description
        )

    def _states(self) -> list[State]:
        state = self.state()
        return [replace(state, data=data) for data in state.data.for_each_target()]

    def run(self) -> list[Step]:
        return [step for state in self._states() for step in self._run_one(state)]

    def _run_one(self, state: State) -> list[Step]:
        Plan(state, self.project, Path()).training()  # a refusal should leave no folder behind
        work, target = self.work, state.data.target
        folders = [work.folders.new(target, part) for part in (MODEL, MAPS)]
        plan = Plan(state, self.project, folders[1], str(folders[0] / "model.gnnwr"))
        training, mapping = plan.training(), plan.mapping()

        def keep(_: object) -> None:
            name, outcome = work.name_for(state.data), Outcome({MODEL: plan.model}, state.data)
            _record(outcome, TRAINING, [training])
            work.keep(name, outcome)
            remove_outputs(self.project, name)
            self._show_maps(plan, mapping)
            work.folders.finish(folders)
            self.changed()

        mapping[-1].then = keep
        return [training, *mapping]

    def redraw(self) -> list[Step]:
        plan = self.plan(self.work.folders.new(self.work.shown, MAPS))
        steps = plan.mapping()

        def keep(_: object) -> None:
            self._show_maps(plan, steps)
            self.changed()

        steps[-1].then = keep
        return steps

    def _show_maps(self, plan: Plan, steps: list[Step]) -> None:
        work = self.work
        if not (work.outcome and work.description):
            return
        _record(work.outcome, MAPS, steps)
        layers = output_layers(plan, steps, work.description.target)
        above = any(step.name == "predict" for step in steps)
        replace_outputs(self.project, work.shown, MAPS, layers, plan.layer, above)

    def to_copy(self) -> list[list[Step]]:
        """For each target, what Run would do."""
        plans = [Plan(state, self.project, Path()) for state in self._states()]
        return [[plan.training(), *plan.mapping()] for plan in plans]
