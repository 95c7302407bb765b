"""The suite's side of a Python target's process, which never has to wait for us.

A witness's answers follow from the scenario and the calls alone. So the worker answers its own calls from a
copy of the witness, and only tells us of them. It can therefore play on while we judge.
"""

from collections import deque
from collections.abc import Mapping, Sequence

from rl_conformance.core.serialization import Record, to_json
from rl_conformance.profile import Profile
from rl_conformance.protocol.messages import Hello, Measure, Measured, Play
from rl_conformance.protocol.process import Child
from rl_conformance.protocol.remote import Remote, listen, receive, send
from rl_conformance.witness import Witness


class Inquiry(Play, frozen=True, kw_only=True, tag="inquiry"):
    """Play a scenario that violates a contract, and then look for the override that causes it.

    Attributes:
        contract: The contract's id.
        code: That of the check that failed.
        answer: The file to write, if such an override is found.
    """

    contract: str
    code: str
    answer: str


class Order(Record, frozen=True, kw_only=True):
    """A line to the worker, with all that its copy of the witness needs.

    Attributes:
        body: The request, with every key.
        profile: The witness's profile, if that is not the declared one.
    """

    body: Play | Inquiry | Measure
    profile: Profile | None = None


class Worker(Remote):
    """A target that takes requests before it has finished the former ones.

    Attributes:
        profiles: The profile that each variant's witness has.
    """

    def __init__(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], timeout: float) -> None:
        super().__init__(argv, cwd, env, timeout, "while it was being imported")
        self._posted: deque[int] = deque()  # the size of each request that has not been listened to
        self._room = 0
        self._is_warm = False
        self.profiles: dict[str, Profile] = {}

    @property
    def pending(self) -> int:
        """How many posted requests have not been listened to. They are lost when the process ends."""
        return len(self._posted) if self._child else 0

    def start(self) -> Hello:
        """Start the process and read its hello."""
        hello = super().start()
        self._posted.clear()
        self._is_warm = False
        self._room = super()._ready().widen_pipes()
        return hello

    def post(self, request: Play) -> bool:
        """Send a request if that cannot block. `play` must then be called for each, in the same order."""
        line = self._line(request)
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
                send(child, self._line(request))
            listen(child, request, witness, answers=False)

        self._converse(child, talk, self._timeout, "in a scenario")

    def measure(self, request: Measure) -> Measured:
        """Have one round of a benchmark run, on a process that does nothing else."""
        if self._posted:
            self.close()
        return super().measure(request)

    def close(self) -> None:
        """End the process and all that it started, and wait for no work that nobody has asked for."""
        if self._child and (self._posted or not self._is_warm):
            child, self._child = self._child, None
            child.end()
        super().close()

    def _ready(self) -> Child:
        """After its hello, the worker makes the imports that no scenario should be timed for."""
        child = super()._ready()
        if not self._is_warm:
            self._converse(child, lambda: receive(child), self._start_seconds, self._starting)
            self._is_warm = True
        return child

    def _line(self, request: Play | Measure) -> bytes:
        assert self._hello is not None
        profile = self.profiles.get(request.variant)
        return to_json(Order(body=request, profile=None if profile in self._hello.variants else profile))
