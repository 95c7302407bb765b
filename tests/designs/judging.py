"""Judging the test trainer in this process, without shrinking."""

from contextlib import closing

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.engine.counts import Counts, Traces
from rl_conformance.engine.target import Launch, Target
from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import pool
from tests.support import REPOSITORY, overlooked

current = None  # the adapter that the suite is to find


def started(adapter):
    global current
    current = adapter
    return closing(Target(f"{__name__}:current", Launch(folders=[str(REPOSITORY)], in_process=True)))


def judged(adapter, depth="quick", only=None):
    """The first problem of each violated contract, and the contracts that no scenario exercised."""
    with started(adapter) as target:
        (profile,) = target.hello.variants
        traces = Traces(target, profile)
        contracts = [
            each for each in CONTRACTS.values() if each.case is LoopCase and not each.lacking(profile)
        ]
        found = [Counts(contract, ()) for contract in contracts if only in (None, contract.id)]
        for scenario in pool(KIND, profile, depth, 0):
            case = traces.case(LoopCase, scenario)
            for counts in found:
                counts.add(case)
            if only and found[0].smallest:
                break
    assert not overlooked(found)
    smallest = {counts.contract.id: counts.smallest[None] for counts in found if counts.smallest}
    violated = {name: f"{each.scenario.describe()}: {each.check.problem}" for name, each in smallest.items()}
    return violated, [
        counts.contract.id for counts in found if not (counts.exercised or counts.contract.shown_by)
    ]
