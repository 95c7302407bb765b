"""Bringing a scenario within a profile's limits."""

from collections.abc import Sequence

from msgspec.structs import replace

from rl_conformance.profile import Profile
from rl_conformance.scenario.loop import LoopScenario, cadence_of
from rl_conformance.scenario.nodes import EveryNNode, ListNode, Node, ProbeNode, StopperNode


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
    return replace(fitted, callbacks=_side_by_side(scenario.callbacks, fitted, profile))


def _side_by_side(nodes: Sequence[Node], scenario: LoopScenario, profile: Profile) -> tuple[Node, ...]:
    """As many of the nodes as there is room for. Passive probes are the first to go, from the end."""
    by_need = sorted(enumerate(nodes), key=lambda entry: isinstance(entry[1], ProbeNode) and entry[1].passive)
    kept = sorted(by_need[: profile.limits.max_callbacks])
    return tuple(_fitted(node, scenario, profile) for _, node in kept)


def _fitted(node: Node, scenario: LoopScenario, profile: Profile) -> Node:
    if isinstance(node, ProbeNode | StopperNode):
        return node
    if isinstance(node, ListNode):
        return replace(node, children=_side_by_side(node.children, scenario, profile))
    batch = scenario.envs * scenario.rollout
    unit = cadence_of(node, profile.dialect).unit
    per_call = scenario.envs if profile.dialect.step_unit == "vector" else 1
    period = max(1, node.period // {"calls": per_call, "timesteps": 1, "batches": batch}[unit])
    if per_call < scenario.envs and unit != "batches" and not isinstance(node, EveryNNode):
        # The witness cannot tell two evaluations, or two checkpoints, within one vector step apart.
        period = max(period, scenario.envs * scenario.frame_skip + 1)
    if unit == "timesteps" and profile.limits.whole_batch_periods:
        period = max(1, period // batch) * batch
    return replace(node, period=period)
