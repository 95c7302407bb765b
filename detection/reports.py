"""Run the suite on rebuilt public bug reports: `python detection/reports.py [CLASS...]`.

First each class must show its symptom without the suite, and its base must not. Then the suite judges it at
the standard depth. It is caught if it gets a violation or advice that its base does not have, for the
reported reason: reports.toml names that violation.

Prints a Markdown table. Exits with 1 if an outcome is not the one in reports.toml.
"""

import argparse
import re
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import rebuilt
import tomlkit
from symptoms import SYMPTOMS

from rl_conformance.contracts import CONTRACTS
from rl_conformance.core.serialization import Record, from_plain
from rl_conformance.engine.judge import Judge, NotJudged, Settings
from rl_conformance.engine.target import Launch, Target
from rl_conformance.results.verdicts import Result

HERE = Path(__file__).resolve().parent
_AT_FIRST = {"failed": "Caught", "advice": "Advice", "missed": "Missed"}


class BugReport(Record, frozen=True, kw_only=True):
    """A public report of a bug.

    Attributes:
        address: Where it is.
        bug: What was wrong.
        rebuilt: The class in rebuilt.py that has the bug.
        differs: How that class departs from the report.
        needs: Instead of a class: the feature that neither host has. Such a bug counts as missed.
        first_try: A MUST `failed`, there was `advice`, or the suite `missed` it. This never changes.
        contract: The one that catches it today.
        problem: A regular expression that tells this bug from other violations of the contract.
        missed: Instead of those two: why the suite cannot see it.
    """

    address: str
    bug: str
    rebuilt: str = ""
    differs: str = ""
    needs: str = ""
    first_try: Literal["failed", "advice", "missed"]
    contract: str = ""
    problem: str = ""
    missed: str = ""


def reports() -> list[BugReport]:
    """All that reports.toml lists."""
    listed = tomlkit.parse((HERE / "reports.toml").read_text("utf-8")).unwrap()["report"]
    return from_plain(listed, list[BugReport])


class Violations(dict[type, dict[str, Result]]):
    """For each class, by contract, the results that no known failure excuses. Each class is judged once."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def __missing__(self, algorithm: type) -> dict[str, Result]:
        (profile,) = [each for each in self.target.hello.variants if each.name == algorithm.__name__]
        judge = Judge(self.target, profile, Settings())
        self[algorithm] = found = {}
        for contract in CONTRACTS.values():
            with suppress(NotJudged):
                if (result := judge.verdict(contract)).status in ("failed", "advice", "error"):
                    found[contract.id] = result
        return found


def problem(result: Result) -> str:
    return result.evidence.problem if result.evidence else result.message


def outcome(report: BugReport, violations: Violations) -> tuple[bool, str]:
    """Whether the outcome is the listed one, and the outcome in words."""
    if report.needs:
        return True, f"**Missed.** Neither host has {report.needs}."
    faulty = getattr(rebuilt, report.rebuilt)
    if not SYMPTOMS[faulty](faulty) or SYMPTOMS[faulty](faulty.__base__):
        return False, "**The symptom does not tell the class from its base.**"
    new = {name: each for name, each in violations[faulty].items() if name not in violations[faulty.__base__]}
    if report.missed and not new:
        return True, f"**Missed.** {report.missed}"
    if (result := new.get(report.contract)) and re.search(report.problem, problem(result)):
        return True, f"`{result.contract}` ({result.level}): {problem(result)}"
    found = [f"`{name}` ({each.status}): {problem(each)}" for name, each in new.items()]
    return False, f"**Not as listed.** {'; '.join(found) or 'Nothing new is violated.'}"


def main() -> int:
    """Try the reports whose classes are named, or all."""
    known = reports()
    classes = [report.rebuilt for report in known if report.rebuilt]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="CLASS", help=f"any of: {', '.join(classes)}")
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in classes]:
        parser.error(f"reports.toml has no {', '.join(unknown)}. It has: {', '.join(classes)}.")
    chosen = [report for report in known if not names or report.rebuilt in names]
    surprises = 0
    print("| Report | Bug | First try | The suite today |\n|---|---|---|---|")
    with closing(Target("rebuilt", Launch([str(HERE)]))) as target:
        violations = Violations(target)
        for report in chosen:
            as_listed, words = outcome(report, violations)
            surprises += not as_listed
            *_, project, _, number = report.address.split("/")
            link = f"[{project} {number}]({report.address})"
            print(f"| {link} | {report.bug} | {_AT_FIRST[report.first_try]} | {words} |", flush=True)
    if surprises:
        print(f"\nNot as listed: {surprises}.")
        return 1
    at_first = sum(report.first_try != "missed" for report in chosen)
    today = sum(bool(report.contract) for report in chosen)
    print(f"\nOf {len(chosen)}, the first try caught {at_first}, and the suite now catches {today}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
