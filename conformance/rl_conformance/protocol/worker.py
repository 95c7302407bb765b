"""The suite's side of a Python target's process, which never has to wait for us.

A witness's answers follow from the scenario and the calls alone. So the worker answers its own calls from a
copy of the witness, and only tells us of them. It can therefore play on while we judge.
"""

from collections import deque
from collections.abc import Mapping, Sequence

from rl_conformance.core.serialization import to_json
from rl_conformance.protocol.messages import VERSION, FromSuite, Hello, Measure, Measured, Play
from rl_conformance.protocol.remote import Remote, listen, send
from rl_conformance.witness import Witness


class Worker(Remote):
    """A target that takes requests before it has finished the former ones."""

    def __init__(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], timeout: float) -> None:
        super().__init__(argv, cwd, env, timeout, "while it was being imported")
        self._posted: deque[int] = deque()  # the size of each request that has not been listened to
        self._room = 0

    @property
    def pending(self) -> int:
        """How many posted requests have not been listened to. They are lost when the process ends."""
        return len(self._posted) if self._child else 0

    def start(self) -> Hello:
        """Start the process and read its hello."""
        hello = super().start()
        self._posted.clear()
        self._room = self._ready().widen_pipes()
        return hello

    def post(self, request: Play) -> bool:
        """Send a request if that cannot block. `play` must then be called for each, in the same order."""
        line = _line(request)
        if self._child is None or sum(self._posted) + len(line) >= self._room:
            return False
        self._posted.append(len(line) + 1)
        send(self._child, line)
        return True

    def play(self, request: Play, witness: Witness) -> None:
        """Have one scenario played before the witness. Its time runs from now, even if it was posted."""
        child = self._ready()
        posted = bool(self._posted and self._posted.popleft())
        child.unhurried = bool(self._posted)

        def talk() -> None:
            if not posted:
                send(child, _line(request))
            listen(child, request, witness, answers=False)

        self._converse(child, talk, self._timeout, "in a scenario")

    def measure(self, request: Measure) -> Measured:
        """Have one round of a benchmark run, on a process that does nothing else."""
        if self._posted:
            self.close()
        return super().measure(request)

    def close(self) -> None:
        """End the process and all that it started, and wait for no scenario that nobody has asked for."""
        if self._child and self._posted:
            child, self._child = self._child, None
            child.end()
        super().close()


def _line(request: Play) -> bytes:
    """With every key: the copy of the witness needs those too that no port is sent."""
    return to_json(FromSuite(rlc=VERSION, id=None, body=request))
