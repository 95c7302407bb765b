"""Trying a user's callback in one arrangement after another, and noting what it returns and raises."""

from __future__ import annotations

import sysconfig
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

import rl_conformance
from rl_conformance.core.errors import InputError
from rl_conformance.harness.source_lines import short_path
from rl_conformance.scenario.nodes import EvaluationNode, ListNode, Node
from rl_conformance.testing.plan import Plan, scenario_of
from rl_conformance.testing.session import SUBJECT, Factory, Played, wanted_by
from rl_conformance.testing.trace import excerpt
from rl_conformance.testing.trainer import TinyTrainer
from rl_conformance.trace.base import Event
from rl_conformance.trace.loop import RunEnd
from rl_conformance.trace.runs import only

EVALUATION = "evaluation"
_NOT_THE_USERS = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), rl_conformance.__path__[0])


class Finding(NamedTuple):
    """What is wrong, with any lines of evidence, and the exception behind it."""

    problem: str
    evidence: tuple[str, ...] = ()
    error: Exception | None = None


@dataclass(frozen=True)
class Trial:
    """One arrangement's outcome.

    Attributes:
        played: The trace, and what was made and raised.
        votes: What the callback's step hook returned in each call.
    """

    played: Played
    votes: list[Any]

    def at(self, event: Event | None, problem: str) -> Finding:
        """A finding that shows the timeline up to an event, or up to the end."""
        events = self.played.events
        return Finding(problem, tuple(excerpt(events, event or events[-1])))

    def crashes(self, where: str) -> Iterator[Finding]:
        """A finding if training raised or ran away."""
        if error := self.played.error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = [frames[-1], *(f for f in frames if not f.filename.startswith(_NOT_THE_USERS))][-1]
            evidence = (f"    {short_path(frame.filename)}:{frame.lineno}: {frame.line}",)
            yield Finding(f"{where}, training raised {type(error).__name__}: {error}", evidence, error)
        elif only(RunEnd, self.played.events)[-1].outcome == "halted":
            yield self.at(
                None, f"{where}, training was still running after {len(self.played.events)} events."
            )


class Trials:
    """Plays the arrangements of one callback.

    Attributes:
        profile: The trainer's.
        wanted: What the factory takes.
        under_evaluation: Whether each arrangement hangs on the framework's evaluation.
        done: The trials so far.
    """

    def __init__(self, trainer: TinyTrainer, factory: Factory, steps: int, under_evaluation: bool) -> None:
        self._trainer, self._factory, self._steps = trainer, factory, steps
        self.profile = trainer.profile
        self.wanted = wanted_by(factory)
        self.under_evaluation = under_evaluation
        self.done: list[Trial] = []

    def play(self, *nodes: Node, **plan: Any) -> Trial:
        """Train with these nodes where the user's callback belongs."""
        if self.under_evaluation:
            # Scores rise and then fall, so that a callback that waits for either gets its turn.
            after = ListNode(children=nodes) if len(nodes) > 1 else next(iter(nodes), None)
            nodes = (EvaluationNode(name=EVALUATION, period=3, levels=(1, 2, 3, 1), after=after),)
        return self.play_at_top(*nodes, **plan)

    def play_at_top(self, *nodes: Node, **plan: Any) -> Trial:
        """Train with these nodes as the trainer's callbacks."""
        rollout = max(Plan.rollout, self.profile.limits.min_rollout)
        scenario = scenario_of(Plan(steps=self._steps, rollout=rollout, **plan), self.profile)
        votes: list[Any] = []
        played = self._trainer._play(replace(scenario, callbacks=nodes), self._spying(votes))
        self.done.append(Trial(played, votes))
        return self.done[-1]

    def _spying(self, votes: list[Any]) -> Callable[..., Any]:
        def make(**offers: Any) -> Any:
            callback = self._factory(**offers)
            if any(callback is trial.played.made.get(SUBJECT) for trial in self.done if callback is not None):
                raise InputError(
                    "The factory gave the same object twice, so one check would spoil the next.",
                    "make the callback inside it, as in `lambda: MyCallback(...)`.",
                )
            if isinstance(callback, type) or not callable(on_step := getattr(callback, "on_step", None)):
                raise InputError(
                    f"The factory gave {callback!r}, which is no callback with an `on_step` method.",
                    "return one callback object of the reference trainer or of Stable-Baselines3.",
                )

            def spy() -> Any:
                votes.append(on_step())
                return votes[-1]

            # Both frameworks look this hook up on the object.
            callback.on_step = spy
            return callback

        make.__wrapped__ = self._factory  # type: ignore[attr-defined]  # so that it shows the same arguments
        return make
