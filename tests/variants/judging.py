"""Judging one variant of the reference on the loop corpus, in this process and without shrinking."""

import sys
from contextlib import closing, contextmanager
from importlib.util import find_spec

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.engine.counts import Counts, Traces
from rl_conformance.engine.target import Launch, Target
from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import corpus_of, pool
from tests.support import REPOSITORY, overlooked, require

require(find_spec("torch"), "torch")

LOOP_CONTRACTS = {name: contract for name, contract in CONTRACTS.items() if contract.case is LoopCase}
current = None  # the adapter that `cases` has the suite find
_traced = set()


@contextmanager
def cases(adapter, *, tags=None, depth="quick", seed=0, crossed=True):
    """The counts of each contract that applies, and the cases, played as they are asked for.

    With `tags`, only the scenarios that have one of them. Without `crossed`, only the corpus.
    """
    global current
    current = adapter
    with closing(Target(f"{__name__}:current", Launch(folders=[str(REPOSITORY)], in_process=True))) as target:
        (profile,) = target.hello.variants
        traces = Traces(target, profile)
        scenarios = pool(KIND, profile, depth, seed) if crossed else corpus_of(KIND, profile)
        chosen = [s for s in scenarios if not tags or tags & s.tags()]
        found = [
            Counts(contract, ()) for contract in LOOP_CONTRACTS.values() if not contract.lacking(profile)
        ]
        yield found, (_case(traces, scenario) for scenario in chosen)


def _case(traces, scenario):
    """Tracing doubles the time, so coverage sees only the first play of each scenario, and all judging."""
    tracer = sys.gettrace()
    if scenario in _traced:
        sys.settrace(None)
    _traced.add(scenario)
    try:
        return traces.case(LoopCase, scenario)
    finally:
        sys.settrace(tracer)


def all_counts(adapter, *, until=lambda counts: False, **choice):
    """What each contract that applies made of the scenarios."""
    with cases(adapter, **choice) as (found, played):
        for case in played:
            for counts in found:
                counts.add(case)
            if until(found):
                break
    assert not overlooked(found)
    return found


def violations(found):
    """For each violated contract, its shortest case and the problem."""
    smallest = {counts.contract.id: counts.smallest.get(None) for counts in found}
    return {name: f"{v.scenario.describe()}: {v.check.problem}" for name, v in smallest.items() if v}


def fails(found):
    """Whether a MUST is violated."""
    return any(counts.smallest and counts.contract.level == "MUST" for counts in found)


def unexercised(found):
    return [counts.contract.id for counts in found if not (counts.exercised or counts.contract.shown_by)]
