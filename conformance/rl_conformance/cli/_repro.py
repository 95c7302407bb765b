"""From a failure in a report to a script that has been run once, with its output at the top."""

from __future__ import annotations

import contextlib
import difflib
import os
import platform
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Protocol, runtime_checkable

from rl_conformance.contracts import CONTRACTS
from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import harmless, one_line
from rl_conformance.core.serialization import to_json
from rl_conformance.harness.discovery import find
from rl_conformance.harness.frameworks import frameworks
from rl_conformance.profile import Profile
from rl_conformance.reports.report import Report
from rl_conformance.reports.sections import rule
from rl_conformance.results.node_ids import node_id
from rl_conformance.results.verdicts import Result
from rl_conformance.scenario import saved
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.trace import timeline

SECONDS = 120
_EVENTS_SHOWN = 8
_WIDTH = 110


@runtime_checkable
class _WritesScripts(Protocol):
    """The adapter of a framework whose description has `scripts = true`."""

    def script(self, scenario: LoopScenario, contract: str | None) -> str | None:
        """Code that plays the scenario and checks the contract, if it can; with None, it prints events."""


class Script(NamedTuple):
    """The script, a line on what running it gave, and whether it did not do what it is meant to."""

    text: str
    outcome: str
    missed: bool


def select(report: Report, failure: str) -> Result:
    """The first violation that can get a script, and whose node id ends with `failure`."""
    scripted = {framework.name for framework in frameworks() if framework.scripts}
    family = {
        (info.environment, info.target, profile.name)
        for info in report.targets
        for profile in info.variants
        if any(origin.framework in scripted for origin in profile.origins)
    }
    violations = [result for result in report.results if result.evidence and result.contract in CONTRACTS]
    named = [
        r for r in violations if f"::{node_id(r.target, r.variant, r.contract)}".endswith(f"::{failure}")
    ]
    if not named:
        known = [one_line(f"{result.variant}::{result.contract}") for result in violations]
        nearest = difflib.get_close_matches(one_line(failure), known, 1, 0)
        raise InputError(
            f"The report holds no violation called {one_line(failure)}.",
            f"name one, such as {nearest[0]}." if nearest else "use the report of a run that found one.",
        )
    for result in named:
        if (result.environment, result.target, result.variant) in family:
            return result
    raise InputError(
        f"{one_line(named[0].target)} is not of the {_families()} family, so it gets no script.",
        "put the failure's ten lines, with their Replay line, in the bug report.",
    )


def bug_report(result: Result, folder: Path) -> Script:
    """Import the result's target from `folder`, write the script, and run it in a process of its own."""
    evidence = result.evidence
    assert evidence is not None
    scenario = saved.from_json(to_json(evidence.scenario))
    adapter, profile, subject = _adapter(result, folder)
    if not isinstance(scenario, LoopScenario) or scenario.skip_reason(profile):
        raise InputError(
            f"{subject} cannot play this failure's case.", "run the suite again for a new report."
        )
    packages = [*(origin.framework for origin in profile.origins), "torch", "gymnasium"]
    versions = ", ".join(f"{name} {sys.modules[name].__version__}" for name in packages)
    top = [
        f"{result.contract}, a rule of pytest-rl-conformance:",
        rule(result),
        "",
        f"Broken by {subject}. {result.reason}",
        f"Case: {evidence.case}.",
        f"Python {platform.python_version()}, {versions}.",
        "",
    ]
    outcome = f"{result.contract} has no check that fits in a script"
    if checking := adapter.script(scenario, result.contract):
        failed, said = _run(checking)
        # A crash is the failure only if the suite met the same one.
        if failed and (": saw " in said or said in evidence.problem):
            comment = [*top, "Output, with exit code 1:", f"    {said}"]
            return Script(_commented(comment, checking), f"The script fails with: {said}", missed=False)
        outcome = f"The script's check did not show the failure here ({said})"
    shown = [row for row in evidence.timeline if row.number <= evidence.marked][-_EVENTS_SHOWN:]
    found = timeline.lines(shown, evidence.marked, evidence.problem)
    comment = [
        *top,
        "This script plays the case and prints its events. It checks nothing. The suite saw:",
        *found,
    ]
    code = adapter.script(scenario, None) or ""
    failed, said = _run(code)
    outcome = f"{one_line(outcome)}, so this one only prints the case's events."
    return Script(
        _commented(comment, code),
        f"{outcome} It fails with: {said}" if failed else outcome,
        missed=failed or checking is not None,
    )


def _families() -> str:
    return " or ".join(framework.title for framework in frameworks() if framework.scripts)


def _commented(paragraphs: Sequence[str], code: str) -> str:
    """The code under a comment. An indented paragraph keeps its form."""
    lines = [
        line
        for text in map(harmless, paragraphs)
        for line in ([text] if text[:1].isspace() or not text else textwrap.wrap(text, _WIDTH - 2))
    ]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines) + "\n" + code


def _adapter(result: Result, folder: Path) -> tuple[_WritesScripts, Profile, str]:
    with contextlib.redirect_stdout(sys.stderr):  # the script may go to stdout
        hello, adapters = find(result.target, [str(folder), str(folder / "src")])
    subject = one_line(f"{f'{hello.name} {hello.version}'.strip()}, {result.variant}")
    if not isinstance(adapter := adapters.get(result.variant), _WritesScripts):
        raise InputError(
            f"Here, {subject} is no algorithm of the {_families()} family.",
            "run this in the folder and the environment in which the report was made.",
        )
    return adapter, next(profile for profile in hello.variants if profile.name == result.variant), subject


def _run(code: str) -> tuple[bool, str]:
    """Whether the code fails, and the last line that it prints about that."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "rl_bug_report.py").write_text(code, "utf-8")
        env = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch) | {"PYTHONIOENCODING": "utf-8"}
        env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))  # where the target was found
        argv = [sys.executable, "rl_bug_report.py"]
        try:
            done = subprocess.run(
                argv, cwd=scratch, env=env, capture_output=True, timeout=SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return True, f"it was still running after {SECONDS} s"
    if done.returncode == 0:
        return False, "it passed"
    lines = done.stderr.decode(errors="replace").strip().splitlines()
    return True, one_line(lines[-1]) if lines else f"exit code {done.returncode}"
