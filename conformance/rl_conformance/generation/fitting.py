"""Bringing a scenario within a profile's limits."""

from msgspec.structs import replace

from rl_conformance.profile import Profile
from rl_conformance.scenario.loop import LoopScenario, cadence_of
from rl_conformance.scenario.nodes import ListNode, Node, ProbeNode, StopperNode


def fit(scenario: LoopScenario, profile: Profile) -> LoopScenario:
    """The scenario with its numbers within the limits, and about as many rollouts as before.

    Its periods are taken as timesteps, and turned into the unit of each cadence.
    """
    limits = profile.limits
    envs, rollout = min(scenario.envs, limits.max_envs), max(scenario.rollout, limits.min_rollout)
    stretch = -(-envs * rollout // (scenario.envs * scenario.rollout))
    fitted = replace(
        scenario,
        envs=envs,
        rollout=rollout,
        updates=min(scenario.updates, limits.max_updates),
        groups=min(scenario.groups, limits.max_groups, envs if profile.dialect.groups == "by_env" else 3),
        runs=tuple(
            replace(run, budget=max(run.budget * stretch, limits.min_budget)) for run in scenario.runs
        ),
    )
    # What there is no room for is left out from the end, but for the checkpoint.
    saves = scenario.callbacks[-1:] if scenario.checkpoint else ()
    others = scenario.callbacks[: min(len(scenario.callbacks), limits.max_callbacks) - len(saves)]
    return replace(fitted, callbacks=tuple(_with_period(node, fitted, profile) for node in (*others, *saves)))


def _with_period(node: Node, scenario: LoopScenario, profile: Profile) -> Node:
    if isinstance(node, ProbeNode | StopperNode):
        return node
    if isinstance(node, ListNode):
        return replace(
            node, children=tuple(_with_period(child, scenario, profile) for child in node.children)
        )
    batch = scenario.envs * scenario.rollout
    unit = cadence_of(node, profile.dialect).unit
    per_call = scenario.envs if profile.dialect.step_unit == "vector" else 1
    period = max(1, node.period // {"calls": per_call, "timesteps": 1, "batches": batch}[unit])
    if unit == "timesteps" and profile.limits.whole_batch_periods:
        period = max(1, period // batch) * batch
    return replace(node, period=period)
