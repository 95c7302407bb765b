"""The harness's line to the witness, and the exceptions that it throws into a framework."""

from typing import Protocol

from rl_conformance.trace.base import Event
from rl_conformance.trace.calls import AnyAnswer, AnyCall


class Channel(Protocol):
    """The witness itself, or a pipe to it."""

    def answer(self, call: AnyCall) -> AnyAnswer:
        """Make a call and wait for its answer."""

    def note(self, notice: Event) -> None:
        """Send an event."""


class ScriptedError(Exception):
    """What a probe or an env raises when the scenario says so."""


class Halted(BaseException):
    """Unwinds a runaway, or a scenario that cannot go on. A framework's `except Exception` lets it by."""
