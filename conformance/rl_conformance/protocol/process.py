"""A child process that cannot hang us, flood us or outlive us."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.3
_KEPT_BYTES = 16_000


class Gone(Exception):
    """The child's pipes are closed, or it has exited."""


class Overdue(Exception):
    """The deadline has passed."""


class Child:
    """A process in a group of its own, with all three pipes ours."""

    def __init__(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=env, start_new_session=True
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin, self._stdout, self._stderr = (
            self._process.stdin,
            self._process.stdout,
            self._process.stderr,
        )
        self._output = b""
        self._output_lock = threading.Lock()
        self._talker: threading.Thread | None = None
        self._drainer = threading.Thread(target=self._drain, daemon=True)
        self._drainer.start()

    def read_line(self, limit: int) -> bytes:
        """The next line of stdout, or its first `limit + 1` bytes. Only within `within`."""
        line = self._stdout.readline(limit + 1)
        if len(line) <= limit and not line.endswith(b"\n"):
            self.keep_output(line)
            raise Gone
        return line

    def write_line(self, line: bytes) -> None:
        """Send a line. Only within `within`."""
        try:
            self._stdin.write(line + b"\n")
            self._stdin.flush()
        except (OSError, ValueError):
            raise Gone from None

    def within(self, seconds: float, talk: Callable[[], T]) -> T:
        """Run a conversation on a thread, so that one deadline covers each read and write in it."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(talk())
            except Exception as error:
                outcome.set_exception(error)

        self._talker = threading.Thread(target=run, daemon=True)
        self._talker.start()
        deadline = time.monotonic() + seconds
        while not wait([outcome], _POLL_SECONDS).done:
            # A grandchild may hold the pipes open, so the end of file does not always come.
            if self._process.poll() is not None and not wait([outcome], _GRACE_SECONDS).done:
                raise Gone
            if time.monotonic() > deadline and not outcome.done():
                raise Overdue
        return outcome.result()

    def keep_output(self, data: bytes) -> None:
        """Add to the tail of what the child has printed."""
        with self._output_lock:
            self._output = (self._output + data)[-_KEPT_BYTES:]

    def take_output(self) -> str:
        """What the child has printed since this was last asked, or the end of it."""
        with self._output_lock:
            data, self._output = self._output, b""
        return data.decode(errors="replace")

    def fate(self) -> str:
        """How the child ended, in words."""
        code = self._wait(_GRACE_SECONDS * 3)
        if code is None:
            return "closed its output"
        if code >= 0:
            return f"exited with code {code}"
        names = {member.value: member.name for member in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"

    def end(self, patience: float = 0.0) -> None:
        """End the whole group: close stdin and wait up to `patience`, then ask, then kill."""
        idle = self._talker is None or not self._talker.is_alive()
        if patience and idle:
            with contextlib.suppress(OSError):
                self._stdin.close()
            self._wait(patience)
        self._signal(kill=False)
        self._wait(_GRACE_SECONDS)
        self._signal(kill=True)
        self._process.wait()
        for thread, pipes in ((self._talker, (self._stdin, self._stdout)), (self._drainer, (self._stderr,))):
            if thread:
                thread.join(_GRACE_SECONDS)
            if not (thread and thread.is_alive()):  # closing a pipe that a thread still reads would block
                for pipe in pipes:
                    with contextlib.suppress(OSError):
                        pipe.close()

    def _drain(self) -> None:
        while data := os.read(self._stderr.fileno(), 65_536):
            self.keep_output(data)

    def _wait(self, seconds: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode

    def _signal(self, *, kill: bool) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/T", "/F", "/PID", str(self._process.pid)], capture_output=True)
            else:
                os.killpg(self._process.pid, signal.SIGKILL if kill else signal.SIGTERM)
