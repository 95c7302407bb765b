"""When something periodic should fire, by the declared cadence, and whether it did."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rl_conformance.contracts.analysis.loop import LoopCase, rollout_ends
from rl_conformance.contracts.base import Check, require
from rl_conformance.profile import Cadence
from rl_conformance.scenario.loop import cadence_of
from rl_conformance.scenario.nodes import CheckpointNode, EvaluationNode, EveryNNode
from rl_conformance.trace.base import Event
from rl_conformance.trace.runs import RunRecord

Periodic = EveryNNode | EvaluationNode | CheckpointNode


class _Clock(NamedTuple):
    """The count in the cadence's unit, and what it was at the last firing."""

    now: int = 0
    fired: int = 0


def _advance(clock: _Clock, by: int, period: int, cadence: Cadence) -> tuple[_Clock, bool]:
    before, now = clock.now, clock.now + by
    shift = by if cadence.first == "from_zero" else 0
    due = {
        "modulo": (now - shift) % period == 0,
        "crossing": (now - shift) // period > (before - shift) // period,
        "since_last": now - clock.fired >= period,
        "beyond_last": now - clock.fired > period,
    }[cadence.rule] or (before == 0 and cadence.first != "after_period")
    return _Clock(now, now if due else clock.fired), due


def _simulate(case: LoopCase, run: RunRecord, node: Periodic, until: Event) -> tuple[_Clock, Counter[int]]:
    """The clock at a moment of the run, and the firings due so far, by the vector steps before them."""
    cadence, ends = cadence_of(node, case.dialect), rollout_ends(case, run) or ()
    clock, due = _Clock(), Counter[int]()
    keeps_counting = cadence.unit == "calls" and case.dialect.restart_calls == "kept"
    if run.origin and (run.plan.mode != "restart" or keeps_counting):
        clock = _simulate(case, run.origin[0], node, run.origin[1])[0]
    pending = 0
    for position, tick in enumerate(run.ticks_before(until), 1):
        ends_rollout = position in ends or (run.clean and position == len(run.ticks))
        units = [1] * len(tick) if case.dialect.step_unit == "transition" else [len(tick)]
        for number, size in enumerate(units, 1):
            ends_batch = ends_rollout and number == len(units)
            pending += {"calls": 1, "timesteps": size * case.frames_per_step, "batches": ends_batch}[
                cadence.unit
            ]
            if pending and (cadence.checked == "step" or ends_batch):
                clock, fires = _advance(clock, pending, node.period, cadence)
                due[position] += fires
                pending = 0
    if cadence.at_end and run.clean and run.ticks:
        due[len(run.ticks)] = max(1, due[len(run.ticks)])
    return clock._replace(now=clock.now + pending), due


def fires_as_declared(
    case: LoopCase, run: RunRecord, node: Periodic, firings: Sequence[Event], what: str
) -> Iterator[Check]:
    """After each vector step that is settled, there were as many firings as were due."""
    cadence = cadence_of(node, case.dialect)
    if cadence.checked == "iteration" or cadence.unit == "batches":
        if any(earlier.resumed for earlier in run.history if earlier.plan.mode != "load"):
            return  # whether the iteration that a stop cut short counts is anyone's choice
        if any(earlier.ticks and rollout_ends(case, earlier) is None for earlier in run.history):
            return
    due = _simulate(case, run, node, run.end)[1]
    seen: dict[int, list[Event]] = {}
    for firing in firings:
        seen.setdefault(len(run.ticks_before(firing)), []).append(firing)
    rule = f"every {node.period} {cadence.unit}, {cadence.rule.replace('_', ' ')}"
    for position in range(len(run.settled_ticks) + 1):
        fired, wanted = seen.get(position, []), due[position]
        if len(fired) > wanted:
            yield require(fired[wanted], False, f"no {what} here ({rule})", code="extra-firing")
        elif wanted:
            yield require(
                run.ticks[position - 1][-1],
                len(fired) == wanted,
                f"{what} after this step ({rule})",
                code="missed-firing",
            )
