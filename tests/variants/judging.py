"""Judging one variant of the reference on the loop corpus, in this process and without shrinking."""

from contextlib import closing, contextmanager
from importlib.util import find_spec

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.engine.counts import Tally, Traces
from rl_conformance.engine.target import Launch, Target
from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import pool
from tests.support import REPOSITORY, require

require(find_spec("torch"), "torch")

LOOP_CONTRACTS = {name: contract for name, contract in CONTRACTS.items() if contract.case is LoopCase}
current = None  # the adapter that `cases` has the suite find


@contextmanager
def cases(adapter, *, traits=None, depth="quick", seed=0):
    """A tally for each contract that applies, and the cases, played as they are asked for.

    With `traits`, only the scenarios that have one of them.
    """
    global current
    current = adapter
    with closing(Target(f"{__name__}:current", Launch(folders=[str(REPOSITORY)], in_process=True))) as target:
        (profile,) = target.hello.variants
        traces = Traces(target, profile)
        chosen = [s for s in pool(KIND, profile, depth, seed) if not traits or traits & s.traits()]
        counts = [
            Tally(contract, ()) for contract in LOOP_CONTRACTS.values() if not contract.lacking(profile)
        ]
        yield counts, (traces.case(LoopCase, scenario) for scenario in chosen)


def tallies(adapter, *, until=lambda counts: False, **choice):
    """What each contract that applies made of the scenarios."""
    with cases(adapter, **choice) as (counts, played):
        for case in played:
            for tally in counts:
                tally.add(case)
            if until(counts):
                break
    return counts


def violations(counts):
    """For each violated contract, its shortest case and the problem."""
    found = {tally.contract.id: tally.smallest.get(None) for tally in counts}
    return {name: f"{v.scenario.describe()}: {v.check.problem}" for name, v in found.items() if v}


def fails(counts):
    """Whether a MUST is violated."""
    return any(tally.smallest and tally.contract.level == "MUST" for tally in counts)


def unexercised(counts):
    return [tally.contract.id for tally in counts if not tally.exercised]
