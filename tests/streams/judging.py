"""Judging one adapter on the learner and events families, in this process."""

from contextlib import closing
from pathlib import Path

from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.judge import Judge, NotJudged, Settings
from rl_conformance.engine.target import Launch, Target

ROOT = str(Path(__file__).parents[2])
current = None  # the adapter that `judge` has the suite find


def family(name):
    return [contract for contract in CONTRACTS.values() if contract.family == name]


def verdicts(target, profile, name, settings=None):
    judge, results = Judge(target, profile, settings or Settings(depth="quick")), {}
    for contract in family(name):
        try:
            results[contract.id.partition(".")[2]] = judge.verdict(contract)
        except NotJudged:
            continue
    return results


def started(name, **launch):
    return closing(Target(name, Launch(**{"folders": [ROOT], "in_process": True, **launch})))


def offering(adapter):
    global current
    current = adapter
    return started(f"{__name__}:current")


def judge(adapter, name, settings=None):
    """The results by contract, without the family's name."""
    with offering(adapter) as target:
        return verdicts(target, target.hello.variants[0], name, settings)


def having(results, *statuses):
    return {name for name, result in results.items() if result.status in statuses}


def tripped(results):
    return having(results, "failed", "advice", "error")
