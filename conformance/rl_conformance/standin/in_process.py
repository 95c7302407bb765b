"""A Python target in the suite's own process, for debuggers."""

from collections.abc import Sequence

from rl_conformance.errors import TargetError
from rl_conformance.protocol.messages import Hello, Play
from rl_conformance.standin.adapter import Adapter
from rl_conformance.standin.finding import find
from rl_conformance.standin.play import play
from rl_conformance.witness import Witness


class InProcess:
    """Makes the worker's calls directly. Nothing guards against a hang or a crash."""

    def __init__(self, target: str, folders: Sequence[str]) -> None:
        self._target, self._folders = target, folders
        self._adapters: dict[str, Adapter] = {}

    def start(self) -> Hello:
        """Import the target."""
        hello, self._adapters = find(self._target, self._folders)
        return hello

    def play(self, request: Play, witness: Witness) -> None:
        """Have one scenario played before the witness."""
        try:
            play(
                self._adapters[request.variant],
                request.scenario,
                witness,
                request.scratch,
                locate=request.locate,
            )
        except SystemExit as error:
            raise TargetError(
                f"The target called sys.exit({error.code!r}) in a scenario.", "let it return."
            ) from None

    def output(self) -> str:
        """Nothing: pytest captures what the target prints."""
        return ""

    def close(self) -> None:
        """There is no process to end."""
