"""The suite's side of a program that `exec:` names."""

from collections.abc import Iterator
from contextlib import contextmanager

from rl_conformance.protocol.remote import Remote


class Port(Remote):
    """A target that waits for each answer, so that its conversation can be written down and replayed."""

    @contextmanager
    def transcribing(self) -> Iterator[list[tuple[bool, bytes]]]:
        """Gives a list that gets each line that passes meanwhile, with whether the suite sent it."""
        child = self._ready()
        child.transcript = []
        try:
            yield child.transcript
        finally:
            child.transcript = None
