"""What all renderings share: a section for each target, its counts, and its findings."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from rl_conformance.contracts import BUNDLED
from rl_conformance.core.escaping import harmless, one_line
from rl_conformance.reports.report import Environment, Report
from rl_conformance.results.verdicts import STATUSES, Result, Status, TargetInfo

WORST_FIRST: tuple[Status, ...] = ("error", "failed", "advice", "known", "passed")


def message_lines(result: Result) -> list[str]:
    """A result's message. One that was read from a file may hold anything."""
    return [harmless(line) for line in result.message.split("\n")]


def family(result: Result) -> str:
    """The part of its contract's id before the dot."""
    return result.contract.partition(".")[0]


def rule(result: Result) -> str:
    """Its contract's rule; empty for one that only a later release has."""
    return BUNDLED[result.contract].rule if result.contract in BUNDLED else result.rule


def look_at(result: Result) -> str:
    """Where its contract says that the cause of a violation usually is."""
    return BUNDLED[result.contract].look_at if result.contract in BUNDLED else result.look_at


def counts(results: Iterable[Result]) -> dict[Status, int]:
    """How many results have each status that occurs."""
    counted = Counter(result.status for result in results)
    return {status: counted[status] for status in STATUSES if counted[status]}


def heading(info: TargetInfo) -> str:
    """Such as "mypkg 1.4.0 (found through its file)"."""
    name = f"{info.name} {info.version}".strip()
    return one_line(f"{name} (found through {info.found or info.target})")


@dataclass(frozen=True)
class Cause:
    """Results with one cause."""

    results: Sequence[Result]

    @property
    def first(self) -> Result:
        """The one that stands for all."""
        return self.results[0]

    @property
    def contracts(self) -> list[str]:
        """Their ids. A target that could not be started has none."""
        return _names(result.contract for result in self.results)

    @property
    def variants(self) -> list[str]:
        """Their names."""
        return _names(result.variant for result in self.results)

    @property
    def remark(self) -> str:
        """What a result without evidence says, less the line that only names the target."""
        lines = message_lines(self.first)
        return lines[1] if self.first.variant and lines[1:] else lines[0]


@dataclass(frozen=True)
class Section:
    """One target in one run. It has no `info` if it could not be started."""

    target: str
    run: Environment
    info: TargetInfo | None
    results: Sequence[Result]

    @property
    def title(self) -> str:
        """Such as "mypkg 1.4.0", with its environment in a merged report."""
        name = f"{self.info.name} {self.info.version}".strip() if self.info else self.target
        return one_line(f"{name} in {self.run.name}" if self.run.name else name)

    @property
    def about(self) -> str:
        """How the target was found and judged."""
        found = [f"found through {self.info.found or self.target}"] if self.info else []
        settings = [f"depth {self.run.depth}", f"seed {self.run.seed}"] if self.run.depth else []
        return one_line(", ".join(found + settings + ["strict"] * self.run.strict))

    @property
    def variants(self) -> list[str]:
        """The variants that have a result, as they are spelled."""
        return list(dict.fromkeys(result.variant for result in self.results if result.variant))

    def families(self) -> dict[str, list[Result]]:
        """The verdicts on contracts, by family."""
        grouped = defaultdict(list)
        for result in self.results:
            if result.contract:
                grouped[family(result)].append(result)
        return grouped

    def fails(self, result: Result) -> bool:
        """Whether this result failed its run."""
        return result.fails(strict=self.run.strict)

    def findings(self) -> list[Cause]:
        """All that is more than a plain pass or a skip, the worst first."""
        notable = [
            result
            for status in WORST_FIRST
            for result in self.results
            if result.status == status and (status != "passed" or result.message)
        ]
        by_cause = defaultdict(list)
        for result in notable:
            by_cause[_cause_key(result)].append(result)
        # A listed reason names one defect. Elsewhere, like words count only where the variants agree too.
        return [
            Cause(alike)
            for results in by_cause.values()
            for alike in ([results] if results[0].reason else by_variants(results))
        ]


def sections(report: Report) -> list[Section]:
    """One for each target of each run."""
    own = Environment(name="", depth=report.depth, seed=report.seed, strict=report.strict)
    runs = {run.name: run for run in report.environments}
    infos = {(info.environment, info.target): info for info in report.targets}
    results = defaultdict(list)
    for result in report.results:
        results[result.environment, result.target].append(result)
    return [
        Section(target, runs.get(environment, own), infos.get((environment, target)), found)
        for (environment, target), found in results.items()
    ]


def verdict(report: Report) -> tuple[Status, str]:
    """The whole report in a few words, and the status whose colour they should have."""
    failing = sum(section.fails(result) for section in sections(report) for result in section.results)
    if failing:
        return "failed", f"{failing} failing"
    checked = {status: count for status, count in counts(report.results).items() if status != "unsupported"}
    if not checked:
        return "unsupported", "nothing checked"
    return "passed", ", ".join(f"{count} {status}" for status, count in checked.items())


def by_variants(results: Iterable[Result]) -> list[list[Result]]:
    """Groups that each hold all of their contracts for all of their variants."""
    by_contract = defaultdict(list)
    for result in results:
        by_contract[result.contract].append(result)
    groups: dict[frozenset[str], list[Result]] = defaultdict(list)
    for alike in by_contract.values():
        groups[frozenset(result.variant for result in alike)] += alike
    return list(groups.values())


def _cause_key(result: Result) -> Hashable:
    if result.evidence is None:
        return result.status, Cause([result]).remark
    # Variants differ in their smallest case, and so in its numbers, its callback and its slot.
    problem = re.sub(r"\d+|\b[A-Z]\b| \(\w+ child\)$", "", result.evidence.problem)
    return result.status, result.known_by, result.reason or problem


def _names(names: Iterable[str]) -> list[str]:
    return [one_line(name) for name in dict.fromkeys(names) if name]
