"""Through pytest: a Python target that hangs or dies gives an error, and the other results survive."""

import json
import os

import pytest

from tests.protocol.talking import IMPATIENT, SIMPLE, error_of, play, started
from tests.support import REPOSITORY

ADAPTERS = """
import faulthandler, os, signal, sys, time
sys.path.insert(0, {repository!r})
from tests.tiny.framework import TinyAdapter, Trainer

class Bad(Trainer):
    def count(self):
        super().count()
        if {when}:
            self.misbehave()

    def misbehave(self):
        print("last words")
        {deed}

adapters = [TinyAdapter(name="Before"), TinyAdapter(Bad, name="Bad"), TinyAdapter(name="After")][{first}:]
"""
AT_ONCE, LATER = "self.timesteps == 2", "len(self.callbacks) > 1"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def adapter(folder, deed, when=AT_ONCE, first=0):
    path = folder / "bad.py"
    path.write_text(ADAPTERS.format(repository=str(REPOSITORY), deed=deed, when=when, first=first))
    return str(path)


def judge(pytester, target, *options):
    ran = pytester.runpytest_inprocess(
        f"--rl-conformance={target}",
        "--rl-depth=quick",
        "--rl-report=report.json",
        *("-p", "no:cacheprovider", "-k", "ordering"),
        *options,
    )
    return ran, json.loads((pytester.path / "report.json").read_text("utf-8"))["results"]


@pytest.mark.parametrize(
    ("deed", "when", "cause", "frame"),
    [
        pytest.param("time.sleep(300)", LATER, "timed out", True, marks=posix),
        pytest.param("faulthandler._sigsegv()", AT_ONCE, "killed by SIGSEGV", True, marks=posix),
        ("os._exit(0)", AT_ONCE, "exited with code 0", False),
        ("os._exit(0)", LATER, "exited with code 0", False),
        ("sys.exit(0)", LATER, "exited with code 0", False),
    ],
)
def test_an_error_and_never_a_pass(pytester, deed, when, cause, frame):
    timeout = 5 if cause == "timed out" else 120
    ran, results = judge(pytester, adapter(pytester.path, deed, when), f"--rl-timeout={timeout}")
    assert ran.ret == pytest.ExitCode.TESTS_FAILED
    statuses = {
        name: [r["status"] for r in results if r["variant"] == name and r["status"] != "unsupported"]
        for name in ("Before", "Bad", "After")
    }
    assert statuses["Bad"].count("error") == 1
    assert "passed" not in statuses["Bad"]
    assert statuses["Before"] == statuses["After"]
    assert set(statuses["After"]) == {"passed"}
    (message,) = (r["message"] for r in results if r["status"] == "error")
    assert cause in message
    assert "env 0  step" in message
    assert "last words" in message
    assert ("in misbehave" in message) == frame
    assert cause in ran.stdout.str()


def test_an_exit_on_import_is_no_pass(pytester):
    pytester.makepyfile(quitter="import os; os._exit(0)")
    ran = pytester.runpytest_inprocess("--rl-conformance=quitter.py", "-p", "no:cacheprovider")
    assert ran.ret != 0
    assert "exited with code 0 while it was being imported" in ran.stdout.str() + ran.stderr.str()


@posix
def test_the_stuck_frame_shows_though_the_target_ignores_sigterm(tmp_path):
    deed = "signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(300)"
    assert "in misbehave" in error_of(adapter(tmp_path, deed, first=1), tmp_path, IMPATIENT).evidence


def test_printing_reading_and_moving_do_no_harm(tmp_path):
    deed = """os.write(1, b'{"rlc":1,"body":{"type":"done"}}\\n'); os.chdir("/"); print("flood " * 100_000)
        try: input("Go on? ")
        except EOFError: print("nothing to read")"""
    with started(adapter(tmp_path, deed, first=1), tmp_path) as target:
        assert play(target) == target.play(target.hello.variants[1], SIMPLE)
        play(target)
        assert "nothing to read" in target.output()
