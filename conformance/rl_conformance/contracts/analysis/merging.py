"""The updates of a trace, each with the terms that the probes returned and the terms that were reported."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.base import Check, expect
from rl_conformance.profile import Hook
from rl_conformance.trace.loop import Heard
from rl_conformance.trace.runs import RunRecord


@dataclass(frozen=True)
class Merge:
    """One update of one group.

    Attributes:
        calls: Each listener's train_step, in registration order.
        end: The train_end that reported it.
        number: Its place in the round, from 1.
        reported: The merged terms.
    """

    calls: list[Heard]
    end: Heard
    number: int
    reported: Mapping[str, float]

    @property
    def returned(self) -> dict[str, list[float]]:
        """The values that were returned under each key, in registration order."""
        values = defaultdict(list)
        for call in self.calls:
            for term in call.terms:
                values[term.key].append(float(term.value))
        return values

    def reports(self, key: str, wanted: float | None) -> Check:
        """The reported value of one key is this one."""
        return expect(
            self.end,
            f"{key} in update {self.number} of the round",
            seen=self.reported.get(key),
            wanted=wanted,
            code="term",
            key=key,
        )


def rounds(run: RunRecord, probe: str) -> Iterator[tuple[Heard, list[Heard]]]:
    """Each train_end that a probe heard, with its train_step calls of that group since the one before."""
    pending: dict[str | None, list[Heard]] = defaultdict(list)
    for event in run.heard(probe, Hook.TRAIN_STEP, Hook.TRAIN_END):
        if event.hook is Hook.TRAIN_STEP:
            pending[event.view.group].append(event)
        else:
            yield event, pending.pop(event.view.group, [])


def merges(case: LoopCase) -> Iterator[Merge]:
    """Each update whose round all listeners heard alike."""
    for run in case.runs:
        for heard in zip(*(rounds(run, probe) for probe in case.listeners), strict=False):
            end = heard[0][0]
            if len({len(calls) for _, calls in heard}) == 1:
                reported = end.view.step_losses or ()
                for index, calls in enumerate(zip(*(calls for _, calls in heard), strict=True)):
                    yield Merge(list(calls), end, index + 1, reported[index] if index < len(reported) else {})


def merged_as_declared(case: LoopCase, merge: Merge, *, equal_keys: bool) -> Iterator[Check]:
    """The keys that one probe returned, or those that several did, have the values of the dialect."""
    rule = case.dialect.equal_keys
    if case.scenario.has_equal_keys(case.profile) and any(p.reuses_terms for p in case.scenario.probes):
        return  # an object that an earlier merge has changed is loss.inputs-untouched's finding
    for key, values in merge.returned.items():
        if (len(values) > 1) == equal_keys and key not in case.profile.own_terms:
            yield merge.reports(key, sum(values) if rule == "sum" else values[0 if rule == "first" else -1])
