"""Evaluation during training."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from statistics import fmean

from rl_conformance.contracts.analysis.cadence import fires_as_declared
from rl_conformance.contracts.analysis.counters import labels, timesteps_are_right
from rl_conformance.contracts.analysis.evaluations import Evaluation, evaluations
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.analysis.spans import fires_once_at
from rl_conformance.contracts.base import Check, expect, require, same
from rl_conformance.contracts.needs import dialect, each_offered, either, offered
from rl_conformance.contracts.registry import contract
from rl_conformance.profile import Feature, Hook
from rl_conformance.profile.hooks import EVALUATION_HOOKS
from rl_conformance.trace.base import Event
from rl_conformance.trace.loop import (
    Dumped,
    EnvClosed,
    EnvEvent,
    EnvRaised,
    EnvStep,
    Heard,
    ModeChanged,
    NormalizerChanged,
    Update,
    WeightsChanged,
)
from rl_conformance.trace.runs import RunRecord, only

_DETERMINISTIC = dialect("evaluation_actions", "deterministic")
_IF_SAMPLED = 'If it samples or breaks ties at random by design, declare evaluation_actions="sampled".'
_EVALUATES = "the code that runs an evaluation"


def _whole(case: LoopCase) -> Iterator[Evaluation]:
    return (evaluation for evaluation in evaluations(case) if evaluation.whole)


def evaluation_times(case: LoopCase, run: RunRecord) -> Iterator[Check]:
    """Evaluations happen when they are due in this run."""
    if node := case.scenario.evaluation:
        starts = [evaluation.steps[0] for evaluation in evaluations(case, run)]
        yield from fires_as_declared(case, run, node, starts, "evaluation")


@contract(
    "evaluation.cadence",
    needs=[Feature.EVALUATION],
    look_at="the test of the evaluation's period",
    codes={
        "missed-firing": [],
        "evaluation-end": [Hook.EVALUATION_END],
        **each_offered(Hook.EVALUATION_END, "rollouts"),
    },
)
def evaluation_runs_as_declared(case: LoopCase) -> Iterator[Check]:
    """Evaluation runs as declared, and evaluation_end fires once for each, with the whole rollouts.

    Rollouts that one consumer has cut short give the next a wrong return.
    """
    for run in case.runs:
        if run.within("continue", "restart"):
            yield from evaluation_times(case, run)
    if Hook.EVALUATION_END not in case.profile.hooks:
        return
    for evaluation in _whole(case):
        for probe in case.listeners:
            ends = evaluation.heard_after(probe, Hook.EVALUATION_END)
            yield expect(
                [evaluation.steps[-1], *ends][-1],
                f"{probe}'s evaluation_end calls",
                seen=len(ends),
                wanted=1,
                code="evaluation-end",
            )
            if not case.profile.offers(Hook.EVALUATION_END, "rollouts"):
                continue
            for end in ends:
                wanted = sorted([step.reward for step in episode] for episode in evaluation.counted)
                seen = sorted(map(list, end.view.rollouts or ()))
                yield expect(end, "the rewards of the rollouts", seen=seen, wanted=wanted, code="rollouts")


@contract("evaluation.announced", needs=[Hook.EVALUATION_START], look_at=_EVALUATES)
def each_evaluation_is_announced(case: LoopCase) -> Iterator[Check]:
    """evaluation_start fires once for each evaluation, before its first step.

    Callbacks switch exploration off there, or start a recording.
    """
    if not case.scenario.evaluation:
        return
    for run in case.runs:
        firsts = {run.position(each.steps[0]): each.steps[0] for each in evaluations(case, run)}
        for probe in case.listeners:
            yield from fires_once_at(run, probe, Hook.EVALUATION_START, firsts)
            for start in run.heard(probe, Hook.EVALUATION_START):
                if first := firsts.get(run.position(start)):
                    yield require(
                        start,
                        start.index < first.index,
                        "this before the evaluation's steps",
                        code="before-steps",
                    )


@contract("evaluation.new-best", needs=[Hook.NEW_BEST], look_at="the comparison with the best score so far")
def a_new_best_is_told_once(case: LoopCase) -> Iterator[Check]:
    """new_best fires once after each evaluation whose score beats all earlier ones, and at no other time.

    That is where the best model is saved. It is judged in the first run, up to any stop or exception. A
    custom score, where one can be given, takes the place of the usual one.
    """
    run, best, bests = case.runs[0], -inf, []
    for evaluation in evaluations(case, run):
        score = evaluation.ranking_score
        if score is not None and score > best + 1e-6:
            best = score
            bests.append(run.position(evaluation.steps[0]))
    if not case.scenario.evaluation:
        return
    for probe in case.listeners:
        yield from fires_once_at(run, probe, Hook.NEW_BEST, bests)


@contract(
    "evaluation.hook-score",
    needs=[
        Feature.EVALUATION,
        either(offered(Hook.EVALUATION_END, "score"), offered(Hook.NEW_BEST, "score")),
    ],
    look_at="what the evaluation passes to its hooks",
)
def hooks_are_given_the_latest_score(case: LoopCase) -> Iterator[Check]:
    """The score in evaluation_end and in new_best is that of the evaluation which has just ended.

    A hook that stops or prunes a run decides on that number, so it is the custom score where there is one.
    """
    scores: dict[int, list[float]] = defaultdict(list)  # by run, with those that continue it
    for evaluation in _whole(case):
        so_far = scores[sum(run.plan.mode != "continue" for run in evaluation.run.history)]
        if (score := evaluation.ranking_score) is not None:
            so_far.append(score)
        best = max(so_far, default=None)
        for event in only(Heard, evaluation.aftermath):
            if event.hook in (Hook.EVALUATION_END, Hook.NEW_BEST) and case.offers(event, "score"):
                fell = score is not None and event.view.score is not None and score < event.view.score
                details = {"too_high": fell, "hook": event.hook, "best_so_far": same(event.view.score, best)}
                yield expect(event, "score", seen=event.view.score, wanted=score, code="score", **details)


@contract(
    "evaluation.transitions",
    needs=[Feature.EVALUATION, offered(Hook.EVALUATION_END, "batch")],
    look_at="the code that records an evaluation's episodes",
    codes={"actions": [offered(Hook.EVALUATION_END, "actions")]},
)
def the_hook_gets_what_was_played(case: LoopCase) -> Iterator[Check]:
    """evaluation_end is given the observations that were acted on, where they led, and the actions taken.

    Videos and analyses are made from those. The episodes may come in any order.
    """
    for evaluation in _whole(case):
        steps = [step for episode in evaluation.counted for step in episode]
        for end in (
            e for probe in case.listeners for e in evaluation.heard_after(probe, Hook.EVALUATION_END)
        ):
            batch = end.view.batch or ()
            seen = sorted(
                (e.observation.moment, e.next_observation and e.next_observation.moment) for e in batch
            )
            has_next = any(entry.next_observation for entry in batch)
            wanted = sorted((step.before.moment, step.after.moment if has_next else None) for step in steps)
            yield expect(end, "the evaluation's transitions", seen=seen, wanted=wanted, code="batch")
            if case.offers(end, "actions") and seen == wanted:
                # A continuous action may have been clipped before it was sent.
                sent = (a if a.is_integer() else max(-1.0, min(1.0, a)) for a in end.view.actions or ())
                taken = sorted(zip((entry.observation.moment for entry in batch), sent, strict=False))
                right = sorted((step.before.moment, step.action) for step in steps)
                yield expect(end, "the evaluation's actions", seen=taken, wanted=right, code="actions")


@contract(
    "evaluation.frozen",
    needs=[Feature.NORMALIZER],
    look_at="the code that puts the evaluation env into its mode",
)
def the_normalizer_stays_frozen(case: LoopCase) -> Iterator[Check]:
    """An evaluation does not update the running statistics of its env.

    The policy would be shown other inputs than it was trained on. Statistics may be copied in before the
    evaluation's first step.
    """
    for evaluation in evaluations(case):
        first, last = evaluation.steps[0], evaluation.steps[-1]
        changes = only(NormalizerChanged, case.events[first.index : last.index])
        if last is not first:
            yield require(
                [*changes, last][0], not changes, "frozen statistics during an evaluation", code="frozen"
            )


@contract(
    "evaluation.separate",
    needs=[Feature.EVALUATION],
    look_at=_EVALUATES,
    codes=each_offered(None, "timesteps"),
)
def evaluation_is_separate(case: LoopCase) -> Iterator[Check]:
    """An evaluation's steps move no training counter, hook, buffer or weight.

    Otherwise the learning curve depends on how often one looks at it.
    """
    for evaluation in evaluations(case):
        run, first, last = evaluation.run, evaluation.steps[0], evaluation.steps[-1]
        during = case.events[first.index : last.index]
        moved = [event for event in during if isinstance(event, Heard | Update | WeightsChanged)]
        if Feature.UPDATES in case.profile.features:
            # Changed weights show only after the last step. If training changed them, an update came first.
            following = [e for e in evaluation.aftermath if isinstance(e, Heard | Update | WeightsChanged)]
            moved += only(WeightsChanged, following[:1])
        yield require(
            moved[0] if moved else last,
            not moved,
            "no hook and no update during an evaluation",
            code="undisturbed",
        )
        later = [e for e in only(Heard, run.judged) if e.index > last.index and e.probe in case.listeners]
        if run is case.runs[0]:
            for event in [e for e in later if case.offers(e, "timesteps")][:1]:
                earlier = (
                    e for e in run.heard(event.probe) if e.index < first.index and case.offers(e, "timesteps")
                )
                if not any(timesteps_are_right(case, run, e).problem for e in earlier):
                    yield timesteps_are_right(case, run, event)
        for event in later:
            stored = (*(event.view.batch or ()), *(event.view.memory or ()))
            offered = case.offers(event, "batch") or case.offers(event, "memory")
            if (
                offered
                and event.hook is not Hook.EVALUATION_END
                and any(entry.observation.env < 0 for entry in stored)
            ):
                yield require(
                    event,
                    False,
                    "no transition of the evaluation env among the training data",
                    code="data-apart",
                )


@contract(
    "evaluation.amount",
    needs=[Feature.EVALUATION],
    look_at=_EVALUATES,
    codes={"episodes": [], "frames": [Feature.EVALUATION_FRAMES]},
)
def evaluation_runs_the_amount_asked_for(case: LoopCase) -> Iterator[Check]:
    """An evaluation runs the episodes or frames asked for.

    Envs that step together may run on until the slowest has finished. After a request to stop, it may play
    fewer episodes.
    """
    for evaluation in _whole(case):
        last, played = evaluation.steps[-1], evaluation.by_env.values()
        if evaluation.node.unit == "frames":
            frames = [sum(map(len, episodes)) for episodes in played]
            yield expect(
                last,
                "frames of each env",
                seen=frames,
                wanted=[evaluation.quota] * len(frames),
                code="frames",
            )
        else:
            finished = min(sum(episode[-1].done for episode in episodes) for episodes in played)
            stop = evaluation.run.stop
            if stop and stop.index < last.index and finished < evaluation.quota:
                continue
            yield expect(
                last,
                "whole episodes of the slowest env",
                seen=finished,
                wanted=evaluation.quota,
                code="episodes",
            )


def _mode_at(case: LoopCase, event: Event) -> bool | None:
    changes = only(ModeChanged, case.events[: event.index])
    return changes[-1].training if changes else None


def _trains(events: Sequence[Event]) -> bool:
    return any(
        isinstance(event, Update | WeightsChanged)
        or (isinstance(event, Heard) and event.hook in (Hook.TRAIN_STEP, Hook.TRAIN_END))
        for event in events
    )


@contract(
    "evaluation.mode",
    needs=[Feature.EVALUATION, either(_DETERMINISTIC, Feature.POLICY_MODE)],
    look_at=_EVALUATES,
    codes={"same-action": [_DETERMINISTIC], "policy-mode": [Feature.POLICY_MODE]},
)
def evaluation_does_not_explore(case: LoopCase) -> Iterator[Check]:
    """The policy is in evaluation mode, and does not explore when it is asked not to.

    The evaluation env shows the same observations in each episode, so the policy must repeat its actions.
    A framework that samples them by design, or breaks ties at random, declares `evaluation_actions`.
    """
    for evaluation in evaluations(case):
        if Feature.POLICY_MODE in case.profile.features:
            for step in evaluation.steps:
                yield require(
                    step,
                    _mode_at(case, step) is not True,
                    "the policy in evaluation mode",
                    code="policy-mode",
                )
        if not evaluation.whole or case.dialect.evaluation_actions == "sampled":
            continue
        for group in range(evaluation.turns):
            actions = defaultdict(list)
            for step in (step for episode in evaluation.of_group(group) for step in episode):
                actions[step.before].append(step)
            for first, *others in actions.values():
                what = "the action for an observation seen before"
                yield from (
                    expect(
                        step,
                        what,
                        seen=step.action,
                        wanted=first.action,
                        code="same-action",
                        step=step.position,
                    )._replace(hint=_IF_SAMPLED)
                    for step in others
                )


@contract(
    "evaluation.mode-restored",
    needs=[Feature.EVALUATION, Feature.POLICY_MODE],
    level="SHOULD",
    look_at="a missing `finally` around the evaluation",
)
def the_mode_is_restored(case: LoopCase) -> Iterator[Check]:
    """The policy gets its former mode back after an evaluation, also on an error.

    Dropout and batch normalisation would otherwise stay off for the rest of training. Not judged where an
    update comes before the mode can next be seen: the trainer may set the mode for that. The evaluation's own
    hooks may come in either mode.
    """
    yield from _former_modes(case)


@contract(
    "evaluation.mode-returns",
    needs=[Feature.EVALUATION, Feature.POLICY_MODE],
    look_at=_EVALUATES,
    shown_by="a hook or a step between an evaluation and the next update",
)
def the_mode_returns_when_all_goes_well(case: LoopCase) -> Iterator[Check]:
    """The policy gets its former mode back after an evaluation in which nothing went wrong.

    Otherwise each run that evaluates goes on without dropout, and with frozen batch statistics. It is judged
    like `evaluation.mode-restored`, whose case of an error is only advice.
    """
    if any(run.failure for run in case.runs):
        return
    yield from _former_modes(case)


def _former_modes(case: LoopCase) -> Iterator[Check]:
    for evaluation in evaluations(case):
        run, first = evaluation.run, evaluation.steps[0]
        earlier = [e for e in only(Heard, run.events) if e.index < first.index]
        # The trainer may collect in one mode and train in the other.
        before = [*run.steps_before(first)[-1:], *[e for e in earlier if e.hook not in EVALUATION_HOOKS][-1:]]
        former = {_mode_at(case, event) for event in before}
        if before and _trains(case.events[max(event.index for event in before) : first.index]):
            former.add(True)
        last = evaluation.steps[-1]
        hooks = only(Heard, evaluation.aftermath)
        telling = [e for e in hooks if e.hook not in EVALUATION_HOOKS or _mode_at(case, e) in former]
        after = [*telling, *(e for e in run.work if e.index > first.index), run.end]
        if former and not _trains(case.events[last.index : after[0].index + 1]):
            failed = " after the error" if only(EnvRaised, evaluation.aftermath) else ""
            yield require(
                after[0],
                _mode_at(case, after[0]) in former,
                f"the policy back in its former mode{failed}",
                code="mode-restored",
                after_error=bool(failed),
            )


@contract(
    "evaluation.score",
    needs=[Feature.SCORE],
    look_at="the code that sums up and logs an evaluation",
    codes={"score": [], "label": []},
)
def the_score_is_right(case: LoopCase) -> Iterator[Check]:
    """The reported reward is the witness's, labelled with its own step.

    The dialect says whether it is the mean return of an episode or the mean reward of a step. It is divided
    by the frame skip where so declared. If one group's own score is reported, each group's is. A mean
    length of the episodes, if one is reported, is right too.
    """
    names = case.scenario.group_names
    for evaluation in _whole(case):
        run, reports = evaluation.run, [report for report in evaluation.reports if "score" in report.values]
        yield expect(
            [evaluation.steps[-1], *reports][-1],
            "reports of the score",
            seen=len(reports),
            wanted=1,
            code="one-report",
        )
        for report in reports[:1]:
            yield expect(
                report,
                "score",
                seen=report.values["score"],
                wanted=evaluation.score(range(len(names))),
                code="score",
            )
            if report.timesteps is not None:
                seen, right = report.timesteps, labels(case, run, report)
                yield expect(
                    report,
                    "the score's timestep",
                    seen=seen,
                    wanted=seen if seen in right else right[0],
                    code="label",
                )
            if (length := report.values.get("episode_length")) is not None:
                wanted = fmean(map(len, evaluation.counted))
                yield expect(report, "episode_length", seen=length, wanted=wanted, code="episode-length")
        yield from _group_scores(evaluation, names)


def _group_scores(evaluation: Evaluation, names: Sequence[str]) -> Iterator[Check]:
    keys = [f"score.{name}" for name in names]
    reports = [report for report in evaluation.reports if report.values.keys() & keys]
    if not reports:
        return
    for index, key in enumerate(keys):
        for report in [each for each in reports if key in each.values] or reports[-1:]:
            seen, wanted = report.values.get(key), evaluation.score([index])
            yield expect(report, key, seen=seen, wanted=wanted, code="group-score")


@contract(
    "evaluation.log-keys", needs=[Feature.LOG_KEYS], look_at="the code that sums up and logs an evaluation"
)
def keys_are_reported(case: LoopCase) -> Iterator[Check]:
    """Each key asked for is reported, under its output name or the default one.

    A number is reported as its mean over the evaluation's steps; a success flag is true if any step had it.
    """
    for evaluation in _whole(case):
        steps = [step for episode in evaluation.counted for step in episode]
        wanted = {"height": fmean(s.height for s in steps), "solved": float(any(s.solved for s in steps))}
        values = {key: value for report in evaluation.reports for key, value in report.values.items()}
        for key in evaluation.node.log_keys:
            name = key.out_key or key.key
            yield expect(
                [evaluation.steps[-1], *evaluation.reports][-1],
                name,
                seen=values.get(name),
                wanted=wanted[key.key],
                code="key",
                key=key.key,
            )


@contract("evaluation.recording-dumped", needs=[Feature.RECORDING], look_at=_EVALUATES)
def recordings_are_dumped(case: LoopCase) -> Iterator[Check]:
    """A recorder's output is written once for each evaluation, with its suffix.

    A video that is never dumped grows in memory, and is lost.
    """
    for evaluation in _whole(case):
        if suffix := evaluation.node.suffix:
            dumps = only(Dumped, evaluation.aftermath)
            marked = [evaluation.steps[-1], *dumps][-1]
            yield expect(
                marked,
                "suffixes of the dumps",
                seen=[dump.suffix for dump in dumps],
                wanted=[suffix],
                code="dumps",
            )


@contract(
    "evaluation.env-usable", needs=[Feature.EVALUATION], look_at="the code that closes the evaluation env"
)
def closed_envs_are_not_used(case: LoopCase) -> Iterator[Check]:
    """A closed evaluation env is never stepped.

    Toy envs forgive that. A simulator that has released its window or its worker does not.
    """
    closed: dict[int, str] = {}
    if not case.scenario.evaluation:
        return
    for event in only(EnvEvent, case.events):
        if isinstance(event, EnvClosed):
            closed[event.instance] = "during this evaluation"
        elif event.role == "evaluation":
            when = closed.get(event.instance)
            yield require(
                event,
                not when,
                f"no use of an env after it was closed (closed {when})",
                code="open",
                closed=when,
            )
        elif isinstance(event, EnvStep):
            closed = dict.fromkeys(closed, "between evaluations")
