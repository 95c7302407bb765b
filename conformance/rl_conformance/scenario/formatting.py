"""A loop scenario in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rl_conformance.scenario.base import plural
from rl_conformance.scenario.nodes import (
    CheckpointNode,
    EvaluationNode,
    EveryNNode,
    ListNode,
    Node,
    ProbeNode,
    StopperNode,
)

if TYPE_CHECKING:
    from rl_conformance.scenario.loop import LoopScenario

_STOP_VALUES = {
    "false": "",
    "none": " with None",
    "numpy": " with NumPy's false",
    "torch": " with torch's false",
}
_WHEN = {"always": "", "odd": " in odd calls", "first_group": " for the first group"}


def describe_loop(scenario: LoopScenario, unit: str = "timesteps") -> str:
    """Such as "1 env, rollout 2, budget 4; callback A asks to stop in call 1"."""
    plain = type(scenario)()
    setting = [plural(scenario.envs, "env"), f"rollout {scenario.rollout}"]
    if scenario.shortfall:
        setting[-1] += f" (asked for as {plural(scenario.rollout_size, 'timestep')})"
    for name in ("epoch", "updates", "groups", "warmup", "frame_skip", "log_period", "seed"):
        if getattr(scenario, name) != getattr(plain, name):
            setting.append(f"{name.replace('_', ' ')} {getattr(scenario, name)}")
    if scenario.named_options:
        setting.append(f"with {' and '.join(scenario.named_options)}")
    elif scenario.options:
        setting.append("less usual options")
    if scenario.episodes != plain.episodes:
        lengths = (f"{e.length} (truncated)" if e.truncated else str(e.length) for e in scenario.episodes)
        setting.append(f"episodes of {'/'.join(lengths)}")
    for run in scenario.runs:
        budget = run.budget if unit == "timesteps" else plural(run.budget, unit[:-1].replace("_", " "))
        without = "" if run.without is None else f" without callback number {run.without + 1}"
        without += f" on {plural(run.envs, 'env')}" if run.envs else ""
        setting.append(f"{'budget' if run.mode == 'fresh' else f'then {run.mode} for'} {budget}{without}")
    parts = [", ".join(setting)]
    if not scenario.callbacks:
        parts.append("no callbacks")
    elif len(scenario.callbacks) > 1 or not isinstance(scenario.callbacks[0], ProbeNode):
        parts.append(f"callbacks {', '.join(map(_tree, scenario.callbacks))}")
    parts += [f"callback {probe.name} {deed}" for probe in scenario.probes for deed in _script(probe)]
    return "; ".join(parts)


def _tree(node: Node) -> str:
    match node:
        case ProbeNode():
            return node.name
        case ListNode():
            return f"[{', '.join(map(_tree, node.children))}]"
        case EveryNNode():
            return f"{node.name}=every({node.period}, {_tree(node.child)})"
        case CheckpointNode():
            at_end = " and at the end" if node.at_end else ""
            keep = f", keep {node.keep}" if node.keep > 1 else ""
            return f"checkpoint(every {node.period}{at_end}{keep})"
        case StopperNode():
            limit = node.threshold if node.rule == "threshold" else node.count
            return f"stopper({node.rule} {limit:g})"
        case EvaluationNode():
            return f"{node.name}=evaluation({', '.join(_evaluation(node))})"


def _evaluation(node: EvaluationNode) -> Iterator[str]:
    yield f"every {node.period}"
    yield plural(node.amount, node.unit.removesuffix("s"))
    plain = EvaluationNode()
    for name in ("lengths", "levels"):
        if getattr(node, name) != getattr(plain, name):
            yield f"{name} {'/'.join(map(str, getattr(node, name)))}"
    for name in ("frame_skip", "suffix", "fail_at"):
        if getattr(node, name) != getattr(plain, name):
            yield f"{name} {getattr(node, name)}"
    if node.custom_score:
        yield "ranked by minus the return"
    yield from (f"log {key.key}{f' as {key.out_key}' if key.out_key else ''}" for key in node.log_keys)
    yield from (f"{slot}={_tree(child)}" for slot in ("on_best", "after") if (child := getattr(node, slot)))


def _script(probe: ProbeNode) -> Iterator[str]:
    of_run = f" of run {probe.from_run + 1}" if probe.from_run else ""
    if probe.stop_at:
        yield f"asks to stop in call {probe.stop_at}{of_run}{_STOP_VALUES[probe.stop_value]}"
    if probe.go_on_value == "none":
        yield "returns None to go on"
    if probe.failure:
        yield f"raises in {probe.failure.hook} {probe.failure.at}{of_run}"
    if probe.terms:
        keys = ", ".join(f"{term.key} (with a gradient)" if term.slope else term.key for term in probe.terms)
        reusing = ", reusing one object" if probe.reuses_terms else ""
        yield f"returns {keys}{_WHEN[probe.terms_when]}{reusing}"
