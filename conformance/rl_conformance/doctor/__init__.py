"""Comparing what a variant declares with what its traces show."""

from dataclasses import dataclass
from functools import partial

from rl_conformance.doctor.capabilities import fired_by_adapter, fit_features, fit_hooks
from rl_conformance.doctor.dialect import fit_dialect
from rl_conformance.doctor.examiner import Examiner
from rl_conformance.doctor.formatting import ChoiceSpelling, python_choice
from rl_conformance.doctor.mistakes import usual_mistakes
from rl_conformance.engine.target import Target
from rl_conformance.profile import Profile, contradiction
from rl_conformance.scenario import Scenario
from rl_conformance.trace import EventLog


@dataclass(frozen=True)
class Diagnosis:
    """What was found out about one variant.

    Attributes:
        scenario: The simplest scenario.
        trace: Its trace.
        observed: The profile that fits the traces best.
        findings: What to change in the adapter, a sentence or two each.
        violated: The contracts that fail under the observed profile too, bundled known failures aside.
    """

    scenario: Scenario
    trace: EventLog
    observed: Profile
    findings: list[str]
    violated: list[str]


def diagnose(target: Target, declared: Profile, spell: ChoiceSpelling = python_choice) -> Diagnosis:
    """Play the fixed scenarios, and fit a profile to them. Raises `TargetError` for a broken adapter."""
    examiner = Examiner(target, declared)
    scenario, trace = examiner.smoke()
    findings = list(fired_by_adapter(examiner.loop_traces(declared, locate=True)))
    mistakes = usual_mistakes(examiner, declared)
    profile, findings = declared, findings + mistakes
    # A dialect that is fitted to such a mistake would only mislead.
    for fit in (
        (fit_hooks, fit_features)
        if mistakes
        else (fit_hooks, fit_features, partial(fit_dialect, spell=spell))
    ):
        profile, more = fit(examiner, profile)
        findings += more
        if reason := contradiction(profile):
            findings.append(f"The observed profile cannot hold as it is: {reason}.")
            return Diagnosis(scenario, trace, profile, findings, [])
    return Diagnosis(scenario, trace, profile, findings, list(examiner.judge(profile).violated))
