"""The dialect under which most contracts hold."""

from collections.abc import Iterator
from itertools import product
from typing import get_args, get_type_hints

from msgspec.structs import asdict, replace

from rl_conformance.contracts import CONTRACTS
from rl_conformance.doctor.examiner import Examiner
from rl_conformance.doctor.formatting import ChoiceSpelling
from rl_conformance.engine.tightening import TELLING, Change, tighter
from rl_conformance.profile import Cadence, Dialect, Profile, contradiction

# The adapter and the witness act on these, so a trace says nothing about their other values.
# Only a framework's docs tell terms that are `taken` from a bug.
_GIVEN = ("stop_channel", "stop_hook", "groups", "lag_unit", "returned_terms", "hook_delivery")
_MOST_STOP_STEPS = 16
_NAMED = 4
_MOST_LAG = 4
# Trying a choice is slow, so these are tried only where a contract is violated whose id begins like this.
_CURES: dict[str, str | tuple[str, ...]] = {
    **dict.fromkeys(("budget_unit", "rounds_to"), "counting.budget"),
    "timestep_unit": "counting.timesteps",
    "update_unit": "counting.updates",
    "lag": ("counting.step-per-env-step", "ordering.start-end-once", "ordering.rollouts-bracketed"),
    "load_counters": "state.counters-resume",
    "truncated_reward": "locals.",
    "every_n": "triggers.cadence",
    "evaluation": "evaluation.cadence",
    "evaluation_actions": "evaluation.mode",
    "checkpoints": "state.save-once",
}


def fit_dialect(examiner: Examiner, declared: Profile, spell: ChoiceSpelling) -> tuple[Profile, list[str]]:
    """The profile with each choice changed that makes more contracts hold, and what changed."""
    profile = declared
    while better := _best_repair(examiner, profile):
        profile = better
    if "events.synchronous" in examiner.judge(profile).violated:  # the other value makes no contract hold
        profile = _with(profile, {"delivery": "queued"})
    repaired = profile
    for choice in TELLING:
        change = tighter(examiner.traces, profile, choice, examiner.scenarios(profile))
        if change and examiner.judge(strict := _with(profile, change)).held >= examiner.judge(profile).held:
            profile = strict
    findings = []
    if wrong := _differences(declared.dialect, repaired.dialect, spell):
        cured = [c for c in examiner.judge(declared).violated if c not in examiner.judge(repaired).violated]
        findings.append(
            f"The trace fits {wrong}. If that is by design, declare it. If not, it is a bug: see "
            f"{', '.join(cured[:_NAMED])}."
        )
    if loose := _differences(repaired.dialect, profile.dialect, spell):
        findings.append(f"The framework keeps to more than the dialect claims: {loose}.")
    return profile, findings


def _best_repair(examiner: Examiner, profile: Profile) -> Profile | None:
    verdicts = examiner.judge(profile)
    best, most = None, len(verdicts.held)
    for choice, alternatives in _alternatives(profile):
        uncured = {
            name: case for name, case in verdicts.violated.items() if name.startswith(_CURES.get(choice, ""))
        }
        for other in (_with(profile, change) for change in alternatives):
            if not uncured:
                break
            if contradiction(other):
                continue
            # Judging all contracts takes a while, so first see that it cures one that no nearer choice did.
            cured = [
                name
                for name, suspect in uncured.items()
                if not CONTRACTS[name].lacking(other)
                and not examiner.violates(other, CONTRACTS[name], suspect)
            ]
            if not cured:
                continue
            held = examiner.judge(other).held
            if len(held) > most and held.intersection(cured):
                best, most = other, len(held)
            if held > verdicts.held:
                uncured = {name: suspect for name, suspect in uncured.items() if name not in held}
    return best


def _alternatives(profile: Profile) -> Iterator[tuple[str, list[Change]]]:
    """For each choice, its other values, the nearest or the strictest first."""
    dialect = profile.dialect
    for name, kind in get_type_hints(Dialect).items():
        values = [value for value in get_args(kind) if value not in (getattr(dialect, name), "offline")]
        if kind is Cadence:
            yield name, [{name: cadence} for cadence in _cadences(getattr(dialect, name), profile)]
        elif name == "stop_latency":
            fixed = [{name: value, "stop_steps": 0} for value in get_args(kind) if value != "bounded"]
            yield name, fixed + [{name: "bounded", "stop_steps": n} for n in range(1, _MOST_STOP_STEPS + 1)]
        elif name == "lag":
            yield name, [*({name: n} for n in range(1, _MOST_LAG + 1)), {name: 1, "lag_unit": "rollouts"}]
        elif name == "budget_unit":
            yield name, [{name: unit, "budget": rule} for unit in values for rule in ("exact", "rounds_up")]
        elif name not in _GIVEN:
            yield name, [{name: value} for value in values]


def _cadences(declared: Cadence, profile: Profile) -> list[Cadence]:
    choices = {name: get_args(kind) or (False, True) for name, kind in get_type_hints(Cadence).items()}
    # Most units differ from these only where the budget counts them too.
    units = ("calls", "timesteps", "rollouts", declared.unit, profile.dialect.budget_unit)
    choices["unit"] = tuple(dict.fromkeys((*units, "epochs") if profile.limits.max_epoch > 1 else units))
    cadences = (Cadence(**dict(zip(choices, values, strict=True))) for values in product(*choices.values()))
    return sorted(cadences, key=lambda other: len(asdict(other).items() - asdict(declared).items()))[1:]


def _with(profile: Profile, change: Change) -> Profile:
    return replace(profile, dialect=replace(profile.dialect, **change))


def _differences(old: Dialect, new: Dialect, spell: ChoiceSpelling) -> str:
    changed = ((name, getattr(old, name), value) for name, value in asdict(new).items())
    return " and ".join(spell(name, a, b) for name, a, b in changed if a != b)
