"""The dock's jobs. Each is some steps, whose results replace the last ones only if all succeed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from ..core.errors import GnnwrError
from ..processing.text import tr
from .follow_ups import FOLLOW_UPS, RESIDUALS, residual_layers
from .map_group import remove_outputs, replace_outputs
from .outputs import output_layers
from .plan import Plan
from .runner import Step
from .state import MAPS, MODEL, Outcome, State
from .work import Work


def _record(outcome: Outcome, job: str, steps: list[Step]) -> None:
    outcome.notes = {MAPS: outcome.notes.get(MAPS, [])}  # another job's would now be stale
    outcome.notes[job] = list(dict.fromkeys(note for step in steps for note in step.notes))
    outcome.results[job] = {
        name: value
        for step in steps
        for name, value in step.results.items()
        if name not in step.parameters
    }


class Jobs:
    def __init__(self, work: Work, state: Callable[[], State], changed: Callable[[], None]) -> None:
        self.work, self.project, self.state, self.changed = work, work.project, state, changed

    def plan(self, folder: Path = Path()) -> Plan:
        """For the model that is shown."""
        work, state = self.work, self.work.state_of_shown(self.state())
        model = work.outcome.model if work.outcome else ""
        return Plan(state, self.project, folder, model, work.description)

    def _as_trained(self, folder: Path) -> Plan:
        model = self.work.opened()
        state = State(model.outcome.data, asdict(model.description.settings))
        if (plan := Plan(state, self.project, folder)).selection != model.outcome.selection:
            raise GnnwrError(tr("Select the features that the model was trained on, or run again."))
        return plan

    def _states(self) -> list[State]:
        state = self.state()
        return [replace(state, data=data) for data in state.data.for_each_target()]

    def has_numbers(self) -> bool:
        """Whether Run or Redraw would map a number."""
        plans = [Plan(state, self.project, Path()) for state in self._states()]
        return any("MEAN" in plan.kind.outputs for plan in (*plans, self.plan()))

    def run(self) -> list[Step]:
        return [step for state in self._states() for step in self._run_one(state)]

    def _run_one(self, state: State) -> list[Step]:
        Plan(state, self.project, Path()).training()  # its refusals come before any about folders
        work, target = self.work, state.data.target
        folders = [work.folders.new(target, part) for part in (MODEL, MAPS)]
        plan = Plan(state, self.project, folders[1], str(folders[0] / "model.gnnwr"))
        training, mapping = plan.training(), plan.mapping()

        files = {MODEL: plan.model, RESIDUALS: training.parameters["OUTPUT"]}
        outcome, name = (
            Outcome(files, state.data, selection=plan.selection),
            work.name_for(state.data),
        )

        def keep_the_model(_: object) -> None:
            if work.outcomes.get(name) is not outcome:
                work.keep(name, outcome)

        def keep(results: object) -> None:
            keep_the_model(results)
            remove_outputs(self.project, name)
            self._show_maps(plan, mapping)
            work.folders.finish(folders)
            self.changed()

        # With no earlier run to replace, the model outlasts a map that fails or is cancelled.
        training.then = None if name in work.outcomes else keep_the_model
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
        work, above = self.work, plan.features is not None
        _record(work.opened().outcome, MAPS, steps)
        layers = output_layers(plan, steps, work.opened().description.target)
        beside = plan.features if above else plan.layer
        replace_outputs(self.project, work.shown, MAPS, layers, beside, above)

    def map_residuals(self) -> None:
        """Training has already written them."""
        work, samples = self.work, self.work.samples()
        own = samples.fields().names() if samples is not None else []
        layers = residual_layers(
            work.opened().outcome.files[RESIDUALS], work.opened().description.target, own
        )
        replace_outputs(self.project, work.shown, RESIDUALS, layers)

    def follow_up(
        self, job: str, given: dict[str, str] | None = None, then: Callable[[], object] = bool
    ) -> Step:
        work, kind, outcome = self.work, FOLLOW_UPS[job], self.work.opened().outcome
        folder, target = work.folders.new(work.shown, job), work.opened().description.target
        plan = self._as_trained(folder) if kind.as_trained else self.plan(folder)
        step = kind.step(plan)
        step.parameters |= given or {}

        def keep(_: object) -> None:
            _record(outcome, job, [step])
            if "OUTPUT" in step.parameters:
                outcome.files[job] = step.parameters["OUTPUT"]
            if kind.layers:
                replace_outputs(self.project, work.shown, job, kind.layers(plan, step, target))
            self.project.setDirty(True)
            self.changed()
            then()

        step.then = keep
        return step

    def to_copy(self) -> list[list[Step]]:
        """For each target, what Run would do, and all that has since been asked of its model."""
        runs = []
        for state in self._states():
            plan = Plan(state, self.project, Path())
            runs.append([plan.training(), *plan.mapping()])
            if outcome := self.work.outcomes.get(self.work.name_for(state.data)):
                runs[-1] += [FOLLOW_UPS[job].step(plan) for job in outcome.results if job != MAPS]
        return runs
