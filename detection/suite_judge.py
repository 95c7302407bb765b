"""The suite as the judge of a mutant. It plays only the scenarios that call the changed function."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from types import FrameType

from mutants import Function, Subject

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.core.errors import TargetError
from rl_conformance.core.serialization import Record
from rl_conformance.engine.counts import Counts, Traces, try_smoke
from rl_conformance.engine.target import Launch, Target
from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import pool
from rl_conformance.known_failures.bundled import bundled_failures
from rl_conformance.profile import Profile
from rl_conformance.scenario.loop import LoopScenario

SURVIVED = "survived"


class Played(Record, frozen=True, kw_only=True):
    """What one scenario does on the unchanged code: the functions called, and the contracts exercised."""

    variant: str
    scenario: LoopScenario
    functions: frozenset[Function]
    contracts: frozenset[str]


def survey(subject: Subject) -> list[Played]:
    """Play each scenario of the standard depth on the unchanged code, which must pass."""
    played = []
    for traces in _variants(subject):
        for scenario in pool(KIND, traces.profile, "standard", 0):
            assert isinstance(scenario, LoopScenario)
            all_counts = _counts(traces.profile)
            with _calls(subject) as functions:
                traces.forget()
                case = traces.case(LoopCase, scenario)
                for counts in all_counts:  # some play a second scenario, to compare with
                    counts.add(case)
            if violated := _violated(all_counts):
                raise SystemExit(f"The unchanged code violates {violated}: {scenario.describe()}")
            exercised = frozenset(counts.contract.id for counts in all_counts if counts.exercised)
            name = traces.profile.name
            played.append(
                Played(variant=name, scenario=scenario, functions=frozenset(functions), contracts=exercised)
            )
    return played


def verdict(subject: Subject, changed: Function, unchanged: list[Played]) -> str:
    """The first contract that is violated, or that is no longer exercised."""
    try:
        for traces in _variants(subject):
            own = [each for each in unchanged if each.variant == traces.profile.name]
            all_counts = _counts(traces.profile)
            try_smoke(traces, KIND)
            for each in own:
                if changed in each.functions:
                    case = traces.case(LoopCase, each.scenario)
                    for counts in all_counts:
                        counts.add(case)
                    if violated := _violated(all_counts):
                        return violated
            due = {name for each in own for name in each.contracts}
            due -= {name for each in own if changed not in each.functions for name in each.contracts}
            for counts in all_counts:
                if counts.contract.id in due and not (counts.exercised or counts.contract.shown_by):
                    return f"{counts.contract.id} not exercised"
    except TargetError:
        return "error"
    return SURVIVED


def _variants(subject: Subject) -> Iterator[Traces]:
    with closing(Target(subject.target, Launch([os.getcwd()], in_process=True))) as target:
        yield from (Traces(target, each) for each in target.hello.variants if each.name in subject.variants)


def _counts(profile: Profile) -> list[Counts]:
    known_failures = bundled_failures(profile)
    return [
        Counts(contract, [known for known in known_failures if known.entry.contract == name])
        for name, contract in CONTRACTS.items()
        if contract.case is LoopCase and not contract.lacking(profile)
    ]


def _violated(all_counts: list[Counts]) -> str | None:
    return next((counts.contract.id for counts in all_counts if None in counts.smallest), None)


@contextmanager
def _calls(subject: Subject) -> Iterator[set[Function]]:
    files = {str(Path(subject.package, file).resolve()): file for file in subject.files}
    called: set[Function] = set()

    def note(frame: FrameType, event: str, argument: object) -> None:
        if file := files.get(frame.f_code.co_filename):
            called.add((file, frame.f_code.co_firstlineno))

    sys.settrace(note)
    try:
        yield called
    finally:
        sys.settrace(None)
