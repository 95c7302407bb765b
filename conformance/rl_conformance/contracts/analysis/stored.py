"""The entries of batches and replay memories, each beside the step that it stands for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.analysis.step_values import may_be_bootstrapped
from rl_conformance.contracts.base import same
from rl_conformance.profile import Hook
from rl_conformance.profile.values import Transition
from rl_conformance.trace.loop import EnvStep, Heard
from rl_conformance.trace.runs import only


class Stored(NamedTuple):
    """An entry, the hook that first showed it, and its step."""

    event: Heard
    entry: Transition
    step: EnvStep


def stored_steps(case: LoopCase) -> Iterator[Stored]:
    """Each entry for a single step, once. What follows a stop is left to `abort.resume-is-current`."""
    made = {step.before.moment: step for step in only(EnvStep, case.events) if step.role == "training"}
    shown: set[Transition] = set()
    for run, event in case.hearings(Hook.ROLLOUT_END):
        if event.probe != case.listeners[0] or any(earlier.stop for earlier in run.history[:-1]):
            continue
        for entry in (*(event.view.batch or ()), *(event.view.memory or ())):
            after, step = entry.next_observation, made.get(entry.observation.moment)
            if step and entry not in shown and (after is None or after.step == step.after.step):
                shown.add(entry)
                yield Stored(event, entry, step)


def are_rewards_misplaced(case: LoopCase, stored: Sequence[Stored]) -> bool:
    """Whether each reward that is not its step's own is 0 or a neighbour's, and two different ones are so.

    A single value may be a bound that rewards are clipped to. Any value that no neighbour has shows shaping.
    """
    steps = [step for step in only(EnvStep, case.events) if step.role == "training"]
    misplaced = set()
    for event, entry, step in stored:
        if not entry.reward or same(entry.reward, step.reward) or may_be_bootstrapped(case, event, step):
            continue
        near = [
            other for other in steps if abs(other.after.step - step.after.step) <= (other.env == step.env)
        ]
        if any(same(entry.reward, other.reward) for other in near):
            misplaced.add(entry.reward)
        elif not any(may_be_bootstrapped(case, event, other) for other in near):
            return False
    return len(misplaced) > 1
