"""Whether the code that runs only every so many steps works."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from functools import partial

from rl_conformance.testing.cures import OWN_ENV, cure, mentions_env
from rl_conformance.testing.lines import Line
from rl_conformance.testing.long_runs import USUAL_PERIODS, Way, reached, run_long
from rl_conformance.testing.trials import Finding, Note, Trial, Trials

_GOAL = USUAL_PERIODS[-1]
_MOST_REAL_STEPS = 5_000
_SECONDS, _BRIEF_SECONDS, _SECONDS_TO_CONFIRM = 2.0, 0.3, 8.0
_MISTAKES = (LookupError, AttributeError, NameError, TypeError, ArithmeticError, NotImplementedError)
_HOW = {
    "real": "real steps",
    "replay": "steps, most of them replays of one rollout",
    "jump": "steps, most of them skipped by setting the counters forward",
}


def periods(trials: Trials, alone: Trial) -> Iterator[Finding | Note]:
    """It survives the usual periods, of up to 100,000 steps."""
    if trials.subject.under_evaluation:
        yield Note("it hears only evaluations", ran=False)
        return
    code = trials.subject.code
    ran_before = set(code.ran)
    # The replay is there to reach new lines, which another variant's has done if it could.
    replay_seconds = _SECONDS if code.unreached() and not trials.subject.has_run_long else _BRIEF_SECONDS
    trials.subject.has_run_long = True
    ways: tuple[Way, ...] = ("replay", "jump") if trials.kit.loop_hooks else ("real",)
    goal = _GOAL if trials.kit.loop_hooks else USUAL_PERIODS[0]
    suspect: tuple[Way, Trial] | None = None
    furthest = 0, ways[0]
    for way in ways:
        trial = run_long(trials, way, goal, seconds=replay_seconds if way == "replay" else _SECONDS)
        if not trial.crashed:
            furthest = max(furthest, (reached(trial), way))
            if trial.stopped and not suspect:
                yield Note(f"it stopped the run in step {reached(trial):,}")
                return
            if reached(trial) >= goal:
                break
        elif way == "real" or (suspect and suspect[1].site == trial.site):
            yield _judged(trials, *(suspect or (way, trial)), goal, ran_before)
            return
        elif reached(trial) > _MOST_REAL_STEPS:
            suspect = suspect or (way, trial)
        else:
            # A short cut can itself upset a callback, so what is cheap to confirm is run for real.
            real = run_long(trials, "real", goal, seconds=_SECONDS_TO_CONFIRM, until=reached(trial) + 100)
            if real.crashed:
                yield _judged(trials, "real", real, goal, ran_before, quickest=way)
                return
            furthest = max(furthest, (reached(real), "real"))
    if suspect:
        yield _judged(trials, *suspect, goal, ran_before).doubtful(
            "Only this short cut showed it, and may have caused it. A real run of that length would tell."
        )
    else:
        yield Note(f"{min(furthest[0], goal):,} {_HOW[furthest[1]]}")


def _judged(
    trials: Trials, way: Way, trial: Trial, goal: int, ran_before: set[Line], quickest: Way | None = None
) -> Finding:
    """Rare code may count on surroundings that the test lacks, so not each crash in it is a failure."""
    crash = next(trial.crashes(f"After {reached(trial):,} {_HOW[way]}"))
    error, site = trial.played.error, trial.site
    if error is None or site is None:
        return crash.doubtful()
    again = partial(run_long, way=quickest or way, steps=goal, seconds=_SECONDS, until=reached(trial) + 100)
    if advice := cure(trials, trial, again):
        return crash.doubtful(advice)
    if _is_on_purpose(error, site):
        return crash.doubtful("This may be its way to end training.")
    if isinstance(error, OSError | ImportError):
        return crash.doubtful("It may need a file, a package or a service that this test lacks.")
    if site in ran_before:
        return crash.doubtful("The line works in short runs, so the callback may be sized for those.")
    if mentions_env(trials, trial):
        return crash.doubtful(OWN_ENV)
    return crash


def _is_on_purpose(error: BaseException, site: Line) -> bool:
    """A watchdog raises when it has seen enough. Nobody means a lookup to fail, or each period to."""
    if isinstance(error, SystemExit):
        return True
    path, number = site
    if not linecache.getline(path, number).strip().startswith("raise") or isinstance(error, _MISTAKES):
        return False
    return type(error).__module__ != "builtins" or " % " not in linecache.getline(path, number - 1)
