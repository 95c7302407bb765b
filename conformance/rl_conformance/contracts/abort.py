"""Ending a run early: by a request to stop, or by an exception."""

from collections.abc import Iterator, Sequence

from rl_conformance.contracts.analysis.budget import budget_is_met, ended_early
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.analysis.stoppers import due_at, is_a_tie, last_move
from rl_conformance.contracts.analysis.stopping import overrun, precedes_its_update, stop_is_obeyed
from rl_conformance.contracts.base import Check, expect, raised, require, unseen
from rl_conformance.contracts.needs import (
    LEARNING,
    LOOP,
    SECOND_RUN,
    STOP,
    Need,
    at_least_two,
    dialect,
    each_offered,
    either,
    offered,
)
from rl_conformance.contracts.registry import contract
from rl_conformance.profile import Feature, Hook
from rl_conformance.profile.values import Stamp
from rl_conformance.scenario.nodes import ProbeNode
from rl_conformance.trace.base import Event
from rl_conformance.trace.loop import EnvStep, Heard, Update, WeightsChanged
from rl_conformance.trace.runs import RunRecord, only

_READS_RESULT = "the code that calls the stop hook and reads its result"
_COMBINES = "the code that combines the callbacks' answers"
_AROUND_THE_LOOP = (Hook.SETUP, Hook.STATE_LOAD, Hook.TRAINING_START, Hook.TRAINING_END)
_STOPS_BEFORE_UPDATES = Need(
    "stop_latency at_once or end_of_rollout",
    lambda p: (
        p.dialect.stop_latency == "at_once"
        or (p.dialect.stop_latency, p.dialect.learns) == ("end_of_rollout", "after_rollout")
    ),
)
_STOP_WITHIN_ROLLOUT = Need(
    "a stop within a rollout", lambda profile: profile.dialect.stop_hook in ("step", "episode_end")
)


def _stops(case: LoopCase) -> Iterator[tuple[RunRecord, Heard]]:
    """The runs that a listener asked to stop, and in which nothing was raised."""
    for run in case.runs:
        if run.stop and run.stop.probe in case.listeners and not run.failure:
            yield run, run.stop


def _plain_stops(case: LoopCase) -> Iterator[tuple[RunRecord, Heard]]:
    return ((run, stop) for run, stop in _stops(case) if case.node(stop.probe).stop_value == "false")


@contract("abort.stops", needs=[STOP], look_at=_READS_RESULT)
def a_stop_request_stops(case: LoopCase) -> Iterator[Check]:
    """After a stop request the env is stepped no further than the declared latency.

    Early stopping, time limits and pruning all rest on this. Applies where the last top-level callback asks,
    with budget left. A lone callback's request must also end the run normally: a loop that goes on to train
    on half a rollout may crash before it can take another step.
    """
    for run, stop in _plain_stops(case):
        alone = case.is_alone(stop.probe)
        if alone and run.end.outcome == "raised" and not overrun(case, run):
            yield require(
                run.end,
                False,
                f"the run to return after the stop; got {run.end.error}",
                code="returns",
                **raised(run.end.error),
            )
        elif not case.places[stop.probe].lists and stop.probe == case.listeners[-1]:
            yield from stop_is_obeyed(case, run)


@contract(
    "abort.no-update-after",
    needs=[STOP, LEARNING, _STOPS_BEFORE_UPDATES],
    look_at="the code between collecting and training",
)
def no_update_follows_a_stop(case: LoopCase) -> Iterator[Check]:
    """The weights do not change after a stop request.

    A callback that stops on a good score means to keep the weights that earned it. Applies where a lone
    callback returns plain false, and wherever else the run was seen to end early. It is not judged unless the
    witness sees the weights change in some run.
    """
    for run, stop in _stops(case):
        alone = case.is_alone(stop.probe) and case.node(stop.probe).stop_value == "false"
        if not alone and (overrun(case, run) or not ended_early(case, run)):
            continue
        changes: Sequence[Event] = [e for e in run.after(stop) if isinstance(e, WeightsChanged | Update)]
        if precedes_its_update(run, stop):
            changes = only(Update, changes)[1:]
        if changes or _sees_learning(case) or (alone and _sees_learning(_without_the_stop(case))):
            yield require(
                [*changes, run.end][0],
                not changes,
                "no update after the stop",
                code="no-update",
                before_training=not run.position(stop),
            )
        else:
            yield unseen(run.end, "the witness never saw the weights change; check `rig.watch_weights`")


def _sees_learning(case: LoopCase) -> bool:
    return any(isinstance(event, WeightsChanged | Update) for event in case.events)


def _without_the_stop(case: LoopCase) -> LoopCase:
    nodes = (ProbeNode(name="A") if isinstance(node, ProbeNode) else node for node in case.scenario.callbacks)
    return case.twin(callbacks=tuple(nodes))


@contract("abort.only-when-asked", needs=[STOP], look_at=_READS_RESULT)
def no_stop_without_a_request(case: LoopCase) -> Iterator[Check]:
    """A run that nobody stops uses its budget.

    Applies to a first run with callbacks. Where the dialect says that None goes on, some return None.
    """
    if case.listeners and case.runs[0].clean:
        yield budget_is_met(case, case.runs[0])


@contract("abort.any-vote-wins", needs=[STOP, at_least_two("callbacks")], look_at=_COMBINES)
def any_vote_wins(case: LoopCase) -> Iterator[Check]:
    """One stop wins, from any position; a later "go on" does not undo it.

    Applies where a top-level callback asks, and others follow it.
    """
    for run, stop in _plain_stops(case):
        if not case.places[stop.probe].lists and stop.probe != case.listeners[-1]:
            yield from stop_is_obeyed(case, run)


@contract("abort.from-any-depth", needs=[STOP, Feature.LISTS], look_at="what the framework's list returns")
def a_stop_counts_from_any_depth(case: LoopCase) -> Iterator[Check]:
    """A stop from inside lists of any depth counts.

    Frameworks wrap callbacks in lists of their own, to add a progress bar for one.
    """
    for run, stop in _plain_stops(case):
        if case.places[stop.probe].lists:
            yield from stop_is_obeyed(case, run)


@contract(
    "abort.false-values",
    needs=[
        STOP,
        dialect("stop_channel", "return"),
        either(Feature.ARRAY_BOOLEANS, dialect("none_means", "stop")),
    ],
    look_at="a test such as `is False` on the hook's result",
)
def all_false_values_stop(case: LoopCase) -> Iterator[Check]:
    """Where returning False stops, NumPy's and torch's false do too.

    `return reward < threshold` gives one of those. None stops as well, where the dialect says so.
    """
    for run, stop in _stops(case):
        if case.node(stop.probe).stop_value != "false":
            yield from stop_is_obeyed(case, run)


@contract("abort.siblings-hear-it", needs=[STOP, at_least_two("callbacks")], look_at=_COMBINES)
def later_siblings_hear_the_stopping_hook(case: LoopCase) -> Iterator[Check]:
    """Later siblings still hear the stopping step, or are skipped, as declared.

    A logger that follows a stopper would otherwise lose the last step.
    """
    for run, stop in _plain_stops(case):
        next_step = next((step.index for step in run.work if step.index > stop.index), run.end.index)
        about = (stop.view.env, stop.view.group)
        heard_before = len(run.heard(stop.probe, stop.hook))
        for probe in case.listeners[case.listeners.index(stop.probe) + 1 :]:
            if len(run.heard(probe, stop.hook)) >= heard_before:
                continue  # it came first, which is ordering.registration-order's finding
            heard = [
                event
                for event in run.heard_after(stop, probe, stop.hook)
                if event.index < next_step and (event.view.env, event.view.group) == about
            ]
            if case.dialect.later_siblings == "hear":
                yield require(stop, heard, f"{probe} to hear this {stop.hook} too", code="siblings-hear")
            else:
                yield require(
                    heard[0] if heard else stop,
                    not heard,
                    f"{probe} to be skipped, as declared",
                    code="siblings-skipped",
                )


def _has_rollout_ends(case: LoopCase) -> bool:
    """A hook that never fires is absent after a stop too. So try a lone stopper's run without the stop."""
    if any(event.hook is Hook.ROLLOUT_END for event in only(Heard, case.events)):
        return True
    lone = len(case.places) == len(case.scenario.callbacks) == len(case.runs) == 1
    return lone and any(_without_the_stop(case).hearings(Hook.ROLLOUT_END))


@contract(
    "abort.rollout-end",
    needs=[STOP, Hook.ROLLOUT_END, _STOP_WITHIN_ROLLOUT],
    look_at="the code that leaves a rollout after a stop",
)
def rollout_end_after_a_stop_is_as_declared(case: LoopCase) -> Iterator[Check]:
    """The rollout that a stop ends gets its rollout_end, or does not, as declared.

    A callback that reports in rollout_end needs to know whether it will hear of the last, partial rollout.
    """
    wanted = int(case.dialect.rollout_end_after_stop == "fires")
    for run, stop in _stops(case):
        if not wanted and not ended_early(case, run):
            continue  # a trainer that ignores the stop ends this rollout too, and that is another finding
        if run.end.outcome == "returned" and run.steps and not overrun(case, run):
            last = max(stop, run.steps[-1], key=lambda event: event.index)
            for probe in case.listeners:
                ends = run.heard_after(last, probe, Hook.ROLLOUT_END)
                # With a bounded latency, the last step may happen to complete its rollout.
                if case.dialect.stop_latency == "bounded" and len(run.ticks) % case.scenario.rollout == 0:
                    continue
                if ends or wanted or _has_rollout_ends(case):
                    yield expect(
                        [run.end, *ends][-1],
                        "rollout_end after the stop",
                        seen=len(ends),
                        wanted=wanted,
                        code="rollout-end",
                    )


@contract("abort.end-still-fires", needs=[STOP, Hook.TRAINING_END], look_at="the code that leaves the loop")
def training_end_follows_a_stop(case: LoopCase) -> Iterator[Check]:
    """training_end fires once after a stop, also at the very first and very last step.

    That is where callbacks save the model and close their files.
    """
    for run in case.runs:
        if run.stop and run.end.outcome == "returned":
            for probe in case.listeners:
                ends = run.heard_after(run.stop, probe, Hook.TRAINING_END)
                yield expect(
                    [run.end, *ends][-1],
                    f"{probe}'s training_end calls",
                    seen=len(ends),
                    wanted=1,
                    code="training-end",
                )


@contract(
    "abort.not-sticky", needs=[STOP, SECOND_RUN], look_at="where the request to stop is kept and cleared"
)
def a_stop_lasts_for_one_run(case: LoopCase) -> Iterator[Check]:
    """A stop lasts for one run.

    The next run of the same trainer and callbacks uses its whole budget.
    """
    for run in case.runs:
        if run.clean and run.previous and run.previous.stop and run.plan.mode != "load":
            yield budget_is_met(case, run)


def _is_first(run: RunRecord, arrived: Stamp) -> bool:
    """Whether this is the first vector step after a stop: one that is stale later has another cause."""
    resumed = (later for later in run.history if later.previous and later.previous.stop)
    return arrived[:2] in {step.after[:2] for later in resumed for tick in later.ticks[:1] for step in tick}


def _when(run: RunRecord, arrived: Stamp) -> str:
    return " (first step after the stop)" if _is_first(run, arrived) else ""


@contract(
    "abort.resume-is-current",
    needs=[STOP, Feature.CONTINUE, offered(Hook.ROLLOUT_END, "batch", "memory")],
    look_at="whether the last observation is kept before the loop is left on a stop",
)
def a_resumed_run_is_current(case: LoopCase) -> Iterator[Check]:
    """A run continued after a stop acts on the env's current observation, and stores only real transitions.

    Otherwise the learner is taught a jump that the env cannot make.
    """
    for run in case.runs:
        if not (run.plan.mode == "continue" and run.previous and run.previous.stop):
            continue
        happened = {step.before.moment: step for earlier in run.history for step in earlier.steps}
        for event in (e for probe in case.listeners[:1] for e in run.heard(probe, Hook.ROLLOUT_END)[:1]):
            entries = [*(event.view.batch or ()), *(event.view.memory or ())]
            stored = {entry.observation.moment for entry in entries}
            for step in run.steps_before(event):
                wanted = f"this step stored with the env's observation {step.before}, not with a stale one"
                yield require(
                    step,
                    step.before.moment in stored,
                    wanted + _when(run, step.after),
                    code="stored-current",
                    after_stop=_is_first(run, step.after),
                )
            for entry in entries:
                if (after := entry.next_observation) is not None:
                    real = happened.get(entry.observation.moment)
                    follows = real and (after.env, after.step) == (real.after.env, real.after.step)
                    wanted = f"no stored transition from the stale observation {entry.observation} to {after}"
                    yield require(
                        event,
                        follows,
                        wanted + _when(run, after),
                        code="stored-real",
                        after_stop=_is_first(run, after),
                    )


@contract(
    "abort.last-step-kept",
    needs=[STOP, Feature.CONTINUE, offered(Hook.ROLLOUT_END, "memory")],
    level="SHOULD",
    look_at="whether the transition is stored before the loop is left on a stop",
    shown_by="a stop that follows a step, and a continued run",
)
def the_step_before_a_stop_is_kept(case: LoopCase) -> Iterator[Check]:
    """The replay memory keeps the transitions that were made just before a stop.

    Training in instalments otherwise loses one for each env and stop, which may be the one with the reward.
    """
    for run in case.runs[1:]:
        assert run.previous is not None
        if run.plan.mode != "continue" or not run.previous.stop or not run.previous.ticks:
            continue
        for event in (e for probe in case.listeners[:1] for e in run.heard(probe, Hook.ROLLOUT_END)[:1]):
            firsts = {entry.observation.moment for entry in event.view.memory or ()}
            # If the next step is stored with a stale observation, it only looks like this one.
            stale = any(step.before.moment not in firsts for step in run.ticks[0]) if run.ticks else False
            for step in run.previous.ticks[-1]:
                kept = step.before.moment in firsts and not stale
                yield require(
                    step, kept, "this transition in the replay memory", code="kept", resumes_stale=stale
                )


def _failures(case: LoopCase) -> Iterator[tuple[RunRecord, Heard]]:
    return ((run, run.failure) for run in case.runs if isinstance(run.failure, Heard))


def _trained_after(case: LoopCase, run: RunRecord, failure: Heard) -> Sequence[Event]:
    if case.dialect.hook_delivery == "queued":
        return [event for move in run.moves[run.position(failure) + case.dialect.lag :] for event in move]
    return [event for event in run.after(failure) if isinstance(event, EnvStep | Update | WeightsChanged)]


def _raises_again(run: RunRecord, failure: Event) -> bool:
    return any(event.raised for event in only(Heard, run.after(failure)))


@contract(
    "abort.stoppers",
    needs=[STOP, either(Feature.EPISODE_STOPPER, Feature.THRESHOLD_STOPPER, Feature.PLATEAU_STOPPER)],
    look_at="the stopper's own count or comparison",
    codes={"no-further-step": []},
)
def a_stopper_stops_when_it_is_due(case: LoopCase) -> Iterator[Check]:
    """The framework's own stoppers end a run when their rule is met, and no sooner.

    One counts episodes, one waits for an evaluation's mean return to reach a threshold, and one for
    evaluations to stop improving. Applies to each that the profile declares. Where a custom score can be
    given, the last two must judge that.
    """
    if (stopper := case.scenario.stopper) is None:
        return
    run = case.runs[0]
    due = due_at(case, run, stopper)
    if due is None and run.end.outcome != "returned":
        yield require(
            run.end,
            False,
            f"a normal return; got {run.end.error or 'no end'}",
            code="returns",
            **raised(run.end.error),
        )
    elif due is None:
        yield require(
            run.end,
            budget_is_met(case, run).problem is None,
            "no stop before the rule is met",
            code="not-early",
        )
    elif run.end.outcome != "raised":  # a crash on any stop is abort.stops
        late = [event for move in run.moves[last_move(case, run, run.position(due)) :] for event in move]
        wanted = f"no further step, as the rule was met at event {due.index + 1}; {len(late)} followed"
        details = {"seen": len(late), "rule": stopper.rule, "tie": is_a_tie(case, run, stopper, due)}
        yield require(late[0] if late else run.end, not late, wanted, code="no-further-step", **details)


@contract(
    "abort.exception-propagates",
    needs=[LOOP],
    look_at="an `except` around the hook",
    codes={"same-exception": []},
)
def exceptions_propagate(case: LoopCase) -> Iterator[Check]:
    """A callback's exception reaches the caller unchanged, and nothing more is trained.

    A swallowed exception turns a broken callback into a silent one; a wrapped one escapes the caller's
    `except`. If another callback raises while cleaning up, either exception will do. An exception in a state
    hook may arrive as the framework's own error for a checkpoint that cannot be saved or loaded. Where hooks
    are queued, training may go on for as many steps as the lag allows.
    """
    for run, failure in _failures(case):
        trained = _trained_after(case, run, failure)
        yield require(
            trained[0] if trained else failure,
            not trained,
            "no training after the exception",
            code="no-training",
        )
        got = run.end.error or "a normal return"
        may_differ = failure.hook in (Hook.STATE_SAVE, Hook.STATE_LOAD) or _raises_again(run, failure)
        arrived = run.end.outcome == "propagated" or (run.end.outcome == "raised" and may_differ)
        yield require(
            run.end,
            arrived,
            f"the callback's own exception; got {got}",
            code="same-exception",
            hook=failure.hook,
            **raised(run.end.error),
        )


@contract(
    "abort.cleanup-after-exception",
    needs=[Hook.TRAINING_END],
    level="SHOULD",
    look_at="a missing `finally` around the loop",
)
def training_end_follows_an_exception(case: LoopCase) -> Iterator[Check]:
    """The end hook still fires after an exception.

    Without it, a crash leaves files unflushed and progress bars open. Applies to exceptions between
    training_start and training_end, where no callback raises again. A framework with a hook for exceptions
    may call that one instead.
    """
    for run, failure in _failures(case):
        if not _raises_again(run, failure):
            yield from _all_clean_up(case, run, failure)


@contract(
    "abort.exception-hook",
    needs=[Hook.EXCEPTION],
    look_at="the `except` around the loop",
    codes={"exception": []},
)
def the_exception_hook_fires_once(case: LoopCase) -> Iterator[Check]:
    """The exception hook fires once after an exception, and never without one.

    Callbacks save what they can and release their resources there. It is due for exceptions between
    training_start and training_end, where no callback raises again.
    """
    for run in case.runs:
        failure = run.failure
        outside = isinstance(failure, Heard) and failure.hook in _AROUND_THE_LOOP
        for probe in case.listeners:
            calls = run.heard_after(run.events[0], probe, Hook.EXCEPTION)
            what, marked = f"{probe}'s exception calls", [run.end, *calls][-1]
            if run.clean or (
                not failure and run.end.outcome == "returned" and case.dialect.stop_channel != "exception"
            ):
                yield expect(marked, what, seen=len(calls), wanted=0, code="only-then")
            elif failure and run.end.outcome == "propagated" and not (outside or _raises_again(run, failure)):
                yield expect(marked, what, seen=len(calls), wanted=1, code="exception")


@contract(
    "abort.cleanup-is-guarded",
    needs=[Feature.GUARDED_CLEANUP, at_least_two("callbacks")],
    look_at="the loop that sends out training_end",
    codes={"first-exception": [], **each_offered(Hook.TRAINING_END, "calls")},
)
def one_failed_cleanup_spoils_no_other(case: LoopCase) -> Iterator[Check]:
    """A callback that raises while cleaning up stops no other from doing so, and hides no earlier exception.

    Each also sees there just the step hooks that reached it in its call count. A plain `finally` promises
    none of this, and is a sane design, so it applies only if the profile does.
    """
    for run, failure in _failures(case):
        if run is case.runs[0]:
            for probe in case.listeners:
                for end in run.heard_after(failure, probe, Hook.TRAINING_END):
                    if case.offers(end, "calls"):
                        reached = run.heard_after(run.events[0], probe, Hook.STEP)
                        yield expect(end, "calls", seen=end.view.calls, wanted=len(reached), code="calls")
        if _raises_again(run, failure):
            yield from _all_clean_up(case, run, failure)
            yield require(
                run.end,
                run.end.outcome == "propagated",
                "the first exception, not the later one",
                code="first-exception",
            )


def _all_clean_up(case: LoopCase, run: RunRecord, failure: Heard) -> Iterator[Check]:
    if failure.hook in _AROUND_THE_LOOP:
        return
    for probe in case.listeners:
        ends = [*run.heard(probe, Hook.TRAINING_END), *run.heard_after(failure, probe, Hook.TRAINING_END)]
        ends = ends or run.heard_after(failure, probe, Hook.EXCEPTION)[:1]
        yield expect(run.end, f"{probe}'s training_end calls", seen=len(ends), wanted=1, code="training-end")
