"""Signs of life while one item runs all of a variant's scenarios."""

import contextlib
import sys
import time
from typing import Any

import pytest

from rl_conformance.results.node_ids import ROOT

QUIET_SECONDS = 10.0


class Progress:
    """Prints whole lines, which suit a CI log as well as a terminal."""

    def __init__(self, config: pytest.Config, subject: str) -> None:
        self._config, self._subject = config, subject
        self._since: float | None = None

    def __call__(self, done: int, total: int) -> None:
        """Note that a scenario is done."""
        now = time.monotonic()
        if self._since is None or done == 1:
            self._since = now
        elif now - self._since >= QUIET_SECONDS:
            self._since = now
            self._print(f"{ROOT}: {self._subject}: {done} of {total} scenarios")

    def _print(self, line: str) -> None:
        plugins = self._config.pluginmanager
        capture: Any = plugins.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            if hasattr(self._config, "workerinput") or not plugins.has_plugin("terminalreporter"):
                print(f"\n{line}", file=sys.stderr, flush=True)  # xdist shows no worker's stdout
            else:
                writer = self._config.get_terminal_writer()
                writer.write(f"\n{line}\n" if writer.width_of_current_line else f"{line}\n", flush=True)
