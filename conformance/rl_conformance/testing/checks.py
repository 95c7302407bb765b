"""One call that checks a user's own callback."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any, Literal

from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import one_line
from rl_conformance.harness.adapter import Adapter
from rl_conformance.harness.values import array
from rl_conformance.profile import Feature, Hook
from rl_conformance.scenario.nodes import EveryNNode, ListNode, ProbeNode
from rl_conformance.testing.forwarding import forwards_hooks, never_set_up
from rl_conformance.testing.session import CHILD, SUBJECT, Factory, subject
from rl_conformance.testing.trace import difference, training_steps
from rl_conformance.testing.trainer import TinyTrainer
from rl_conformance.testing.trials import Finding, Trial, Trials
from rl_conformance.trace.loop import Heard
from rl_conformance.trace.runs import only

_ENVS = 3
_BEFORE, _AFTER = ProbeNode(name="before"), ProbeNode(name="after")


def check_callback(
    factory: Factory,
    target: str | Adapter | TinyTrainer = "reference",
    *,
    passive: bool = False,
    under: Literal["evaluation"] | None = None,
    steps: int = 24,
    skip: Collection[str] = (),
) -> None:
    """Try a callback in the places where people put one, and raise `AssertionError` with all that went wrong.

    Args:
        factory: Makes a new callback, as for `TinyTrainer.run`. If it takes `child`, forwarding is checked.
        target: "reference", "stable_baselines3", or a `TinyTrainer` for another algorithm or wrapped envs.
        passive: The callback claims to change no action and no weight.
        under: "evaluation" for a callback that only makes sense as a child of the framework's evaluation.
        steps: The steps of each env in each run. Code that runs less often than this is not checked.
        skip: Checks to leave out, by name.
    """
    __tracebackhide__ = True
    checks = _chosen(skip, passive)
    if under not in (None, "evaluation"):
        raise InputError(f"`under` is {under!r}.", 'give "evaluation" or None.')
    if steps == 0:
        raise InputError("With no steps, nothing would be checked.", "give 1 to 1000.")
    trainer = target if isinstance(target, TinyTrainer) else TinyTrainer(target)
    trials = Trials(trainer, factory, steps, under_evaluation=under is not None)
    alone = trials.play(subject())
    # Whatever breaks it alone would break each other check too.
    found = list(_runs(trials, alone))
    if not found:
        found = [(name, finding) for name, check in checks.items() for finding in check(trials, alone)]
    if found:
        name = type(alone.played.made[SUBJECT]).__name__
        lines = [f"{name} fails {', '.join(dict(found))} with {one_line(trainer.profile.name)}."]
        for check, finding in found:
            lines += ["", f"{check}: {one_line(finding.problem)}", *map(one_line, finding.evidence)]
        raise AssertionError("\n".join(lines)) from next((f.error for _, f in found if f.error), None)


def _runs(trials: Trials, alone: Trial) -> Iterator[tuple[str, Finding]]:
    if never_set_up(alone):
        crash = next(alone.crashes("Its child was called without being set up; then"))
        yield "forwards", crash
        return
    for crash in alone.crashes("Alone and with one env"):
        if "parent" in "".join((crash.problem, *crash.evidence)) and not trials.under_evaluation:
            hint = 'If it is meant to be a child of an evaluation, pass under="evaluation".'
            crash = crash._replace(evidence=(*crash.evidence, hint))
        yield "runs", crash


def _three_envs(trials: Trials, alone: Trial) -> Iterator[Finding]:
    if trials.profile.limits.max_envs >= _ENVS:
        yield from trials.play(subject(), envs=_ENVS).crashes(f"With {_ENVS} envs")


def _in_a_list(trials: Trials, alone: Trial) -> Iterator[Finding]:
    members = (_BEFORE, subject(), _AFTER)
    listed = Feature.LISTS in trials.profile.features
    trial = trials.play(ListNode(children=members)) if listed else trials.play(*members)
    steps = [event for event in only(Heard, trial.played.events) if event.hook is Hook.STEP]
    before, after = ([event for event in steps if event.probe == probe.name] for probe in (_BEFORE, _AFTER))
    if trials.under_evaluation and any(event.view.parent is None for event in before):
        return  # the framework's list loses the parent, which is not this callback's fault
    yield from trial.crashes("In a list")
    for earlier, later in zip(before, after, strict=False):
        offered = sorted(trials.profile.hooks[Hook.STEP])
        kept = {value: getattr(later.view, value) for value in offered if getattr(earlier.view, value)}
        if lost := [value for value, seen in kept.items() if seen is None]:
            yield trial.at(
                later, f"The callback after it no longer saw {', '.join(lost)}. Locals are shared."
            )
            return


def _as_a_child(trials: Trials, alone: Trial) -> Iterator[Finding]:
    if Feature.EVERY_N in trials.profile.features and not trials.under_evaluation:
        trial = trials.play(EveryNNode(name="trigger", period=2, child=subject()))
        refused = isinstance(trial.played.error, ValueError) and not training_steps(trial.played.events)
        if not refused:
            yield from trial.crashes("As a trigger's child, which hears no rollout hooks and only some steps")


def _second_run(trials: Trials, alone: Trial) -> Iterator[Finding]:
    for mode, feature in (("continue", Feature.CONTINUE), ("restart", Feature.RESTART)):
        if feature in trials.profile.features:
            trial = trials.play(subject(), then=(mode,))
            if crash := next(trial.crashes(f"In a second run that {mode}s the count"), None):
                yield crash
                return


def _forwards(trials: Trials, alone: Trial) -> Iterator[Finding]:
    if CHILD in trials.wanted:
        yield from forwards_hooks(trials, alone)


def _passive(trials: Trials, alone: Trial) -> Iterator[Finding]:
    without = trials.play().played.events
    if Feature.WEIGHTS not in trials.profile.features or difference(without, trials.play().played.events):
        raise InputError(
            f"{trials.profile.name} hides its weights, or does not repeat itself under one seed.",
            "check `passive` with a trainer that does neither.",
        )
    if found := difference(alone.played.events, without):
        yield alone.at(
            found[0],
            f"It changed the {found[1]}. Look for a stop, a write to weights or locals, or a draw from a "
            "global random generator.",
        )


def _returns(trials: Trials, alone: Trial) -> Iterator[Finding]:
    none_stops = trials.profile.dialect.none_means == "stop"
    for trial in trials.done:
        for call, vote in enumerate(trial.votes, 1):
            if _stops_by_accident(vote, none_stops):
                yield Finding(
                    f"Its step hook returned {vote!r} in call {call}, which stops training. Return True on "
                    "each path that goes on, and False to stop."
                )
                return


def _stops_by_accident(vote: Any, none_stops: bool) -> bool:
    if vote is None:
        return none_stops
    if hasattr(vote, "dtype"):  # NumPy's and torch's
        values = array(vote)
        return values.size == 1 and values.dtype != bool and not values.item()
    return vote is not False and not vote


_Check = Callable[[Trials, Trial], Iterator[Finding]]
# `returns` is last, because it reads what the step hook returned in all the others.
_CHECKS: dict[str, _Check] = {
    "three-envs": _three_envs,
    "in-a-list": _in_a_list,
    "as-a-child": _as_a_child,
    "second-run": _second_run,
    "forwards": _forwards,
    "passive": _passive,
    "returns": _returns,
}


def _chosen(skip: Collection[str], passive: bool) -> dict[str, _Check]:
    skipped = {skip} if isinstance(skip, str) else set(skip)
    if unknown := sorted(skipped - _CHECKS.keys()):
        raise InputError(f"There is no check {unknown[0]!r} to skip.", f"use any of: {', '.join(_CHECKS)}.")
    return {n: check for n, check in _CHECKS.items() if n not in skipped and (passive or n != "passive")}
