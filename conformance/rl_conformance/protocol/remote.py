"""A target in another process: the suite's side of the conversation."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from rl_conformance.errors import TargetError
from rl_conformance.protocol.codec import MAX_LINE_BYTES, read_line
from rl_conformance.protocol.messages import VERSION, Done, Fault, FromSuite, FromTarget, Hello, Play
from rl_conformance.protocol.process import Child, Gone, Overdue
from rl_conformance.records import to_json
from rl_conformance.text import block, one_line
from rl_conformance.trace.base import Event
from rl_conformance.trace.calls import AnyAnswer, Call
from rl_conformance.witness import Witness

T = TypeVar("T")
_OUTPUT_LINES = 8


class Remote:
    """Starts the process when it is needed, and again after an error has ended it."""

    def __init__(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], timeout: float) -> None:
        self._argv, self._cwd, self._env, self._timeout = argv, cwd, env, timeout
        self._child: Child | None = None

    def start(self) -> Hello:
        """Start the process and read its hello."""
        try:
            child = self._child = Child(self._argv, self._cwd, self._env)
        except OSError as error:
            raise TargetError(
                f"Cannot start {one_line(self._argv[0])}: {error.strerror}.",
                "check the command and your PATH.",
            ) from None
        # Importing a framework, or building a port, takes longer than any scenario.
        return self._converse(child, lambda: _hello(child), 30 + 2 * self._timeout, "before its hello")

    def play(self, request: Play, witness: Witness) -> None:
        """Have one scenario played before the witness."""
        if self._child is None:
            self.start()
        child = self._child
        assert child is not None
        child.take_output()
        self._converse(child, lambda: _serve(child, request, witness), self._timeout, "in a scenario")

    def output(self) -> str:
        """The end of what the target printed in the last scenario. This ends the process, to get all of it."""
        child = self._child
        self.close()
        return _tail(child.take_output()) if child else ""

    def close(self) -> None:
        """End the process and all that it started."""
        child, self._child = self._child, None
        if child:
            child.end(patience=3.0)

    def _converse(self, child: Child, talk: Callable[[], T], seconds: float, when: str) -> T:
        printed = None
        try:
            return child.within(seconds, talk)
        except Gone:
            error = TargetError(f"The target {child.fate()} {when}.", "find what ends the process there.")
        except Overdue:
            error = TargetError(
                f"The target timed out after {seconds:g} s {when}.",
                "look for a hang, or for output that is not flushed. If it is only slow, raise --rl-timeout.",
            )
        except TargetError as fault:
            error, printed = fault, child.take_output()  # before our signal makes a worker dump its stack
        except BaseException:
            self._child = None
            child.end()
            raise
        self._child = None
        child.end()
        raise TargetError(
            error.cause,
            error.fix,
            error.evidence or _tail(child.take_output() if printed is None else printed),
        )


def _tail(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    # Python dumps a stuck or crashed stack with the innermost frame first, and that is the one to see.
    dumps = [n for n, line in enumerate(lines) if line.startswith(("Current thread", "Stack (most recent"))]
    shown = lines[max(0, dumps[-1] - 4) : dumps[-1] + 4] if dumps else lines[-_OUTPUT_LINES:]
    return "Its last output:\n" + block("\n".join(shown)) if shown else ""


def _receive(child: Child) -> FromTarget:
    while True:
        line = child.read_line(MAX_LINE_BYTES)
        if (message := read_line(line)) is None:
            child.keep_output(line)
        elif isinstance(fault := message.body, Fault):
            cause, evidence = (
                "\n".join(map(one_line, text.splitlines()[:20])) for text in (fault.cause, fault.evidence)
            )
            raise TargetError(cause, one_line(fault.fix), evidence)
        else:
            return message


def _send(child: Child, body: Play | AnyAnswer, call_id: int | None = None) -> None:
    # A target that has gone may have said why, so the next read is what reports it.
    with contextlib.suppress(Gone):
        child.write_line(to_json(FromSuite(rlc=VERSION, id=call_id, body=body)))


def _hello(child: Child) -> Hello:
    if not isinstance(body := _receive(child).body, Hello):
        raise TargetError("The target's first message is not a hello.", "send the hello first.")
    return body


def _serve(child: Child, request: Play, witness: Witness) -> None:
    _send(child, request)
    while not isinstance(body := (message := _receive(child)).body, Done):
        if isinstance(body, Call):
            _send(child, witness.answer(body), message.id)
        elif isinstance(body, Event):
            witness.note(body)
        else:
            raise TargetError("The target sent a second hello.", "send it once, at the start.")
