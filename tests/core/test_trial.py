"""A Python target may play scenarios of its own before it says hello."""

import time
from types import SimpleNamespace

import pytest

from rl_conformance.core.errors import TargetError
from rl_conformance.engine.target import Launch, Target
from rl_conformance.protocol import process
from tests.support import REPOSITORY

SLOW_START = """
import time
from rl_conformance import LoopScenario
from rl_conformance.harness.trial import attempt
from tests.tiny.framework import adapters

for _ in range(3):
    with open({clock!r}, "ab") as clock:
        clock.write(b".")
    if {tries}:
        attempt(adapters[0], LoopScenario())
    time.sleep(0.3)
if not {tries}:
    time.sleep(60)
"""


@pytest.mark.parametrize("tries", [True, False])
def test_each_trial_run_renews_the_time_to_start(tries, tmp_path, monkeypatch):
    """The target moves the suite's clock on, each time by less than half of the 2,030 seconds that it has."""
    (clock := tmp_path / "clock").touch()
    (tmp_path / "slow.py").write_text(SLOW_START.format(clock=str(clock), tries=tries))
    leaping = SimpleNamespace(
        monotonic=lambda: time.monotonic() + 900 * clock.stat().st_size, sleep=time.sleep
    )
    monkeypatch.setattr(process, "time", leaping)
    launch = Launch([str(tmp_path), str(REPOSITORY)], timeout=1000)
    if tries:
        Target("slow.py", launch).close()
    else:
        with pytest.raises(TargetError, match="timed out"):
            Target("slow.py", launch)
