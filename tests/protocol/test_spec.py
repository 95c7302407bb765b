"""The spec is true: its conversation, its schemas and its limits."""

import json
import re
from importlib.util import find_spec
from typing import get_args, get_type_hints

import pytest

from rl_conformance.core.serialization import to_plain
from rl_conformance.profile import Cadence, Dialect, Limits
from rl_conformance.protocol import remote
from rl_conformance.protocol.codec import read_line
from rl_conformance.protocol.messages import MAX_LINE_BYTES, MAX_SCENARIO_BYTES, FromSuite, FromTarget
from rl_conformance.protocol.worker import Worker
from rl_conformance.scenario import Scenario
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.scenario.nodes import Node, ProbeNode
from rl_conformance.witness import Witness
from tests.protocol.talking import SAMPLE, parsed, peer, play, recording, started
from tests.support import REPOSITORY, require, verdicts
from tools.generate_schemas import files

SPEC = (REPOSITORY / "docs" / "protocol.md").read_text("utf-8")
STOPPED = LoopScenario(callbacks=(ProbeNode(name="A", stop_at=2),))


def conversation():
    """What the suite and the tiny port say to each other today."""
    with recording() as lines, started(peer("Port")) as target:
        play(target, STOPPED)
    text = "".join(f"{speaker + ':':<7}{line.strip()}\n" for speaker, line in lines)
    return re.sub(r'"scratch":"[^"]*"', '"scratch":"scratch"', text)


def holds(now, then):
    """Whether a message has all that an earlier release's had."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_spec_shows_the_conversation_as_it_goes():
    assert f"```text\n{conversation()}```" in SPEC


def test_a_port_of_version_1_is_still_understood_and_told_the_same():
    then, now = parsed(SAMPLE.read_text("utf-8")), parsed(conversation())
    assert all(read_line(json.dumps(message).encode()) for speaker, message in then if speaker == "port")
    assert holds([message for _, message in now], [message for _, message in then])


def test_the_schemas_are_current():
    stale = [path.name for path, text in files().items() if path.read_text("utf-8") != text]
    assert not stale, "run python tools/generate_schemas.py"


@pytest.fixture(scope="module")
def validators():
    require(find_spec("jsonschema"), "jsonschema")
    from jsonschema import Draft202012Validator

    def validator(name):
        schema = json.loads((REPOSITORY / "docs" / "schemas" / name).read_text("utf-8"))
        Draft202012Validator.check_schema(schema)
        return Draft202012Validator(schema)

    return {"port": validator("from-target.json"), "suite": validator("from-suite.json")}


def test_each_kind_of_line_of_a_whole_run_fits_its_schema(validators, monkeypatch):
    require(find_spec("torch"), "torch")
    # A Python target is sent no answers, and its requests in a private form. A port would be sent these.
    told, answer, order = [], Witness.answer, Worker._line

    def noting_answer(witness, call):
        told.append(remote._encoded(given := answer(witness, call), 0))
        return given

    def noting_order(worker, request):
        told.append(remote._encoded(request))
        return order(worker, request)

    monkeypatch.setattr(Witness, "answer", noting_answer)
    monkeypatch.setattr(Worker, "_line", noting_order)
    with recording() as heard, started("reference") as target:
        verdicts(target, "DQN")
    lines = [*(each for each in heard if each[0] == "port"), *(("suite", line.decode()) for line in told)]
    shapes = {(speaker, tuple(sorted(set(re.findall(r'"\w+"', line))))): line for speaker, line in lines}
    assert len(shapes) > 100
    for (speaker, _), line in shapes.items():
        validators[speaker].validate(json.loads(line))


@pytest.mark.parametrize(
    "body", [{"type": "run_end"}, {"type": "ready", "Weights": "0"}, {"type": "run_end", "outcome": "over"}]
)
def test_the_schema_refuses_what_the_suite_refuses(validators, body):
    assert not validators["port"].is_valid({"rlc": 1, "body": body})


def test_the_spec_links_each_message_and_each_part_of_a_scenario():
    bodies = (get_args(get_type_hints(line)["body"]) for line in (FromTarget, FromSuite))
    shapes = {
        kind.__name__.lower() for kinds in (*bodies, get_args(Node), get_args(Scenario)) for kind in kinds
    }
    assert shapes - set(re.findall(r"schemas/README.md#(\w+)", SPEC)) == set()


@pytest.mark.parametrize("record", [Dialect, Cadence, Limits])
def test_the_spec_gives_the_defaults_of_a_silent_hello(record):
    (row,) = re.findall(rf"(?m)^\| .*#{record.__name__.lower()}\).*? \| (.*) \|$", SPEC)
    stated = {key: json.loads(value) for key, value in re.findall(r"`(\w+): (.*?)`", row)}
    assert stated == {key: value for key, value in to_plain(record()).items() if not isinstance(value, dict)}


def test_the_spec_states_the_limits():
    assert f"| {MAX_LINE_BYTES:,} bytes |" in SPEC
    assert f"| {MAX_SCENARIO_BYTES:,} bytes |" in SPEC
