"""Starting a peer, and listening in on a conversation."""

import json
import shlex
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from rl_conformance.core.errors import TargetError
from rl_conformance.engine.target import Launch, Target
from rl_conformance.protocol.process import Child
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.scenario.nodes import ProbeNode
from tests.support import REPOSITORY

SAMPLE = REPOSITORY / "tests/samples/conversation-1.txt"
SIMPLE = LoopScenario(callbacks=(ProbeNode(name="A"),))
PATIENT = 120.0
IMPATIENT = 2.0  # for a peer that is going to hang


def peer(*arguments):
    """The target for a class of peers.py. Without site packages it starts in a few milliseconds."""
    script = Path(__file__).with_name("peers.py")
    return f"exec:{shlex.join([sys.executable, '-I', '-S', str(script), *map(str, arguments)])}"


def started(name, folder=".", timeout=PATIENT):
    return closing(Target(name, Launch([str(folder)], timeout=timeout)))


def play(target, scenario=SIMPLE):
    return target.play(target.hello.variants[0], scenario)


def error_of(name, folder=".", timeout=PATIENT):
    """What the user reads when a target cannot play a simple scenario."""
    with pytest.raises(TargetError) as raised, started(name, folder, timeout) as target:
        play(target)
    return raised.value


@contextmanager
def recording():
    """Gives a list that gets each line of each conversation, as a speaker and a text."""
    lines, read, write = [], Child.read_line, Child.write_line

    def read_line(child, limit):
        lines.append(("port", (line := read(child, limit)).decode()))
        return line

    def write_line(child, line):
        lines.append(("suite", line.decode()))
        write(child, line)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Child, "read_line", read_line)
        patch.setattr(Child, "write_line", write_line)
        yield lines


def parsed(text):
    """A written conversation, as a speaker and a message for each line."""
    entries = (line.partition(":") for line in text.splitlines())
    return [(speaker, json.loads(message)) for speaker, _, message in entries]
