"""What the witness saw of one training, and assertions on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from rl_conformance.core.errors import InputError
from rl_conformance.profile import Hook
from rl_conformance.profile.values import View
from rl_conformance.testing.plan import PROBE
from rl_conformance.trace import timeline
from rl_conformance.trace.base import Event
from rl_conformance.trace.loop import EnvStep, Heard, RunEnd
from rl_conformance.trace.runs import only

_EVENTS_SHOWN = 6


class Episode(NamedTuple):
    """A training episode that ended."""

    env: int
    length: int
    total_reward: float
    truncated: bool


class Trace:
    """Each env step and each hook of a probe, in one order.

    Attributes:
        callback: What the factory made.
    """

    def __init__(self, events: Sequence[Event], probes: Sequence[str], callback: Any = None) -> None:
        self._events, self._probes = events, probes
        self.callback = callback

    @property
    def timesteps(self) -> int:
        """The transitions that the training envs made, in all runs."""
        return len(training_steps(self._events))

    @property
    def episodes(self) -> list[Episode]:
        """The training episodes that ended, in order."""
        ends = (step for step in training_steps(self._events) if step.done)
        return [Episode(step.env, step.position, step.total, step.truncated) for step in ends]

    def heard(self, hook: str, *, by: str = PROBE) -> list[View]:
        """What a probe saw in each call of a hook."""
        wanted = _hook(hook)
        return [event.view for event in self._hearings(by) if event.hook is wanted]

    def assert_heard(self, *hooks: str, by: str = PROBE) -> None:
        """The probe heard these hooks in this order, perhaps with others between them."""
        __tracebackhide__ = True
        hearings, last = iter(self._hearings(by)), None
        for hook in list(map(_hook, hooks)):
            if (found := next((event for event in hearings if event.hook is hook), None)) is None:
                raise self._failure(last, f"wanted: {by} to hear {hook}{' after this' if last else ''}")
            last = found

    def assert_calls(self, hook: str, times: int, *, by: str = PROBE) -> None:
        """The probe heard a hook exactly so many times."""
        __tracebackhide__ = True
        wanted = _hook(hook)
        calls = [event for event in self._hearings(by) if event.hook is wanted]
        if len(calls) != times:
            extra = next(iter(calls[times:]), None)
            raise self._failure(extra, f"{by}'s {wanted} calls: saw {len(calls)}, wanted {times}")

    def assert_timesteps(self, timesteps: int) -> None:
        """Training ended after exactly so many transitions."""
        __tracebackhide__ = True
        steps = training_steps(self._events)
        if len(steps) != timesteps:
            extra = next(iter(steps[timesteps:]), None)
            raise self._failure(extra, f"timesteps: saw {len(steps)}, wanted {timesteps}")

    def assert_same_training(self, other: Trace) -> None:
        """Both took the same actions, and ended each run with the same weights."""
        __tracebackhide__ = True
        if found := difference(self._events, other._events):
            raise self._failure(found[0], f"wanted: the same {found[1]} as in the other trace")

    def __str__(self) -> str:
        return "\n".join(timeline.lines(timeline.rows(self._events)))

    def _hearings(self, probe: str) -> list[Heard]:
        if probe not in self._probes:
            raise InputError(
                f"This trace has no probe called {probe!r}.",
                f"use {' or '.join(map(repr, self._probes))}. A child exists only if the factory takes one.",
            )
        return [event for event in only(Heard, self._events) if event.probe == probe]

    def _failure(self, event: Event | None, problem: str) -> AssertionError:
        shown = excerpt(self._events, event or self._events[-1]) if self._events else ["Nothing happened."]
        return AssertionError("\n".join([problem, *shown]))


def training_steps(events: Sequence[Event]) -> list[EnvStep]:
    """The transitions of the training envs."""
    return [step for step in only(EnvStep, events) if step.role == "training"]


def excerpt(events: Sequence[Event], marked: Event) -> list[str]:
    """The lines of the timeline that lead up to an event."""
    shown = events[: marked.index + 1][-_EVENTS_SHOWN:]
    return timeline.lines(timeline.rows(shown), marked.index + 1)


def difference(events: Sequence[Event], others: Sequence[Event]) -> tuple[Event | None, str] | None:
    """Where two trainings first part, and in what."""
    steps, other_steps = training_steps(events), training_steps(others)
    for ours, theirs in zip(steps, other_steps, strict=False):
        if repr(ours.action) != repr(theirs.action):  # NaN is its own equal here
            return ours, "actions"
    if len(steps) != len(other_steps):
        return None, "number of steps"
    for end, other_end in zip(only(RunEnd, events), only(RunEnd, others), strict=False):
        if end.weights != other_end.weights:
            return end, "weights"
    return None


def _hook(name: str) -> Hook:
    try:
        return Hook(name)
    except ValueError:
        raise InputError(f"There is no hook {name!r}.", f"use one of: {', '.join(Hook)}.") from None
