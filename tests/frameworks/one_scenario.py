"""A cheap look at an algorithm that shares its loop with one that is judged in full."""

from msgspec.structs import replace

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.engine.counts import Traces
from rl_conformance.scenario.loop import LoopScenario, Run
from rl_conformance.scenario.nodes import CheckpointNode, ProbeNode
from tests.designs.judging import started

RESUMING = LoopScenario(
    updates=2, callbacks=(ProbeNode(name="A"), CheckpointNode(period=2)), runs=(Run(), Run(mode="load"))
)


def assert_trains_and_resumes(adapter, **changes):
    """It breaks no contract in one scenario, in which it is seen to get its weights and optimizer back."""
    with started(adapter) as target:
        (profile,) = target.hello.variants
        case = Traces(target, profile).case(LoopCase, replace(RESUMING, **changes))
        contracts = [c for c in CONTRACTS.values() if c.case is LoopCase and not c.lacking(profile)]
        checks = [(contract.id, check) for contract in contracts for check in contract.checks(case)]
    assert [(contract, check.problem) for contract, check in checks if check.problem] == []
    assert {"weights", "optimizer"} <= {check.code for _, check in checks}
