"""How far a run may go after a request to stop."""

from collections.abc import Iterator

from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.base import Check, held, require
from rl_conformance.profile import Hook
from rl_conformance.trace.loop import EnvStep
from rl_conformance.trace.runs import RunRecord


def overrun(case: LoopCase, run: RunRecord) -> list[EnvStep]:
    """The steps of a stopped run that the declared latency does not allow."""
    stop, latency = run.stop, case.dialect.stop_latency
    assert stop is not None
    if latency == "at_once":
        return run.steps[len(run.steps_before(stop)) :]
    begun = len(run.ticks_before(stop))
    if latency == "bounded":
        last = begun + case.dialect.stop_steps
    elif case.dialect.rollouts == "fixed":
        last = begun + -begun % case.scenario.rollout
    elif stop.hook in (Hook.ROLLOUT_END, Hook.TRAIN_END):
        last = begun
    elif ends := run.heard_after(stop, next(iter(case.listeners), ""), Hook.ROLLOUT_END):
        last = len(run.ticks_before(ends[0]))
    else:  # with no hook to say otherwise, a rollout of variable length ends with an episode
        endings = (n for n, tick in enumerate(run.ticks, 1) if n >= begun and any(step.done for step in tick))
        last = next(endings, len(run.ticks))
    return [step for tick in run.ticks[last:] for step in tick]


def stop_is_obeyed(case: LoopCase, run: RunRecord) -> Iterator[Check]:
    """The run ends in time. One that used its budget within the latency shows nothing either way."""
    if late := overrun(case, run):
        latency = case.dialect.stop_latency.replace("_", " ")
        yield require(
            late[0],
            False,
            f"no further step (latency: {latency}); {len(late)} followed",
            code="no-further-step",
            seen=len(late),
        )
    elif case.made(run) < run.plan.budget and run.end.outcome == "returned":
        yield held(run.end, "no-further-step")
