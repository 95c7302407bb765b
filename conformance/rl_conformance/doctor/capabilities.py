"""The hooks, values and features that traces show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.counters import data_hook
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.core.errors import TargetError
from rl_conformance.doctor.examiner import Examiner
from rl_conformance.generation import KINDS
from rl_conformance.profile import Feature, Hook, Profile, Value
from rl_conformance.profile.values import JUDGED_IN
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.trace import EventLog
from rl_conformance.trace.loop import Heard, ModeChanged, Ready, Reported, RunEnd, Update
from rl_conformance.trace.runs import only

Offer = tuple[Hook, Value]
_SECOND_RUNS = {Feature.CONTINUE: "counting.continue", Feature.RESTART: "counting.restart"}


def fired_by_adapter(traces: Sequence[EventLog]) -> Iterator[str]:
    """A finding if any hook came with none of the framework's code on the stack."""
    hooks = {event.hook for trace in traces for event in only(Heard, trace) if event.by_adapter}
    if hooks:
        yield (
            f"The adapter fires {_names(hook for hook in Hook if hook in hooks)} itself, so the suite would "
            "judge the adapter and not the framework. Call the probe only from hooks that the framework "
            "calls, and leave a hook that it lacks out of the profile."
        )


def fit_hooks(examiner: Examiner, profile: Profile) -> tuple[Profile, list[str]]:
    """The profile with the hooks that were heard and the values that were seen, and what changed."""
    always, ever = _seen(examiner, profile)
    findings = []
    if new := [hook for hook in Hook if hook in ever and hook not in profile.hooks]:
        findings.append(f"The trace shows hooks that the profile does not declare: {_names(new)}.")
    if silent := [hook for hook in Hook if hook in profile.hooks and hook not in ever]:
        findings.append(
            f"No probe ever heard {_names(silent)}. Pass that on, or take it out of the profile. If the "
            "framework should have called it, keep it: the suite will report that."
        )
    kept = {hook: profile.hooks.get(hook, frozenset()) for hook in Hook if hook in ever}
    unseen = [(hook, value) for hook, values in kept.items() for value in sorted(values - ever[hook])]
    if unseen:
        findings.append(f"The profile declares values that were never seen: {_offers(unseen)}.")
    spare = [(hook, v) for hook in kept for v in sorted(always[hook] - kept[hook]) if hook in JUDGED_IN[v]]
    if spare:
        findings.append(f"The trace shows values that go unjudged until they are declared: {_offers(spare)}.")
    hooks = {hook: values & ever[hook] | {v for h, v in spare if h is hook} for hook, values in kept.items()}
    return replace(profile, hooks=hooks), findings


def _seen(examiner: Examiner, profile: Profile) -> tuple[dict[Hook, set[Value]], dict[Hook, set[Value]]]:
    """For each hook, the values that came in each call, and those that came in any."""
    always: dict[Hook, set[Value]] = defaultdict(lambda: set(JUDGED_IN))
    ever: dict[Hook, set[Value]] = {}
    for case in examiner.cases(profile, LoopCase):
        assert isinstance(case, LoopCase)
        for event in only(Heard, case.trace):
            seen = {value for value in JUDGED_IN if getattr(event.view, value) is not None}
            ever.setdefault(event.hook, set()).update(seen)
            if event.probe in case.listeners:  # what a trigger's child lacks is the trigger's fault
                always[event.hook] &= seen | {"parent", "score"}
    return {hook: always[hook] & values for hook, values in ever.items()}, ever


def fit_features(examiner: Examiner, profile: Profile) -> tuple[Profile, list[str]]:
    """The profile with the features that showed though they were not declared, and what changed."""
    traces = examiner.loop_traces(profile)
    if not traces:
        return profile, []
    events = [event for trace in traces for event in trace]
    weights = any(ready.weights for ready in only(Ready, traces[0]))
    shown = {
        Feature.WEIGHTS: weights,
        Feature.SEEDED: weights and _follows_its_seed(examiner, profile),
        # An adapter may watch an optimizer in scenarios with checkpoints alone, for its state.
        Feature.UPDATES: only(Update, traces[0]),
        Feature.OPTIMIZER_STATE: any(ready.optimizer for ready in only(Ready, events)),
        Feature.POLICY_MODE: Feature.EVALUATION in profile.features and only(ModeChanged, events),
        Feature.SCORE: any("score" in report.values for report in only(Reported, events)),
    }
    new = [feature for feature, seen in shown.items() if seen and feature not in profile.features]
    new += [f for f in _SECOND_RUNS if f not in profile.features and _second_run_works(examiner, profile, f)]
    if not new:
        return profile, []
    finding = f"The trace shows features that the profile does not declare: {_names(new)}."
    return replace(profile, features=profile.features.union(new)), [finding]


def _follows_its_seed(examiner: Examiner, profile: Profile) -> bool:
    def weights(seed: int, attempt: int) -> str | None:
        scenario = replace(KINDS[LoopScenario].smoke(profile), seed=seed)
        return only(RunEnd, examiner.traces.play(scenario, attempt))[-1].weights

    return weights(1, 0) == weights(1, 1) != weights(2, 0)


def _second_run_works(examiner: Examiner, profile: Profile, feature: Feature) -> bool:
    if data_hook(profile) is None:
        return False  # without a counter, both kinds of second run look alike
    try:
        wider = replace(profile, features=profile.features | {feature})
        all_counts = examiner.counts(wider, [CONTRACTS[_SECOND_RUNS[feature]]])
        ends = [end for trace in examiner.loop_traces(wider) for end in only(RunEnd, trace)[1:]]
    except TargetError:
        return False  # the adapter never promised to cope with this
    return not all_counts[0].smallest and all(end.outcome != "raised" for end in ends)


def _names(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))


def _offers(offers: Iterable[Offer]) -> str:
    by_hook = defaultdict(list)
    for hook, value in offers:
        by_hook[hook].append(value)
    return "; ".join(f"{_names(values)} in {hook}" for hook, values in by_hook.items())
