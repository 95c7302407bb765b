"""The dialect under which most contracts hold."""

from collections.abc import Iterator
from itertools import product
from typing import Any, get_args, get_type_hints

from msgspec.structs import asdict, replace

from rl_conformance.contracts import CONTRACTS
from rl_conformance.doctor.examiner import Examiner
from rl_conformance.doctor.formatting import literal
from rl_conformance.profile import Cadence, Dialect, Profile, contradiction

Change = dict[str, Any]
# The adapter and the witness act on these, so a trace says nothing about their other values.
_GIVEN = ("stop_channel", "stop_hook", "groups")
_MOST_STOP_STEPS = 16
_NAMED = 4
# A looser claim is not violated by a framework that keeps the strict one, so no violation points to these.
# Each has the contract that would tell them apart.
_STRICTEST = {"budget": ("exact", "counting.budget"), "stop_latency": ("at_once", "abort.stops")}


def fit_dialect(examiner: Examiner, declared: Profile) -> tuple[Profile, list[str]]:
    """The profile with each choice changed that makes more contracts hold, and what changed."""
    profile = declared
    while better := _best_repair(examiner, profile):
        profile = better
    if "events.synchronous" in examiner.judge(profile).violated:  # the other value makes no contract hold
        profile = _with(profile, {"delivery": "queued"})
    repaired = profile
    for name, (value, contract) in _STRICTEST.items():
        strict, held = _with(profile, {name: value}), examiner.judge(profile).held
        if strict == profile or contract not in held or examiner.violates(strict, CONTRACTS[contract]):
            continue
        if examiner.judge(strict).held >= held:
            profile = strict
    findings = []
    if wrong := _differences(declared.dialect, repaired.dialect):
        cured = [c for c in examiner.judge(declared).violated if c not in examiner.judge(repaired).violated]
        findings.append(
            f"The trace fits {wrong}. If that is by design, declare it. If not, it is a bug: see "
            f"{', '.join(cured[:_NAMED])}."
        )
    if loose := _differences(repaired.dialect, profile.dialect):
        findings.append(f"The framework keeps to more than the dialect claims: {loose}.")
    return profile, findings


def _best_repair(examiner: Examiner, profile: Profile) -> Profile | None:
    verdicts = examiner.judge(profile)
    best, most = None, len(verdicts.held)
    for alternatives in _alternatives(profile.dialect) if verdicts.violated else ():
        uncured = dict(verdicts.violated)
        for other in (_with(profile, change) for change in alternatives):
            # Judging all contracts takes a while, so first see that it cures one that no nearer choice did.
            cured = [
                name
                for name, suspect in uncured.items()
                if not CONTRACTS[name].lacking(other)
                and not examiner.violates(other, CONTRACTS[name], suspect)
            ]
            if not cured or contradiction(other):
                continue
            held = examiner.judge(other).held
            if len(held) > most and held.intersection(cured):
                best, most = other, len(held)
            if held > verdicts.held:
                uncured = {name: suspect for name, suspect in uncured.items() if name not in held}
    return best


def _alternatives(dialect: Dialect) -> Iterator[list[Change]]:
    """For each choice, its other values, the nearest or the strictest first."""
    for name, kind in get_type_hints(Dialect).items():
        if kind is Cadence:
            yield [{name: cadence} for cadence in _cadences(getattr(dialect, name))]
        elif name == "stop_latency":
            fixed = [{name: value, "stop_steps": 0} for value in get_args(kind) if value != "bounded"]
            yield fixed + [{name: "bounded", "stop_steps": n} for n in range(1, _MOST_STOP_STEPS + 1)]
        elif name not in _GIVEN:
            yield [{name: value} for value in get_args(kind) if value != getattr(dialect, name)]


def _cadences(declared: Cadence) -> list[Cadence]:
    choices = {name: get_args(kind) or (False, True) for name, kind in get_type_hints(Cadence).items()}
    cadences = (Cadence(**dict(zip(choices, values, strict=True))) for values in product(*choices.values()))
    return sorted(cadences, key=lambda other: len(asdict(other).items() - asdict(declared).items()))[1:]


def _with(profile: Profile, change: Change) -> Profile:
    return replace(profile, dialect=replace(profile.dialect, **change))


def _differences(old: Dialect, new: Dialect) -> str:
    changed = ((name, getattr(old, name), value) for name, value in asdict(new).items())
    return " and ".join(f"{name}={literal(b)} (declared: {literal(a)})" for name, a, b in changed if a != b)
