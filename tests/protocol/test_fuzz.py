"""Any bytes give a message, a line of log or a protocol error; and any messages give verdicts or an error."""

import json
from contextlib import suppress

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.core.errors import TargetError
from rl_conformance.protocol.codec import read_line
from rl_conformance.protocol.messages import FromTarget
from rl_conformance.trace.base import Event
from rl_conformance.trace.calls import Call
from rl_conformance.witness import Witness
from tests.protocol.talking import SAMPLE, SIMPLE, parsed

MESSAGES = [message for speaker, message in parsed(SAMPLE.read_text("utf-8")) if speaker == "port"]
LINES = [json.dumps(message).encode() for message in MESSAGES]
QUICK = settings(max_examples=400, database=None, deadline=None)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=8,
)


def assert_is_read(line):
    try:
        outcome = read_line(line)
    except TargetError as error:
        outcome = error
    if isinstance(outcome, TargetError):
        assert outcome.cause
        assert outcome.fix
        assert all(text.isprintable() for text in str(outcome).split("\n"))
    else:
        assert outcome is None or isinstance(outcome, FromTarget)


@seed(1)
@QUICK
@given(st.sampled_from([b"", b'{"rlc":', b'{"rlc":1,"body":{"type":', b"\xff\xfe"]), st.binary())
def test_any_bytes(start, rest):
    assert_is_read(start + rest)


@seed(2)
@QUICK
@given(st.sampled_from(LINES), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=6))
def test_a_real_line_with_a_piece_replaced(line, at, length, piece):
    at %= len(line)
    assert_is_read(line[:at] + piece + line[at + length :])


def with_one_value_changed(data, value):
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(ANY_JSON)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    changed = value.copy()
    changed[key] = with_one_value_changed(data, value[key])
    return changed


@seed(3)
@QUICK
@given(st.sampled_from(MESSAGES), st.data())
def test_a_real_message_with_a_value_replaced(message, data):
    assert_is_read(json.dumps(with_one_value_changed(data, message)).encode())


@seed(4)
@QUICK
@given(
    st.lists(st.sampled_from(LINES[3:-2]), max_size=10), st.lists(st.sampled_from(LINES[1:-1]), max_size=2)
)
def test_real_messages_in_any_order(within_a_run, after_it):
    (profile,) = read_line(LINES[0]).body.variants
    witness = Witness(SIMPLE, profile)
    with suppress(TargetError):
        for body in (read_line(line).body for line in (*LINES[1:3], *within_a_run, LINES[-2], *after_it)):
            assert isinstance(body, Call | Event)
            witness.answer(body) if isinstance(body, Call) else witness.note(body)
        trace = witness.finish()
        case = LoopCase(profile, SIMPLE, trace, lambda scenario, attempt: trace)
        for contract in CONTRACTS.values():
            if contract.case is LoopCase and not contract.lacking(profile):
                assert all(check.event in trace for check in contract.check(case))
