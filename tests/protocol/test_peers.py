"""What ports really send, and targets that misbehave: no harm, or one error with a cause and a fix."""

import json
import os
import signal
import sys
import threading
import time
import tracemalloc

import pytest

from rl_conformance.core.errors import TargetError
from rl_conformance.protocol import remote
from rl_conformance.protocol.messages import MAX_LINE_BYTES
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.scenario.nodes import ProbeNode
from tests.protocol.talking import IMPATIENT, error_of, peer, play, started
from tests.support import verdicts, with_status

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")

HARMLESS = {
    "a BOM": ("Mangling", '^(?=.*"hello")', "\ufeff"),
    "a BOM on each line": ("Encoding", "utf-8-sig"),
    "CRLF": ("Mangling", "\n", "\r\n"),
    "U+2028 in a string": ("Mangling", "tiny", "ti\u2028\x85ny"),
    "1 for 1.0": ("Mangling", r"1\.0\b", "1"),
    "spaces": ("Mangling", '":', '" : '),
    "a null id": ("Mangling", '"rlc":1,"body"', '"id":null,"rlc":1,"body"'),
    "digits in a string": ("Mangling", "tiny", ":" + "9" * 400),
    "logs, and a flood on stderr": ("Chatty",),
    "compiler warnings": ("Building", 0),
}
STEP = '"hook":"step"'
BROKEN = {
    "PascalCase": (("PascalCase",), 'the key "Rlc" should be "rlc"', "SnakeCaseLower"),
    "camelCase": (("Mangling", "max_envs", "maxEnvs"), '"maxEnvs" should be "max_envs"', "snake_case"),
    "a PascalCase name": (("Mangling", STEP, '"hook":"Step"'), "'Step'", 'snake_case: "step"'),
    "an enum as a number": (("Mangling", STEP, '"hook":4'), "$.body.hook", "by its snake_case name"),
    "a misspelled key": (("Mangling", '"timesteps":', '"timestep":'), "`timestep`", 'mean "timesteps"'),
    "an unknown key": (("Mangling", '"timesteps":', '"zebra":'), "`zebra`", "docs/protocol.md"),
    "a missing key": (("Mangling", '"instance":0', '"site":null'), "`instance`", "add it"),
    "a null": (("Mangling", '"instance":0', '"instance":null'), "$.body.instance", "give the key a value"),
    "3.0 for 3": (("Mangling", '"timesteps":1', '"timesteps":1.0'), "view.timesteps", "3, not 3.0"),
    "a quoted integer": (("Mangling", '"env":0', '"env":"0"'), "$.body.env", "without quotes"),
    "a quoted number": (("Mangling", r'"action":1\.0', '"action":"1,0"'), "$.body.action", "without quotes"),
    "1 for true": (("Mangling", '"timesteps":1', '"dones":[1]'), "view.dones[0]", "true or false"),
    "a short observation": (("Mangling", '"timesteps":1', '"observations":[[1]]'), "length", "four numbers"),
    "a bare NaN": (("Mangling", r"1\.0", "NaN"), "a bare NaN", '"NaN"'),
    "an infinity sign": (("Mangling", r"1\.0", "-∞"), "a bare -∞", '"-Infinity"'),
    "a decimal comma": (("Mangling", r"(\d)\.(\d)", r"\1,\2"), "decimal comma", "invariant culture"),
    "one in an array": (("Mangling", r"\[0\.125", "[0,125"), "decimal comma", "invariant culture"),
    "an endless number": (("Mangling", '"timesteps":1', "\\g<0>" + "0" * 400), "308 digits", "64 bits"),
    "text before": (("Mangling", '^(?=.*"ready")', "50% done"), "text is glued", "logs to stderr"),
    "text after": (("Mangling", '(?<="ready"}})', "50% done"), "text is glued", "logs to stderr"),
    "two in a line": (("Mangling", '(?<="ready"}})\n', ""), "share a line", "newline"),
    "indenting": (("Indenting",), "before its closing brace", "indenting off"),
    "a trailing comma": (("Mangling", '"ready"', '"ready",'), "trailing comma", "JSON library"),
    "UTF-16": (("Encoding", "utf-16"), "UTF-16", "write UTF-8"),
    "UTF-16, big-endian": (("Encoding", "utf-16-be"), "UTF-16", "write UTF-8"),
    "a code page": (("Encoding", "cp1252"), "not UTF-8", "write UTF-8"),
    "another version": (("Mangling", '"rlc":1', '"rlc":2'), "version 2", '"rlc":1'),
    "its other keys": (("Mangling", '"rlc":1,"body"', '"rlc":2,"data"'), "version 2", '"rlc":1'),
    "no marker": (("Mangling", '"rlc":1,', ""), 'no "rlc" key', '{"rlc":1,"body"'),
    "no envelope": (("Mangling", r'"body":\{(.*)\}\}', r"\1}"), 'lacks "rlc" or "body"', '{"rlc":1,"body"'),
    "a call without an id": (("Mangling", r'"id":\d+,', ""), 'env_reset has no "id"', "give each call"),
    "a notice with an id": (("Mangling", '1,"body"', '1,"id":0,"body"'), "is no call", 'leave the "id" out'),
    "no hello": (("Mangling", '"hello".*', '"done"}}'), "not a hello", "hello first"),
    "reading zeros": (("ReadingZeros",), "without having played", "snake_case"),
    "a second hello": (("Doing", "say", '{"kind":"hello","name":"","variants":[]}'), "second hello", "once"),
    "done too soon": (("Doing", "say", '{"kind":"done"}'), "before it had played each run", "run_end"),
    "two starts": (("Doing", "say", '{"kind":"run_start"}'), "do not match", "in turn"),
    "another probe": (("Mangling", '"probe":"A"', '"probe":"a"'), "no probe of the scenario", "unchanged"),
    "endless notices": (("Doing", "notify_for_ever"), "past the ceiling", "never ends"),
    "100,000 brackets": (("Doing", "nest", ""), "nest more than 64", "refers to itself"),
    "in a message": (("Doing", "nest", '{"rlc":1,"body":{"view":'), "nest more than 64", "refers to itself"),
}
DEATHS = {
    "exit 0": (("exit",), "exited with code 0 in a scenario."),
    "mid-line": (("exit", '{"rlc":1,"bo'), "exited with code 0 in a scenario, in the middle of a message."),
    "segfault": pytest.param(("die", "SIGSEGV"), "was killed by SIGSEGV", marks=posix),
    "no output": (("close_output",), "closed its output"),
}


@pytest.fixture(scope="module")
def plain_trace():
    with started(peer("Port")) as target:
        return play(target)


@pytest.mark.parametrize("arguments", HARMLESS.values(), ids=HARMLESS)
def test_a_quirk_changes_nothing(arguments, plain_trace):
    with started(peer(*arguments)) as target:
        assert play(target) == plain_trace


@pytest.mark.parametrize(("arguments", "cause", "fix"), BROKEN.values(), ids=BROKEN)
def test_a_mistake_gets_its_cause_and_its_fix(arguments, cause, fix):
    error = error_of(peer(*arguments))
    assert cause in error.cause
    assert fix in error.fix
    assert len(str(error).splitlines()) <= 10


@pytest.mark.parametrize("name", ["Port", "Float32"])
def test_a_port_with_one_hook_gets_verdicts_also_in_float32(name):
    with started(peer(name)) as target:
        results = verdicts(target, "Tiny")
    assert not with_status(results, "failed", "advice", "error")
    assert with_status(results, "passed") >= {"abort.stops", "counting.timesteps", "locals.one-transition"}


@pytest.mark.parametrize(
    ("arguments", "failed"), [((), set()), (("deaf",), {"abort.stops", "abort.any-vote-wins"})]
)
def test_a_port_with_episode_events_and_a_token_gets_verdicts(arguments, failed):
    with started(peer("Episodic", *arguments)) as target:
        results = verdicts(target, "Tiny")
    assert with_status(results, "failed", "advice", "error") == failed
    assert with_status(results, "passed") >= {"ordering.episodes-bracketed", "counting.episodes"}


def test_a_build_may_take_longer_than_a_scenario():
    with started(peer("Building", 0.5), timeout=0.01) as target:
        assert target.hello.name == "tiny"


def test_logs_are_shown_on_failure_without_their_escape_codes():
    error = error_of(peer("Doing", "exit", "loss 0.5\n\x1b[2Jcleared"))
    assert "loss 0.5" in error.evidence
    assert "\\x1b[2Jcleared" in error.evidence


@pytest.mark.parametrize(("deed", "cause"), DEATHS.values(), ids=DEATHS)
def test_a_death_gets_the_partial_trace_the_signal_and_the_last_output(deed, cause):
    error = error_of(peer("Doing", *deed))
    assert cause in error.cause
    assert "env 0  step 1" in error.evidence
    assert "last words" in error.evidence


@pytest.mark.parametrize(
    ("arguments", "cause", "fix", "evidence"),
    [
        (("Doing", "hang"), "timed out after 2 s in a scenario.", "look for a hang", "env 0  step 1"),
        (("Doing", "log_for_ever"), "was still writing", "never ends", "still here"),
        (("NeverFlushing", "but the hello"), "came only when its input was closed", "flush stdout", "Case:"),
        (("Mangling", r'(?<="instance":0}})\n', ""), "has no newline", "then flush", "env_reset"),
    ],
    ids=["a hang", "endless logs", "no flush", "no newline"],
)
def test_a_time_out_says_what_the_target_was_doing(arguments, cause, fix, evidence, monkeypatch):
    if arguments[0] == "NeverFlushing":
        monkeypatch.setattr(remote, "_FLUSH_SECONDS", 60)  # a busy machine may be slow to end it
    error = error_of(peer(*arguments), timeout=IMPATIENT)
    assert cause in error.cause
    assert fix in error.fix
    assert evidence in error.evidence


def test_a_hello_that_is_never_flushed_is_named(monkeypatch):
    monkeypatch.setattr(remote, "START_SECONDS", 0.5)
    monkeypatch.setattr(remote, "_FLUSH_SECONDS", 60)
    error = error_of(peer("NeverFlushing"), timeout=0.1)
    assert "before its hello: its next message came only when its input was closed" in error.cause


def test_the_deadline_covers_a_write_that_nobody_reads():
    larger_than_a_pipe = LoopScenario(callbacks=(ProbeNode(name="A" * 2_000_000),))
    with started(peer("NeverReading"), timeout=0.5) as target, pytest.raises(TargetError, match="timed out"):
        play(target, larger_than_a_pipe)


def test_a_runaway_is_halted_and_left_to_the_contracts():
    with started(peer("Doing", "step_for_ever")) as target:
        assert play(target)[-1].outcome == "halted"


def test_a_line_of_200_mb_is_refused_in_bounded_memory():
    tracemalloc.start()
    try:
        error = error_of(peer("Doing", "write_much", "x", 200_000_000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "a line of more than 4,000,000 bytes" in error.cause
    assert peak < 4 * MAX_LINE_BYTES


def test_large_messages_without_end_are_refused(monkeypatch):
    monkeypatch.setattr(remote, "MAX_SCENARIO_BYTES", 1_000_000)
    assert "1,000,000 bytes of messages" in error_of(peer("Doing", "notify_for_ever", 100_000)).cause


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        ({"cause": "No \x1b[31mGPU.", "fix": "buy one.", "evidence": "at a\n" * 500}, "No \\x1b[31mGPU."),
        ({"cause": ""}, "named no cause"),
    ],
)
def test_a_fault_is_passed_on_short_and_harmless(fault, text):
    error = error_of(peer("Doing", "say", json.dumps({"kind": "fault", **fault})))
    assert text in error.cause
    assert error.fix == fault.get("fix", "")
    assert len(str(error).splitlines()) < 30


def test_a_fault_is_heard_though_an_answer_could_not_be_sent():
    assert error_of(peer("Doing", "close_input")).cause == "I have closed my input."


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("exec:./no-such-program", "Cannot start ./no-such-program"),
        ("exec:a\0b", "Cannot start a\\x00b"),
        (peer("NoSuchClass"), "exited with code 1 before its hello"),
    ],
    ids=["missing", "a null byte", "crashing"],
)
def test_a_command_that_does_not_start(name, cause):
    assert cause in error_of(name).cause


def test_a_target_must_come_back_with_the_same_profiles(tmp_path):
    with started(peer("Changing"), tmp_path) as target:
        target.output()  # ends the process
        with pytest.raises(TargetError, match="its profiles have changed"):
            play(target)


def released(lock):
    """Whether each process that held the lock ends."""
    import fcntl

    with open(lock) as file:
        for _ in range(3000):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                time.sleep(0.01)
    return False


@posix
@pytest.mark.parametrize(("then", "cause"), [("hang", "timed out"), ("exit", "exited with code 0")])
def test_the_group_is_killed_though_it_ignores_sigterm(then, cause, tmp_path):
    timeout = IMPATIENT if then == "hang" else 120
    assert cause in error_of(peer("Doing", "leave_grandchild", then), tmp_path, timeout).cause
    assert released(tmp_path / "lock")


@posix
def test_ctrl_c_kills_the_group(tmp_path):
    def interrupt():
        while not (tmp_path / "lock").exists():
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    former = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with started(peer("Doing", "leave_grandchild", "hang"), tmp_path) as target:
            threading.Thread(target=interrupt, daemon=True).start()
            with pytest.raises(KeyboardInterrupt):
                play(target)
            assert released(tmp_path / "lock")
    finally:
        signal.signal(signal.SIGINT, former)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_errors_leave_no_pipe_open():
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(10):
        error_of(peer("Doing", "exit"))
    assert len(os.listdir("/proc/self/fd")) - before < 10
