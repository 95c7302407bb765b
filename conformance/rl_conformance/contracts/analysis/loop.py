"""The case that the contracts about the training loop take, and the checks that several of them share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from rl_conformance.contracts.base import Case, Check, expect, held, require
from rl_conformance.profile import Hook, Profile, Value
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.scenario.nodes import ListNode, Place, ProbeNode, walk
from rl_conformance.trace.base import Event
from rl_conformance.trace.loop import EnvReset, EnvStep, Heard
from rl_conformance.trace.runs import RunRecord, only, split_runs
from rl_conformance.trace.view import Stamp


class LoopCase(Case):
    """A loop scenario and its trace."""

    kind = LoopScenario
    scenario: LoopScenario

    def concerns(self, contract_id: str) -> bool:
        if self.scenario.changes_callbacks:  # all others expect each callback to hear each run
            return contract_id == "ordering.own-callbacks"
        # The witness does not hear a stopper's request, so other contracts would take it for a lost budget.
        return self.scenario.stopper is None or contract_id == "abort.stoppers"

    @cached_property
    def runs(self) -> list[RunRecord]:
        """The runs that were played."""
        return split_runs(self.scenario, self.trace, self.dialect)

    @cached_property
    def places(self) -> dict[str, Place]:
        """Where each probe sits, in registration order."""
        return {p.node.name: p for p in walk(self.scenario.callbacks) if isinstance(p.node, ProbeNode)}

    @cached_property
    def listeners(self) -> list[str]:
        """The probes that should hear every hook: all but the children of triggers."""
        return [name for name, place in self.places.items() if place.trigger is None]

    @cached_property
    def only_listens(self) -> bool:
        """Whether the callbacks are all passive probes, in lists or not."""
        nodes = (place.node for place in walk(self.scenario.callbacks))
        return all(
            isinstance(node, ListNode) or (isinstance(node, ProbeNode) and node.passive) for node in nodes
        )

    @cached_property
    def resets(self) -> dict[int, Stamp]:
        """For each step that ended an episode, by its index, the observation of the reset that followed."""
        ended: dict[int, int] = {}
        resets = {}
        for event in self.trace:
            if isinstance(event, EnvStep) and event.done:
                ended[event.instance] = event.index
            elif isinstance(event, EnvReset) and event.instance in ended:
                resets[ended.pop(event.instance)] = event.observation
        return resets

    def node(self, probe: str) -> ProbeNode:
        """A probe's script."""
        node = self.places[probe].node
        assert isinstance(node, ProbeNode)
        return node

    def hearings(self, *hooks: Hook) -> Iterator[tuple[RunRecord, Heard]]:
        """Each judged call of these hooks, or of all, to a listener."""
        for run in self.runs:
            for probe in self.listeners:
                yield from ((run, event) for event in run.heard(probe, *hooks))

    def offers(self, event: Heard, value: Value) -> bool:
        """Whether the profile says that `value` can be seen in this hook."""
        return self.profile.offers(event.hook, value)

    def twin(self, attempt: int = 0, **changes: Any) -> LoopCase:
        """The case of this scenario with some fields changed."""
        scenario = replace(self.scenario, **changes)
        return LoopCase(self.profile, scenario, self._play(scenario, attempt), self._play)

    @property
    def frames_per_step(self) -> int:
        """How many timesteps one transition counts as."""
        return self.scenario.frame_skip if self.dialect.frame_skip == "counted" else 1

    def made(self, run: RunRecord) -> int:
        """The timesteps that a run took."""
        return len(run.steps) * self.frames_per_step


def rollout_ends(case: LoopCase, run: RunRecord) -> Sequence[int] | None:
    """After how many vector steps each rollout ended. Where their length varies, only hooks can tell."""
    if case.dialect.rollouts == "fixed":
        return range(case.scenario.rollout, len(run.ticks) + 1, case.scenario.rollout)
    marks = [e for probe in case.listeners for e in run.heard(probe, Hook.ROLLOUT_START, Hook.ROLLOUT_END)]
    return sorted({len(run.ticks_before(mark)) for mark in marks} - {0}) if marks else None


def data_hook(profile: Profile) -> Hook | None:
    """The hook that delivers new data along with the timestep counter."""
    hooks = (Hook.STEP, Hook.ROLLOUT_END, Hook.EPISODE_END)
    return next((hook for hook in hooks if profile.offers(hook, "timesteps")), None)


def timesteps_are_right(case: LoopCase, run: RunRecord, event: Heard) -> Check:
    """The counter in one hook, against the transitions that the witness saw."""
    made = len(run.steps_before(event))
    excludes = case.dialect.counters == "exclude"
    allowed = [made]
    if event.hook is Hook.STEP and case.dialect.step_unit == "transition":
        # The envs may have stepped together, and then be reported one by one.
        mine = [n for n, step in enumerate(run.steps[:made], 1) if step.env == (event.view.env or 0)]
        allowed = [count - excludes for count in (made, *mine[-1:])]
    elif excludes and event.hook is data_hook(case.profile):
        allowed = [made - _at_hand(run, event)]
    elif excludes and event.hook in (Hook.EPISODE_START, Hook.EPISODE_END):
        allowed.append(made - _at_hand(run, event))
    counts = [(run.base + count) * case.frames_per_step for count in allowed]
    seen = event.view.timesteps
    return expect(
        event, "timesteps", seen=seen, wanted=seen if seen in counts else counts[0], code="timesteps"
    )


def _at_hand(run: RunRecord, event: Heard) -> int:
    ticks = run.rollout_of(event) if event.hook is Hook.ROLLOUT_END else run.ticks_before(event)[-1:]
    return sum(map(len, ticks))


def all_timesteps_are_right(case: LoopCase, run: RunRecord) -> Iterator[Check]:
    """The counter in each hook of one run that offers it."""
    for probe in case.listeners:
        for event in run.heard(probe):
            if case.offers(event, "timesteps") and event.hook not in (Hook.SETUP, Hook.STATE_LOAD):
                yield timesteps_are_right(case, run, event)


def calls_are_right(case: LoopCase, run: RunRecord, probe: str) -> Iterator[Check]:
    """A probe's own call count, in each hook of one run that offers it."""
    if Hook.STEP not in case.profile.hooks:
        return
    count = _calls_before(case, run, probe)
    for event in run.heard(probe):
        count += event.hook is Hook.STEP
        if case.offers(event, "calls") and event.hook not in (Hook.SETUP, Hook.STATE_LOAD):
            yield expect(event, "calls", seen=event.view.calls, wanted=count, code="calls")


def _calls_before(case: LoopCase, run: RunRecord, probe: str) -> int:
    if run.origin is None or (run.plan.mode == "restart" and case.dialect.restart_calls == "zeroed"):
        return 0
    earlier, moment = run.origin
    calls = (e for e in only(Heard, earlier.events) if e.probe == probe and e.hook is Hook.STEP)
    return _calls_before(case, earlier, probe) + sum(event.index < moment.index for event in calls)


def budget_is_met(case: LoopCase, run: RunRecord) -> Check:
    """A run that nobody stopped is no further short of its budget than the dialect allows."""
    budget, made = run.plan.budget, case.made(run)
    least = budget - _batch(case) + 1 if case.dialect.budget == "rounds_down" else budget
    return require(
        run.end,
        made >= least,
        f"the budget of {budget} to be used; {made} timesteps were made",
        code="budget-met",
        seen=made,
        budget=budget,
    )


def budget_is_not_passed(case: LoopCase, run: RunRecord) -> Check:
    """A run is no further past its budget than the dialect allows."""
    budget, made, rule = run.plan.budget, case.made(run), case.dialect.budget
    if rule == "rounds_down":
        most = budget
    elif rule == "exact":
        most = budget + case.scenario.envs * case.frames_per_step - 1 if budget else 0
    elif case.dialect.rollouts == "fixed":
        most = budget + _batch(case) - 1 if budget else 0
    else:
        begun: list[Event] = [e for e in only(Heard, run.events) if e.hook is Hook.ROLLOUT_START]
        begun = begun or [step for step in run.steps if step.position == 1]
        needless = [e for e in begun if len(run.steps_before(e)) * case.frames_per_step >= budget]
        unknown = Hook.ROLLOUT_START in case.profile.hooks and not case.listeners
        most = made if unknown or not needless else len(run.steps_before(needless[0])) * case.frames_per_step
    excess: list[EnvStep] = run.steps[most // case.frames_per_step :]
    wanted = f"at most {most} timesteps for a budget of {budget} ({rule.replace('_', ' ')}); {made} were made"
    return require(
        excess[0] if excess else run.end, made <= most, wanted, code="budget-kept", seen=made, budget=budget
    )


def _batch(case: LoopCase) -> int:
    return case.scenario.envs * case.scenario.rollout * case.frames_per_step


def same_course(case: LoopCase, change: str, **changes: Any) -> Iterator[Check]:
    """The first run has the actions and final weights of a twin's, provided that the twin repeats itself."""
    twin = case.twin(**changes).runs[0]
    run = case.runs[0]
    if not (twin.clean and run.clean and twin.ready and twin.ready.weights != twin.end.weights):
        return
    if _course(run) == _course(twin):
        yield held(run.end, "same-course")
    elif _course(case.twin(attempt=1, **changes).runs[0]) == _course(twin):
        pairs = zip(run.steps, twin.steps, strict=False)
        differing = next((ours for ours, theirs in pairs if ours.action != theirs.action), None)
        what = "action" if differing else "steps and final weights"
        yield require(differing or run.end, False, f"the same {what} as {change}", code="same-course")


def _course(run: RunRecord) -> object:
    return [repr(step.action) for step in run.steps], run.end.weights
