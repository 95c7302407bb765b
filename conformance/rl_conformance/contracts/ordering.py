"""Which hook comes when."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile, pairwise

from rl_conformance.contracts.analysis.loop import LoopCase, same_course
from rl_conformance.contracts.analysis.resets import RESET_AS_STEP
from rl_conformance.contracts.analysis.spans import fires_once_at, follows_the_updates
from rl_conformance.contracts.analysis.step_values import may_be_bootstrapped
from rl_conformance.contracts.analysis.units import begins_a_span, rollout_ends, span_ends
from rl_conformance.contracts.base import ADAPTER_RAISED, Check, expect, held, raised, require
from rl_conformance.contracts.needs import (
    LEARNING,
    LOOP,
    SECOND_RUN,
    at_least_two,
    dialect,
    each_offered,
    either,
    offered,
)
from rl_conformance.contracts.registry import contract
from rl_conformance.profile import Feature, Hook, Value
from rl_conformance.scenario.nodes import ListNode, ProbeNode, walk
from rl_conformance.trace.loop import EnvStep, Heard, Update, WeightsChanged
from rl_conformance.trace.runs import RunRecord, only

_DISPATCH = "the code that passes a hook on to each callback"
_CONTEXT: dict[Value, str] = {"has_trainer": "trainer", "has_env": "env", "has_logger": "logger"}
_ENVS_FOR_GROUPS = either(at_least_two("envs"), dialect("groups", "by_agent"))
# Values that do not depend on the policy's luck.
_FIXED_VALUES: tuple[Value, ...] = ("timesteps", "calls", "observations", "rewards", "dones", "rollout_steps")


@contract("ordering.completes", needs=[LOOP], look_at="the line that raised, or the loop's condition")
def completes(case: LoopCase) -> Iterator[Check]:
    """A valid scenario ends, and raises nothing that no callback raised.

    Edge cases, such as a stop before the first update or a budget of 0, often crash code that sums up a run.
    """
    may_refuse = case.dialect.equal_keys == "error" and case.scenario.has_equal_keys(case.profile)
    for run in case.runs:
        if run.end.outcome == "halted":
            yield require(
                run.end, False, f"an end; it was still running after {len(case.events)} events", code="ends"
            )
        elif run.end.by_adapter:
            wanted = f"no exception; got {run.end.error}"
            yield require(run.end, False, wanted, code=ADAPTER_RAISED, **raised(run.end.error))
        elif not (run.failure or may_refuse or (run.plan.mode == "load" and not run.moves)):
            yield require(
                run.end,
                run.end.outcome == "returned",
                f"no exception; got {run.end.error}",
                code="no-exception",
                **raised(run.end.error),
            )


@contract(
    "ordering.setup-first",
    needs=[either(Hook.SETUP, offered(None, *_CONTEXT))],
    look_at="the code that attaches callbacks to the trainer",
    codes={"setup": [Hook.SETUP], **each_offered(None, *_CONTEXT)},
)
def setup_comes_first(case: LoopCase) -> Iterator[Check]:
    """A callback has setup before any other hook, and from then on the running trainer, env and logger.

    Callbacks open files and read the trainer's settings in setup, and count on both afterwards.
    """
    for run in case.runs:
        for probe in case.listeners:
            heard = run.heard(probe)
            if heard and Hook.SETUP in case.profile.hooks and run.plan.mode in ("fresh", "load"):
                yield require(heard[0], heard[0].hook is Hook.SETUP, "setup before this", code="setup")
            for event in heard:
                for value, what in _CONTEXT.items():
                    if case.offers(event, value):
                        yield require(
                            event,
                            getattr(event.view, value),
                            f"the running {what} in the callback",
                            code=value,
                        )


@contract(
    "ordering.start-end-once",
    needs=[either(Hook.TRAINING_START, Hook.TRAINING_END)],
    look_at="the beginning and the end of the training entry point",
    codes={
        "start-first": [Hook.TRAINING_START],
        "end-fires": [Hook.TRAINING_END],
        "end-last": [Hook.TRAINING_END],
    },
)
def start_and_end_enclose_a_run(case: LoopCase) -> Iterator[Check]:
    """One training_start and one training_end enclose each run, also with a budget of 0.

    Callbacks acquire resources in one and release them in the other. Only setup and state_load may come
    before, and only state_save after.
    """
    outside = (Hook.SETUP, Hook.STATE_LOAD, Hook.STATE_SAVE, Hook.TRAINING_START, Hook.TRAINING_END)
    for run in case.runs:
        for probe in case.listeners:
            inside = [*(e for e in run.heard(probe) if e.hook not in outside), *run.work]
            inside.sort(key=lambda event: event.index)
            starts, ends = run.heard(probe, Hook.TRAINING_START), run.heard(probe, Hook.TRAINING_END)
            if Hook.TRAINING_START in case.profile.hooks and (inside or run.clean):
                first = inside[0] if inside else ends[0] if ends else run.end
                yield require(
                    first,
                    starts and starts[0].index < first.index,
                    f"{probe}'s training_start before this",
                    code="start-first",
                )
                yield from (
                    require(again, False, "one training_start in a run", code="one-start")
                    for again in starts[1:]
                )
            if Hook.TRAINING_END in case.profile.hooks and run.clean:
                yield require(run.end, ends, f"{probe}'s training_end before this", code="end-fires")
                yield from (
                    require(again, False, "one training_end in a run", code="one-end") for again in ends[1:]
                )
                if ends and inside:
                    yield require(
                        inside[-1],
                        inside[-1].index < ends[0].index,
                        "nothing after training_end",
                        code="end-last",
                    )


@contract(
    "ordering.rollouts-bracketed",
    needs=[either(Hook.ROLLOUT_START, Hook.ROLLOUT_END)],
    look_at="the code that collects a rollout",
    codes={
        "no-overlap": [Hook.ROLLOUT_START],
        "has-steps": [Hook.ROLLOUT_END],
        "end-fires": [Hook.ROLLOUT_END],
    },
)
def rollouts_are_bracketed(case: LoopCase) -> Iterator[Check]:
    """rollout_start and rollout_end alternate, and steps lie between them.

    A callback that gathers a rollout's statistics clears them in one and reports them in the other.
    """
    has_start, has_end = (hook in case.profile.hooks for hook in (Hook.ROLLOUT_START, Hook.ROLLOUT_END))
    for run in case.runs:
        longest = case.scenario.rollout if case.dialect.rollouts == "fixed" else len(case.events)
        ends = rollout_ends(case, run) if case.dialect.rollouts == "episodes" else None
        for probe in case.listeners:
            steps = [tick[0] for tick in run.ticks_before(run.judged[-1])]
            marks = run.heard(probe, Hook.ROLLOUT_START, Hook.ROLLOUT_END)
            is_open, length = False, 0
            events: list[EnvStep | Heard] = [*steps, *marks]
            for event in sorted(events, key=lambda event: event.index):
                position = run.position(event)
                if isinstance(event, EnvStep):
                    if ends is not None and not length:
                        longest = (
                            next((end for end in ends if end >= position), len(case.events)) - position + 1
                        )
                    length += 1
                    yield require(
                        event,
                        is_open or not has_start,
                        f"{probe}'s rollout_start before this",
                        code="start-first",
                    )
                    yield require(
                        event,
                        length <= longest,
                        f"a new rollout for {probe} after {longest} steps",
                        code="length",
                    )
                    continue
                if ends is not None and length and position < len(run.ticks):
                    wanted = f"a rollout of {case.scenario.rollout} episodes before this"
                    yield require(event, position in ends, wanted, code="episodes")
                if event.hook is Hook.ROLLOUT_START:
                    yield require(
                        event,
                        not (is_open and (has_end or not length)),
                        "the open rollout to end first",
                        code="no-overlap",
                    )
                    is_open, length = True, 0
                else:
                    yield require(event, length, "a rollout with steps before this", code="has-steps")
                    is_open, length = False, 0
            if run.clean and has_end:
                yield require(
                    run.end, not (is_open or length), f"{probe}'s rollout_end before this", code="end-fires"
                )


@contract(
    "ordering.episodes-bracketed",
    needs=[either(Hook.EPISODE_START, Hook.EPISODE_END)],
    look_at="the code that handles the end of an episode",
    codes={"episode-start": [Hook.EPISODE_START], "episode-end": [Hook.EPISODE_END]},
)
def episodes_are_bracketed(case: LoopCase) -> Iterator[Check]:
    """For each env, episode_start and episode_end alternate around that episode's steps.

    A run that picks up an episode midway may announce it again.
    """
    for probe in case.listeners:
        starts: dict[int, int] = defaultdict(int)  # since the env's last step
        last: dict[int, EnvStep] = {}
        for run in case.runs:
            stepped: set[int] = set()
            for event in run.events:
                judged = event.index <= run.judged[-1].index
                if isinstance(event, EnvStep) and event.role == "training":
                    if Hook.EPISODE_START in case.profile.hooks and judged:
                        count, wanted = starts[event.env], int(event.position == 1)
                        holds = count == wanted or (
                            run.previous and event.env not in stepped and count > wanted
                        )
                        yield require(
                            event,
                            holds,
                            f"{wanted} episode_start for {probe} before this step, not {count}",
                            code="episode-start",
                        )
                    starts[event.env], last[event.env] = 0, event
                    stepped.add(event.env)
                elif isinstance(event, Heard) and event.probe == probe:
                    env = event.view.env or 0
                    starts[env] += event.hook is Hook.EPISODE_START
                    if event.hook is Hook.EPISODE_END and judged:
                        ended = env in last and last[env].done and not starts[env]
                        yield require(
                            event,
                            ended,
                            "this only after an episode's last step, before the next start",
                            code="episode-end",
                        )


@contract(
    "ordering.step-follows-env",
    needs=[Hook.STEP],
    look_at="the code that steps the env and calls the step hook",
)
def step_hook_follows_the_env(case: LoopCase) -> Iterator[Check]:
    """A step hook comes after the env step that it reports and before the next. A reset is no step.

    Otherwise the callback acts on old data, or cannot stop the run in time.
    """
    for run in case.runs:
        for probe in case.listeners:
            reported: set[int] = set()
            for event in run.heard(probe, Hook.STEP):
                steps = run.reported_by(event)
                old = [step for step in steps if step.index in reported]
                fresh = steps and steps[-1].index < event.index and not old
                check = require(
                    event, fresh, "a new env step, finished, before each step hook", code="new-step"
                )
                if check.problem and event in case.resets_as_steps:
                    check = check._replace(code="reset-as-step", hint=RESET_AS_STEP)
                yield check
                reported.update(step.index for step in steps)


@contract(
    "ordering.update-follows-rollout",
    needs=[Hook.ROLLOUT_END, either(Feature.WEIGHTS, Feature.UPDATES, Hook.TRAIN_STEP, Hook.TRAIN_END)],
    look_at="the order of collecting, rollout_end and training in the loop",
)
def updates_follow_their_rollout(case: LoopCase) -> Iterator[Check]:
    """Updates follow the rollout_end of their data; train_end follows its group's last train_step.

    A callback may inspect or amend a batch in rollout_end, before anything has been learned from it. A warm
    start, before the run's first hook and first step, is not judged. Where the dialect says that it learns
    within a rollout, an update need only follow some step.
    """
    has_end, within = Hook.TRAIN_END in case.profile.hooks, case.dialect.learns == "within_rollout"
    for run in case.runs:
        for probe in case.listeners[:1]:
            delivered = within and run.previous is not None
            open_rounds: dict[str | None, Heard] = {}
            for event in dropwhile(lambda event: not isinstance(event, EnvStep | Heard), run.judged):
                mine = event.hook if isinstance(event, Heard) and event.probe == probe else None
                if isinstance(event, EnvStep) and event.role == "training":
                    delivered = within
                    yield from (
                        require(last, False, "a train_end after this", code="train-end")
                        for last in open_rounds.values()
                    )
                    open_rounds.clear()
                elif mine is Hook.ROLLOUT_END:
                    delivered = True
                elif isinstance(event, WeightsChanged) and run.restores(event):
                    continue
                elif isinstance(event, Update | WeightsChanged) or mine in (Hook.TRAIN_STEP, Hook.TRAIN_END):
                    yield require(
                        event, delivered, "the rollout_end of its data before this", code="data-first"
                    )
                if isinstance(event, Heard) and mine is Hook.TRAIN_STEP and has_end:
                    open_rounds[event.view.group] = event
                elif isinstance(event, Heard) and mine is Hook.TRAIN_END:
                    open_rounds.pop(event.view.group, None)
            if run.clean:
                yield from (
                    require(last, False, "a train_end after this", code="train-end")
                    for last in open_rounds.values()
                )


@contract(
    "ordering.iteration-end",
    needs=[Hook.ITERATION_END],
    look_at="the end of the loop's body",
    codes={"updates-first": [LEARNING]},
)
def each_iteration_ends_once(case: LoopCase) -> Iterator[Check]:
    """iteration_end fires once for each rollout, after its updates.

    That is where callbacks read the results of both. Offline, it fires once for each round of updates. A last
    rollout that the budget cuts short may have one too.
    """
    for run in case.runs:
        if (ends := span_ends(case, run, "rollouts")) is not None and begins_a_span(case, run, "rollouts"):
            for probe in case.listeners:
                yield from fires_once_at(run, probe, Hook.ITERATION_END, ends, may=[len(run.moves)])
                yield from follows_the_updates(run, probe, Hook.ITERATION_END)


@contract(
    "ordering.epochs-bracketed",
    needs=[either(Hook.EPOCH_START, Hook.EPOCH_END)],
    look_at="the loop over epochs",
    codes={"epoch_start": [Hook.EPOCH_START], "epoch_end": [Hook.EPOCH_END]},
)
def epochs_are_bracketed(case: LoopCase) -> Iterator[Check]:
    """One epoch_start and one epoch_end enclose the steps and updates of each epoch.

    Schedules, logs and early stopping go by epochs. A last epoch that the budget cuts short need not end,
    and a run that takes over half an epoch from another is not judged.
    """
    for run in case.runs:
        if (ends := span_ends(case, run, "epochs")) is None or not begins_a_span(case, run, "epochs"):
            continue
        last = len(run.moves)
        for probe in case.listeners:
            if Hook.EPOCH_START in case.profile.hooks:
                yield from fires_once_at(run, probe, Hook.EPOCH_START, {0, *ends} - {last})
            if Hook.EPOCH_END in case.profile.hooks:
                yield from fires_once_at(run, probe, Hook.EPOCH_END, ends, may={last} - {0})
                yield from follows_the_updates(run, probe, Hook.EPOCH_END)
            for one, other in pairwise(run.heard(probe, Hook.EPOCH_START, Hook.EPOCH_END)):
                if (one.hook, other.hook) == (Hook.EPOCH_START, Hook.EPOCH_END):
                    worked = run.position(other) > run.position(one)
                    yield require(other, worked, "an epoch to end before the next starts", code="in-turn")


@contract(
    "ordering.groups-apart",
    needs=[at_least_two("groups"), _ENVS_FOR_GROUPS, either(Hook.TRAIN_STEP, Hook.TRAIN_END)],
    look_at="the loop over groups",
    codes={
        "own-batch": [offered(Hook.TRAIN_STEP, "batch")],
        "updated": [Hook.TRAIN_END, Feature.UPDATES],
        "named": [Feature.UPDATES],
    },
)
def groups_are_kept_apart(case: LoopCase) -> Iterator[Check]:
    """A train hook names its group, and gets that group's batch and results.

    Applies with two groups or more. Each group that is updated must be named.
    """
    names = case.scenario.group_names
    if len(names) < 2:
        return
    for run, event in case.hearings(Hook.TRAIN_STEP, Hook.TRAIN_END):
        group = event.view.group
        yield require(
            event, group in names, f"one of the groups {', '.join(names)}, not {group}", code="group-name"
        )
        if group in names and case.offers(event, "batch"):
            owners = sorted({entry.observation.group for entry in event.view.batch or ()})
            yield expect(
                event,
                "groups in the batch, by index",
                seen=owners,
                wanted=[float(names.index(group))],
                code="own-batch",
            )
        if event.hook is Hook.TRAIN_END and Feature.UPDATES in case.profile.features:
            updated = {update.group for update in only(Update, run.events) if update.index < event.index}
            yield require(
                event, group in updated, f"an update of {group} before its train_end", code="updated"
            )
    for run in case.runs:
        if not run.clean:
            continue
        for hook in {Hook.TRAIN_STEP, Hook.TRAIN_END} & case.profile.hooks.keys():
            for probe in case.listeners:
                named = {event.view.group for event in run.heard(probe, hook)}
                for update in only(Update, run.events):
                    yield require(
                        update, update.group in named, f"a {hook} that names {update.group}", code="named"
                    )


def _calls(run: RunRecord, probe: str) -> dict[object, list[Heard]]:
    calls: dict[object, list[Heard]] = defaultdict(list)
    for event in run.heard(probe):
        if event.hook not in (Hook.STATE_SAVE, Hook.STATE_LOAD):
            calls[event.hook, event.view.env, event.view.group].append(event)
    return calls


@contract("ordering.registration-order", needs=[LOOP, at_least_two("callbacks")], look_at=_DISPATCH)
def registration_order_holds(case: LoopCase) -> Iterator[Check]:
    """Each hook reaches callbacks in registration order, nested lists depth first.

    People put a callback that computes a value before the one that logs it. The state hooks are left out:
    a checkpoint holds each callback's state under a name, so their order means nothing.
    """
    for run in case.runs:
        for first, second in pairwise(case.listeners):
            earlier, later = _calls(run, first), _calls(run, second)
            for key, events in later.items():
                if len(earlier[key]) == len(events):
                    for one, other in zip(earlier[key], events, strict=True):
                        yield require(
                            other,
                            one.index < other.index,
                            f"{first} to hear this before {second}",
                            code="order",
                        )


def _sequence_check(run: RunRecord, heard: list[Heard], other: list[Heard], whose: str) -> Check:
    for ours, theirs in zip(heard, other, strict=False):
        if (ours.hook, ours.view.env, ours.view.group) != (theirs.hook, theirs.view.env, theirs.view.group):
            return require(ours, False, f"{theirs.hook} here, as {whose}", code="same-hooks")
    # A stop or an exception may fall between two callbacks of one hook.
    if abs(len(heard) - len(other)) > (not run.clean):
        if len(heard) > len(other):
            return require(heard[len(other)], False, f"no more hooks, as {whose}", code="same-hooks")
        return require(
            run.judged[-1], False, f"{other[len(heard)].hook} before this, as {whose}", code="same-hooks"
        )
    return held(run.end, "same-hooks")


@contract("ordering.same-for-all", needs=[LOOP, at_least_two("callbacks")], look_at=_DISPATCH)
def siblings_hear_the_same(case: LoopCase) -> Iterator[Check]:
    """Siblings hear the same sequence of hooks.

    What a callback hears must not depend on its position, or on what another returns.
    """
    for first, second in pairwise(sorted(case.listeners, key=lambda probe: case.places[probe].path[:-1])):
        if case.places[first].path[:-1] == case.places[second].path[:-1]:
            for run in case.runs:
                yield _sequence_check(run, run.heard(second), run.heard(first), f"{first} heard it")


def _as_alone(case: LoopCase, run: RunRecord, probe: str, alone: list[Heard]) -> Iterator[Check]:
    yield (check := _sequence_check(run, run.heard(probe), alone, f"{probe} hears it alone"))
    for ours, theirs in zip(run.heard(probe), alone, strict=False):
        if check.problem is not None:
            continue
        for value in _FIXED_VALUES:
            seen, wanted = getattr(ours.view, value), getattr(theirs.view, value)
            # A reward may have been raised by a bootstrap value, which is the policy's.
            bootstrapped = (
                value == "rewards" and seen and any(may_be_bootstrapped(case, ours, s) for s in run.steps)
            )
            if case.offers(ours, value) and not bootstrapped:
                yield expect(
                    ours, f"{value}, compared with {probe} alone", seen=seen, wanted=wanted, code=value
                )


@contract(
    "ordering.list-is-transparent", needs=[LOOP, Feature.LISTS], look_at="the framework's list of callbacks"
)
def lists_are_transparent(case: LoopCase) -> Iterator[Check]:
    """Inside lists of any depth, a callback hears and sees what it would alone.

    A list that forgets to forward one rarely used hook goes unnoticed for years. Applies where all callbacks
    are passive, and compares with the same scenario run with that callback, and no other but the framework's.
    """
    if case.listeners != list(case.places) or not all(probe.passive for probe in case.scenario.probes):
        return
    for probe in (probe for probe in case.listeners if case.places[probe].lists):
        nodes = (place.node for place in walk(case.scenario.callbacks))
        kept = [n for n in nodes if n == case.node(probe) or not isinstance(n, ProbeNode | ListNode)]
        twin = case.twin(
            callbacks=tuple(ProbeNode(name="A") if isinstance(n, ProbeNode) else n for n in kept)
        )
        for run, alone in zip(case.runs, twin.runs, strict=False):
            if run.clean and alone.clean:
                yield from _as_alone(case, run, probe, alone.heard("A"))


@contract("ordering.silent-after-end", needs=[LOOP], look_at="threads and finalizers that outlive the run")
def nothing_fires_after_the_end(case: LoopCase) -> Iterator[Check]:
    """Nothing fires after the run has returned.

    By then the caller has closed what its callbacks write to. Threads that a run starts get 0.1 s to show.
    Where hooks are queued, a run that ends in an exception is not judged.
    """
    if not case.places:
        return
    for run in case.runs:
        if case.dialect.hook_delivery == "queued" and run.end.outcome != "returned":
            continue
        late = only(Heard, run.late)
        yield require(
            late[0] if late else run.end, not late, "no hook after the run has returned", code="silent"
        )


@contract(
    "ordering.own-callbacks",
    needs=[Feature.RUN_CALLBACKS, SECOND_RUN, at_least_two("callbacks")],
    look_at="callbacks that the trainer keeps from one run to the next",
    codes={"given": [], "not-given": []},
)
def each_run_calls_its_own_callbacks(case: LoopCase) -> Iterator[Check]:
    """A run calls the callbacks that it was given, and not those of an earlier run.

    People train on with another evaluation or another logger.
    """
    if not case.scenario.changes_callbacks:
        return
    for run in case.runs:
        if not (run.clean and run.moves):
            continue
        for index, probe in enumerate(case.listeners):
            heard = run.heard(probe)
            if index == run.plan.without:
                yield require(
                    [*heard, run.end][0],
                    not heard,
                    f"no hook for {probe}, which this run lacks",
                    code="not-given",
                )
            else:
                yield require(run.work[0], heard, f"{probe} to hear this run", code="given")


@contract(
    "ordering.passive-is-invisible",
    needs=[LOOP, Feature.WEIGHTS, Feature.SEEDED],
    look_at="code that draws random numbers, or takes another path, only when there are callbacks",
)
def passive_callbacks_are_invisible(case: LoopCase) -> Iterator[Check]:
    """Under one seed, passive callbacks change no action and no weight.

    Adding a logger must not change an experiment. Applies to single runs with a seed of their own, where the
    weights move without callbacks; a difference counts only if two runs without callbacks agree.
    """
    if case.listeners and case.only_listens and len(case.runs) == 1 and case.scenario.seed:
        yield from same_course(case, "without callbacks", callbacks=())
