"""A verdict is given again when it is asked for again, and none rests on a part of the scenarios."""

from importlib.util import find_spec

import pytest

from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.counts import Counts
from rl_conformance.engine.judge import Judge, NotJudged, Settings
from rl_conformance.engine.target import Launch, Target
from rl_conformance.known_failures.entries import Entry, KnownFailure
from tests.plugin.test_known_gate import BUGS, FRESH
from tests.support import require

LISTED = Entry(contract=FRESH, reason="stale in a later run")


@pytest.fixture
def start(project):
    """Start a target with this adapter, and give a function that makes a judge for it."""
    targets = []

    def started(adapter):
        project.target(adapter, code=BUGS)
        targets.append(target := Target("mypkg.py", Launch([str(project.path)], in_process=True)))
        return lambda *listed: Judge(target, target.hello.variants[0], Settings(depth="quick"), listed)

    yield started
    for target in targets:
        target.close()


def ask(judge, contract):
    try:
        return judge.verdict(contract)
    except NotJudged as reason:
        return str(reason)


def ask_all(judge):
    return {name: ask(judge, contract) for name, contract in CONTRACTS.items()}


@pytest.mark.parametrize("adapter", ["Raises()", "Sometimes()", "TinyAdapter(Deaf)"])
def test_each_verdict_is_the_same_when_it_is_asked_for_again(start, adapter):
    judge = start(adapter)()
    first = ask_all(judge)
    assert {getattr(verdict, "status", None) for verdict in first.values()} & {"error", "failed"}
    assert ask_all(judge) == first


def test_a_bug_of_ours_is_raised_again_and_leaves_the_rest_unjudged(start, monkeypatch):
    judge = start("TinyAdapter()")()
    with monkeypatch.context() as patch:
        patch.setattr(Counts, "add", lambda counts, case: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            judge.verdict(CONTRACTS[FRESH])
    with pytest.raises(ZeroDivisionError):
        judge.verdict(CONTRACTS[FRESH])
    assert ask(judge, CONTRACTS["abort.stops"]) == "not judged, because of this variant's error"


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, pytest.fail.Exception, BaseException])
def test_interruptions_change_no_verdict_and_make_no_entry_look_idle(start, monkeypatch, interruption):
    new_judge = start("TinyAdapter(StaleLater)")
    whole = ask_all(new_judge(KnownFailure(LISTED)))
    assert whole[FRESH].status == "known"
    judge, add, calls = new_judge(KnownFailure(LISTED)), Counts.add, []

    def interrupted(counts, case):
        add(counts, case)
        calls.append(case)
        if len(calls) % 101 == 0:  # in the middle of a scenario's contracts
            raise interruption

    monkeypatch.setattr(Counts, "add", interrupted)
    verdict, interruptions = None, 0
    while verdict is None:
        assert judge.idle_entries(CONTRACTS[FRESH]) == []
        try:
            verdict = judge.verdict(CONTRACTS[FRESH])
        except interruption:
            interruptions += 1
    assert interruptions > 1
    assert ask_all(judge) == whole


def test_a_rerun_of_an_error_is_an_error(project):
    require(find_spec("pytest_rerunfailures"), "pytest-rerunfailures")
    project.target("Raises()", code=BUGS)
    run = project.judge("-p", "pytest_rerunfailures", "--reruns=1")
    assert (run.code, run.counts["failed"], run.counts["rerun"]) == (1, 1, 1)
