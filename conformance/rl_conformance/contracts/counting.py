"""Counters, budgets, and how often each thing happens."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rl_conformance.contracts.analysis.budget import budget_is_met, budget_is_not_passed
from rl_conformance.contracts.analysis.counters import (
    all_timesteps_are_right,
    calls_are_right,
    data_hook,
    timesteps_are_right,
    updates_are_right,
)
from rl_conformance.contracts.analysis.learning import (
    due_rollouts,
    has_waited_enough,
    learning_in,
    rollouts_of,
)
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.analysis.resets import RESET_AS_STEP
from rl_conformance.contracts.analysis.stored import are_rewards_misplaced, stored_steps
from rl_conformance.contracts.analysis.units import begins_a_span, counted, rollout_ends, span_ends
from rl_conformance.contracts.base import Check, expect, held, require, same
from rl_conformance.contracts.needs import (
    LEARNING,
    LOOP,
    SECOND_RUN,
    Need,
    dialect,
    each_offered,
    either,
    offered,
)
from rl_conformance.contracts.registry import contract
from rl_conformance.profile import Feature, Hook, Value
from rl_conformance.profile.values import Transition
from rl_conformance.trace.loop import EnvStep, Heard, Update
from rl_conformance.trace.runs import RunRecord, only

_COUNTER = "the code that raises the counter, and where it stands relative to the hook"
_OPEN_AN_EPOCH = (Hook.EPOCH_START, Hook.ROLLOUT_START)
_WITHIN_AN_EPOCH = (
    *(Hook.STEP, Hook.EPISODE_END, Hook.ROLLOUT_END),
    *(Hook.TRAIN_STEP, Hook.TRAIN_END, Hook.ITERATION_END, Hook.EPOCH_END),
)
_LEARNS = "the condition under which the loop trains"
_SEEN_LEARNING = "a first run that the witness sees learn"
_ONLINE_LEARNING = (LOOP, LEARNING, dialect("learns", "after_rollout", "within_rollout"))
_DATA_COUNTER = Need(
    "timesteps in the step, rollout_end or episode_end hook", lambda p: data_hook(p) is not None
)
_ANY_COUNTER = offered(None, "timesteps")
_OTHER_COUNTER = Need(
    "timesteps in a second hook",
    lambda p: any(
        p.offers(h, "timesteps") for h in p.hooks if h not in (data_hook(p), Hook.SETUP, Hook.STATE_LOAD)
    ),
)


@contract("counting.step-per-env-step", needs=[Hook.STEP], look_at="the code that calls the step hook")
def one_step_hook_for_each_step(case: LoopCase) -> Iterator[Check]:
    """Step hooks equal the witness's steps, in the declared unit.

    A step that no hook reports is missing from each statistic that a callback keeps.
    """
    for run in case.runs:
        units = run.settled_ticks
        if case.dialect.step_unit == "transition" or case.profile.offers(Hook.STEP, "envs"):
            units = [(step,) for tick in units for step in tick]
        for probe in case.listeners:
            hooks = Counter(step.index for e in run.heard(probe, Hook.STEP) for step in run.reported_by(e))
            for unit in units:
                count = hooks[unit[0].index]
                yield require(
                    unit[-1],
                    count == 1,
                    f"one step hook for this step; {probe} got {count}",
                    code="step-hooks",
                    seen=count,
                )


@contract(
    "counting.calls",
    needs=[Hook.STEP, offered(None, "calls")],
    look_at="the code that raises a callback's call count",
)
def calls_are_counted(case: LoopCase) -> Iterator[Check]:
    """A callback's own call count equals the calls it got.

    People write `if self.n_calls % 100 == 0`. A restart keeps or zeroes the count, as the dialect says.
    """
    for run in case.runs:
        if run.within("continue", "restart"):
            for probe in case.listeners:
                yield from calls_are_right(case, run, probe)


@contract("counting.timesteps", needs=[_DATA_COUNTER], look_at=_COUNTER)
def timesteps_match_the_environment(case: LoopCase) -> Iterator[Check]:
    """The timestep counter equals the transitions made, over all envs, whatever the algorithm's options.

    Schedules, checkpoint names and plots all hang on this number. It is judged in the first run, in the hook
    that delivers new data. A counter of vector steps or of episodes declares that as its `timestep_unit`.
    """
    hook = data_hook(case.profile)
    assert hook is not None
    for probe in case.listeners:
        for event in case.runs[0].heard(probe, hook):
            yield timesteps_are_right(case, case.runs[0], event)


@contract("counting.fresh-at-every-hook", needs=[_OTHER_COUNTER], look_at=_COUNTER)
def counters_are_fresh_everywhere(case: LoopCase) -> Iterator[Check]:
    """Counters are right in every hook, the first and last included, at every depth.

    A counter that is copied into the callback only at each step is stale in all other hooks. Judged in the
    first run; `counting.continue` and `counting.restart` judge later ones.
    """
    for check in all_timesteps_are_right(case, case.runs[0]):
        if isinstance(check.event, Heard) and check.event.hook is not data_hook(case.profile):
            yield check


@contract("counting.budget", needs=[LOOP], look_at="the loop's condition")
def budget_is_kept(case: LoopCase) -> Iterator[Check]:
    """The budget is met, and missed or passed by no more than the dialect allows.

    Judged in a first run that nobody stops.
    """
    if (run := case.runs[0]).clean:
        yield budget_is_met(case, run)
        yield budget_is_not_passed(case, run)


def _held_once(
    event: Heard, steps: Sequence[EnvStep], entries: Sequence[Transition], where: str
) -> Iterator[Check]:
    counts = Counter(entry.observation.moment for entry in entries)
    for step in steps:
        count = counts[step.before.moment]
        yield require(
            event,
            count == 1,
            f"the transition from {step.before} once in the {where}, not {count} times",
            code=where,
            seen=count,
        )


def _no_resets(event: Heard, entries: Sequence[Transition], where: str) -> Iterator[Check]:
    """A reset keeps the number of the env's last step, and raises that of its episode."""
    for entry in entries:
        before, after = entry.observation, entry.next_observation
        if after and (after.env, after.step) == (before.env, before.step) and after.episode > before.episode:
            wanted = f"only transitions in the {where}, not the reset from {before} to {after}"
            yield require(event, False, wanted, code="reset-as-step")._replace(hint=RESET_AS_STEP)


@contract(
    "counting.frames",
    needs=[offered(Hook.ROLLOUT_END, "batch", "memory")],
    look_at="the code that stores transitions",
    codes=each_offered(Hook.ROLLOUT_END, "batch", "memory"),
)
def batches_hold_each_transition_once(case: LoopCase) -> Iterator[Check]:
    """Batches hold each transition exactly once.

    So does a replay memory. A reset is no transition. A run that resumes after a stop is left to
    `abort.resume-is-current`.
    """
    for run, event in case.hearings(Hook.ROLLOUT_END):
        if run.resumed and run.plan.mode != "load":
            continue
        # A checkpoint may hold the beginning of a loaded run's first batch.
        whole = not run.resumed or event is not run.heard(event.probe, Hook.ROLLOUT_END)[0]
        if case.offers(event, "batch") and whole:
            steps = [step for tick in run.rollout_of(event) for step in tick]
            yield from _held_once(event, steps, event.view.batch or (), "batch")
            yield expect(
                event,
                "transitions in the batch",
                seen=len(event.view.batch or ()),
                wanted=len(steps),
                code="batch-size",
            )
        if case.offers(event, "memory"):
            yield from _held_once(event, run.steps_before(event), event.view.memory or (), "memory")
        for value, stored in (("batch", event.view.batch), ("memory", event.view.memory)):
            if case.offers(event, value):
                yield from _no_resets(event, stored or (), value)


@contract(
    "counting.stored",
    needs=[offered(Hook.ROLLOUT_END, "batch", "memory")],
    look_at="the code that stores a transition's next observation",
    shown_by="next observations in the batch or the memory",
)
def what_is_stored_has_happened(case: LoopCase) -> Iterator[Check]:
    """A stored transition leads to where the env went, also at a truncation.

    An auto-reset replaces that observation with the next episode's first, and a learner that bootstraps from
    it learns a wrong value. After a termination any observation will do, since none is used. A later one of
    the same episode is allowed too, for returns over several steps.
    """
    made = {step.before.moment: step for step in only(EnvStep, case.events)}
    for run, event in case.hearings(Hook.ROLLOUT_END):
        if event.probe != case.listeners[0] or any(earlier.stop for earlier in run.history[:-1]):
            continue  # what follows a stop is left to abort.resume-is-current
        for entry in (*(event.view.batch or ()), *(event.view.memory or ())):
            after, step = entry.next_observation, made.get(entry.observation.moment)
            if after is None or step is None or step.terminated:
                continue
            follows = (after.env, after.episode) == (
                step.after.env,
                step.after.episode,
            ) and after.step >= step.after.step
            wanted = f"the transition from {step.before} stored with {step.after}, not with {after}"
            yield require(event, follows, wanted, code="next-observation", truncated=step.truncated)


@contract(
    "counting.stored-outcomes",
    needs=[offered(Hook.ROLLOUT_END, "batch", "memory")],
    level="SHOULD",
    look_at="the code that stores a transition's action, reward and ending",
    shown_by="actions, rewards or endings in the batch or the memory",
)
def stored_outcomes_are_their_steps_own(case: LoopCase) -> Iterator[Check]:
    """A stored transition has its own action and reward, and is terminal only if the env terminated.

    A learner that takes a truncation for a termination learns that the time limit is a cliff. A reward may be
    clipped or shaped, so it is wrong only if it is that of a neighbouring step or env. An action is not
    judged where the step hook does not show the env's. It is advice, since some algorithms relabel.
    """
    shows_actions = case.profile.offers(Hook.STEP, "actions") or Hook.STEP not in case.profile.hooks
    stored = list(stored_steps(case))
    for event, entry, step in stored:
        if entry.terminated is not None:
            kind = "truncated step" if step.truncated else "step"
            what = f"terminated, as stored for the {kind} from {step.before}"
            yield expect(event, what, seen=entry.terminated, wanted=step.terminated, code="terminated")
        if (action := entry.action) is not None and shows_actions:
            sent = action if action.is_integer() else max(-1.0, min(1.0, action))  # it may have been clipped
            seen = action if same(action, step.action) else sent
            yield expect(
                event, f"the action stored for {step.before}", seen=seen, wanted=step.action, code="action"
            )
    if are_rewards_misplaced(case, stored):
        for event, entry, step in stored:
            what = f"the reward stored for {step.before}"
            yield expect(event, what, seen=entry.reward, wanted=step.reward, code="reward")
    else:
        yield from (held(event, "reward") for event, entry, step in stored if same(entry.reward, step.reward))


@contract(
    "counting.memory-kept",
    needs=[Feature.CONTINUE, offered(Hook.ROLLOUT_END, "memory")],
    level="SHOULD",
    look_at="the code that prepares a second run",
)
def a_continued_run_keeps_its_memory(case: LoopCase) -> Iterator[Check]:
    """A continued run's replay memory is no smaller than the run before left it.

    Training in instalments otherwise learns from the last instalment alone, and nothing in its log says so.
    """
    for run in case.runs[1:]:
        assert run.previous is not None
        for probe in case.listeners[:1]:
            before, after = (each.heard(probe, Hook.ROLLOUT_END) for each in (run.previous, run))
            if run.plan.mode == "continue" and before and after:
                had, has = (len(event.view.memory or ()) for event in (before[-1], after[0]))
                wanted = f"at least the {had} transitions that the memory had; it has {has}"
                yield require(after[0], has >= had, wanted, code="kept", seen=has)


def _sums_are_right(case: LoopCase, run: RunRecord, end: Heard, last: EnvStep) -> Iterator[Check]:
    """An episode's length and return. The details name the two places where such sums go wrong."""
    steps = [s for s in only(EnvStep, case.events[: last.index + 1]) if s.instance == last.instance]
    first, earlier = steps[-last.position :][0], steps[: -last.position]
    edges = rollout_ends(case, run) or ()
    details = {
        "spans_rollouts": any(run.position(first) <= edge < run.position(last) for edge in edges),
        "after_cut_episode": bool(earlier) and not earlier[-1].done,
    }
    sums: dict[Value, float] = {"episode_length": last.position, "episode_return": last.total}
    for value, wanted in sums.items():
        if case.offers(end, value):
            yield expect(end, value, seen=getattr(end.view, value), wanted=wanted, code=value, **details)


@contract(
    "counting.episodes",
    needs=[Hook.EPISODE_END],
    look_at="the code that handles the end of an episode",
    codes={"episode-end": [], **each_offered(Hook.EPISODE_END, "episode_length", "episode_return")},
)
def each_episode_ends_once(case: LoopCase) -> Iterator[Check]:
    """Each episode ends exactly once, truncated or terminated, also on a rollout's edge.

    Its length and return, where the hook gives them, are the witness's.
    """
    for run in case.runs:
        for probe in case.listeners:
            ends: Counter[int] = Counter()
            for event in run.heard(probe, Hook.EPISODE_END):
                step = run.last_step(event.view.env or 0, event)
                if step and step.done:
                    ends[step.index] += 1
                    yield require(
                        event, ends[step.index] == 1, "one episode_end for an episode", code="one-end"
                    )
                    yield from _sums_are_right(case, run, event, step)
            for step in (step for tick in run.settled_ticks for step in tick if step.done):
                yield require(
                    step,
                    ends[step.index],
                    f"an episode_end for {probe} after this step",
                    code="episode-end",
                    truncated=step.truncated,
                )


@contract(
    "counting.updates",
    needs=[Feature.UPDATES, either(Hook.TRAIN_STEP, offered(None, "updates"))],
    look_at="the code that counts updates and calls train_step",
    codes={"train-steps": [Hook.TRAIN_STEP], **each_offered(None, "updates")},
)
def updates_count_work_done(case: LoopCase) -> Iterator[Check]:
    """train_step calls and update counters count work done, not work planned.

    During warm-up, for one, updates are planned and not made. In train_step itself, the counter may or may
    not include the update at hand, but no other.
    """
    for run in case.runs:
        updates = only(Update, run.events)
        for probe in case.listeners:
            if run.clean and Hook.TRAIN_STEP in case.profile.hooks:
                calls = run.heard(probe, Hook.TRAIN_STEP)
                extra = [*calls[len(updates) :], *updates[len(calls) :], run.end]
                yield expect(
                    extra[0],
                    f"{probe}'s train_step calls",
                    seen=len(calls),
                    wanted=len(updates),
                    code="train-steps",
                )
        if run.within("continue", "load"):
            yield from updates_are_right(case, run)


@contract(
    "counting.later-runs-learn",
    needs=[*_ONLINE_LEARNING, either(SECOND_RUN, Feature.LOAD)],
    look_at=_LEARNS,
    shown_by=_SEEN_LEARNING,
)
def later_runs_learn(case: LoopCase) -> Iterator[Check]:
    """A continued, restarted or loaded run learns, as the first one did.

    A run that only collects looks fine in each log, and wastes its whole budget. It is judged where the first
    run learned, and the later one has two rollouts beyond a warm-up as long as the first run's. It must also
    have ended an episode in each env, and have more rollouts than the first run ever went without learning.
    """
    first = rollouts_of(case, case.runs[0])
    for run in case.runs[1:]:
        own = rollouts_of(case, run)
        if len(due := due_rollouts(run, own, first)) >= 2 and has_waited_enough(case, run, own, first):
            yield require(
                due[-1].last, learning_in(run), "an update by now", code="learns", mode=run.plan.mode
            )


@contract(
    "counting.rollouts-learn",
    needs=_ONLINE_LEARNING,
    level="SHOULD",
    look_at=_LEARNS,
    shown_by=_SEEN_LEARNING,
)
def each_rollout_is_learned_from(case: LoopCase) -> Iterator[Check]:
    """Once the warm-up is over, each whole rollout gets an update.

    A skipped update changes the ratio of steps to updates that the user asked for. It is only advice, since
    an algorithm may wait for something, such as the end of an episode.
    """
    first = rollouts_of(case, case.runs[0])
    for run in filter(learning_in, case.runs):
        own = first if run is case.runs[0] else rollouts_of(case, run)
        for rollout in due_rollouts(run, own, first):
            yield require(
                rollout.last, rollout.learned, "an update for this rollout", code="learns", mode=run.plan.mode
            )


@contract("counting.epochs", needs=[offered(None, "epoch")], look_at="the code that counts epochs")
def epochs_are_counted(case: LoopCase) -> Iterator[Check]:
    """The epoch's number is that of the epochs before it, and goes on after a load.

    Schedules and checkpoint names hang on it. Between two epochs, a hook that belongs to neither may show the
    number of either.
    """
    for run, event in case.hearings():
        done = counted(case, run, "epochs", event)
        if done is None or not case.offers(event, "epoch") or not begins_a_span(case, run, "epochs"):
            continue
        allowed = [done]
        if run.position(event) in (span_ends(case, run, "epochs") or ()) and event.hook not in _OPEN_AN_EPOCH:
            offline_step = event.hook is Hook.TRAIN_STEP and case.dialect.learns == "offline"
            allowed = [done - 1] if event.hook in _WITHIN_AN_EPOCH and not offline_step else [done - 1, done]
        seen = event.view.epoch
        yield expect(event, "epoch", seen=seen, wanted=seen if seen in allowed else allowed[0], code="epoch")


@contract(
    "counting.dataset",
    needs=[dialect("learns", "offline")],
    look_at="the code that draws a batch from the dataset",
    codes={"batch": [offered(Hook.TRAIN_STEP, "batch")]},
)
def offline_training_keeps_to_its_dataset(case: LoopCase) -> Iterator[Check]:
    """Offline training steps no training env, and its batches hold only the dataset's transitions.

    The dataset is what the witness's env did before training began. Its rows carry the usual stamps.
    """
    rows = {step.before.moment: step for step in only(EnvStep, case.events) if step.role == "training"}
    for run in case.runs:
        yield require([*run.steps, run.end][0], not run.steps, "no step of a training env", code="no-steps")
    for _, event in case.hearings(Hook.TRAIN_STEP):
        if not case.offers(event, "batch"):
            continue
        for entry in event.view.batch or ():
            row, after = rows.get(entry.observation.moment), entry.next_observation
            # After an episode's last step, a dataset may hold anything: that value is never used.
            real = row and (after is None or row.terminated or after.moment == row.after.moment)
            yield require(event, real, f"a transition of the dataset from {entry.observation}", code="batch")


def _resumes_well(case: LoopCase, run: RunRecord) -> bool:
    """Whether the loads before this run kept the counter. If not, state.counters-resume says so."""
    loaded = (earlier for earlier in run.history if earlier.plan.mode == "load")
    return not any(check.problem for earlier in loaded for check in all_timesteps_are_right(case, earlier))


def _later_runs(case: LoopCase, mode: str) -> Iterator[Check]:
    for run in case.runs:
        if run.plan.mode == mode and _resumes_well(case, run):
            yield from all_timesteps_are_right(case, run)
            # Offline that is the main counter, unless there is another: then it may well outlast a restart.
            if case.dialect.learns == "offline" and (
                mode == "continue" or not _ANY_COUNTER.met(case.profile)
            ):
                yield from updates_are_right(case, run)
            if run.clean:
                yield budget_is_not_passed(case, run)
                if not run.resumed:  # after a stop, falling short is abort.not-sticky
                    yield budget_is_met(case, run)


@contract("counting.continue", needs=[LOOP, Feature.CONTINUE], look_at="the code that prepares a second run")
def a_continued_run_counts_on(case: LoopCase) -> Iterator[Check]:
    """A continued run counts on from the last, and takes its own budget.

    People train in instalments, and expect one curve.
    """
    yield from _later_runs(case, "continue")


@contract("counting.restart", needs=[LOOP, Feature.RESTART], look_at="the code that prepares a second run")
def a_restarted_run_counts_from_zero(case: LoopCase) -> Iterator[Check]:
    """A restarted run counts timesteps from 0.

    It does so from its first hook on, and takes its own budget.
    """
    yield from _later_runs(case, "restart")
