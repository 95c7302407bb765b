"""Running a variant's scenarios of one kind, and keeping count of what each contract made of them."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from rl_conformance.contracts.base import Case, Check, Contract
from rl_conformance.core.errors import TargetError
from rl_conformance.core.serialization import to_json
from rl_conformance.engine.target import Target
from rl_conformance.generation.kind import Kind
from rl_conformance.known_failures.entries import KnownFailure
from rl_conformance.profile import Profile
from rl_conformance.scenario import Scenario
from rl_conformance.trace import EventLog

_CACHED_TRACES = 400


class Traces:
    """One variant's traces, cached by scenario, so that all contracts share each run."""

    def __init__(self, target: Target, profile: Profile) -> None:
        self.target, self.profile = target, profile
        self._cache: OrderedDict[tuple[bytes, int], EventLog] = OrderedDict()

    def play(self, scenario: Scenario, attempt: int = 0, *, locate: bool = False) -> EventLog:
        """The trace of a scenario's n-th attempt. One that locates its events is always run anew."""
        key = (to_json(scenario), attempt)
        if locate or key not in self._cache:
            self._cache[key] = self.target.play(self.profile, scenario, locate=locate)
            if len(self._cache) > _CACHED_TRACES:
                self._cache.popitem(last=False)
        return self._cache[key]

    def forget(self) -> None:
        """Free the cache."""
        self._cache.clear()

    def case(self, kind: type[Case], scenario: Scenario, *, locate: bool = False) -> Case:
        """A scenario with its trace."""
        return kind(self.profile, scenario, self.play(scenario, locate=locate), self.play)


@dataclass(frozen=True)
class Violation:
    """A check that failed, and where."""

    scenario: Scenario
    trace: EventLog
    check: Check

    @property
    def size(self) -> tuple[int, int]:
        """A case that involves less is easier to read, even if it is a little longer."""
        return len(self.scenario.tags()), len(self.trace)


@dataclass
class Counts:
    """What one contract has made of the scenarios so far.

    Attributes:
        contract: The contract.
        known_failures: Its known failures, the user's first.
        exercised: The number of scenarios in which its premise occurred.
        smallest: The smallest violation under each excuse, and under None where there is none.
        problems: The text of each violation that has no excuse.
        reached: The codes of all checks so far.
        unseen: Why the witness could not see enough for a check, if that has happened.
    """

    contract: Contract
    known_failures: Sequence[KnownFailure]
    exercised: int = 0
    smallest: dict[KnownFailure | None, Violation] = field(default_factory=dict)
    problems: set[str] = field(default_factory=set)
    reached: set[str] = field(default_factory=set)
    unseen: str = ""

    def add(self, case: Case) -> None:
        """Judge one more case."""
        checks = list(self._checks(case))
        self.unseen = next((check.unseen for check in checks if check.unseen), self.unseen)
        checks = [check for check in checks if not check.unseen]
        self.exercised += bool(checks)
        self.reached.update(check.code for check in checks)
        self.problems |= {c.problem for c in checks if c.problem and not self._known_failure(case, c)}
        for known, violation in self.violations(case, checks).items():
            if known not in self.smallest or violation.size < self.smallest[known].size:
                self.smallest[known] = violation

    def violations(
        self, case: Case, checks: Iterable[Check] | None = None
    ) -> dict[KnownFailure | None, Violation]:
        """A case's first violation under each excuse, and the first that has none."""
        found: dict[KnownFailure | None, Violation] = {}
        for check in self._checks(case) if checks is None else checks:
            if check.problem is not None:
                known = self._known_failure(case, check)
                if known not in found or check.event.index < found[known].check.event.index:
                    found[known] = Violation(case.scenario, case.trace, check)
        return found

    def _known_failure(self, case: Case, check: Check) -> KnownFailure | None:
        return next(
            (known for known in self.known_failures if known.entry.covers(case.scenario, check)), None
        )

    def _checks(self, case: Case) -> Iterable[Check]:
        return self.contract.check(case) if case.concerns(self.contract.id) else ()


def run_scenarios(
    traces: Traces,
    kind: Kind,
    scenarios: Sequence[Scenario],
    all_counts: Sequence[Counts],
    progress: Callable[[int, int], None],
) -> None:
    """Try the smoke scenario, then add each scenario to each count. Raises `TargetError`."""
    smoke = kind.smoke(traces.profile)
    if broken := kind.broken(traces.play(smoke, locate=True)):
        raise TargetError(*broken, f"Case: {smoke.describe()}.\n{traces.target.output()}".strip())
    for done, scenario in enumerate(scenarios, 1):
        case = traces.case(all_counts[0].contract.case, scenario)
        for counts in all_counts:
            counts.add(case)
        progress(done, len(scenarios))
