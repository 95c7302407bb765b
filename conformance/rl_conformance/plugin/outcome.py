"""Gathering the results of a session, and ending it with a summary, reports and an exit code."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from rl_conformance import reports
from rl_conformance.contracts import POSITIONS
from rl_conformance.core.errors import InputError
from rl_conformance.core.serialization import from_plain, to_plain
from rl_conformance.plugin.items import VerdictItem
from rl_conformance.plugin.request import Request
from rl_conformance.plugin.updating import Revision, write_revisions
from rl_conformance.reports.report import Report
from rl_conformance.reports.summary import summary
from rl_conformance.results.benchmarks import Overhead
from rl_conformance.results.node_ids import ROOT
from rl_conformance.results.verdicts import Result, TargetInfo


class Outcome:
    """Results ride on pytest's reports as plain data, so that they also reach an xdist controller."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.overheads: dict[str, Overhead] = {}  # by the variant's node id
        self._described: set[str] = set()
        self._targets: dict[str, TargetInfo] = {}
        self._results: list[Result] = []
        self._revisions: list[Revision] = []
        self._ran = False
        self._notes: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Attach the item's result, and its target's description the first time."""
        report = yield
        if isinstance(item, VerdictItem) and call.when == "call":
            carried: dict[str, Any] = {"result": item.result and to_plain(item.result)}
            if item.revision:
                carried["revision"] = to_plain(item.revision)
            if item.info and item.info.target not in self._described:
                self._described.add(item.info.target)
                carried["target"] = to_plain(item.info)
            vars(report)["rl_conformance"] = carried
            if isinstance(report.longrepr, tuple):  # a skip would otherwise point into our source
                report.longrepr = (ROOT, 0, report.longrepr[2])
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Take what the report carries."""
        if (carried := getattr(report, "rl_conformance", None)) is not None:
            self._ran = True
            if "target" in carried:
                info = from_plain(carried["target"], TargetInfo)
                self._targets[info.target] = info
            if "revision" in carried:
                self._revisions.append(from_plain(carried["revision"], Revision))
            if carried["result"]:
                self._results.append(from_plain(carried["result"], Result))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Write the reports, and let no run pass that checked nothing."""
        option = session.config.option
        if (
            hasattr(session.config, "workerinput")
            or option.collectonly
            or getattr(option, "setuponly", False)
        ):
            return
        checked = self.overheads or any(result.status != "unsupported" for result in self._results)
        if not checked and (self._ran or self._request.typed) and session.exitstatus == pytest.ExitCode.OK:
            self._notes.append("No contract was checked, so this run shows nothing. Run with -rs to see why.")
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
        for path in self._request.reports if self._ran or self.overheads else ():
            with self._failing_the_run(session):
                reports.write(self._report(), path)
        if self._ran and (known := self._request.known_file.path):
            with self._failing_the_run(session):
                self._notes += self._settle_known(known, session)

    @contextmanager
    def _failing_the_run(self, session: pytest.Session) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._notes.append(str(error))
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def _settle_known(self, path: Path, session: pytest.Session) -> list[str]:
        """Update the file if that was asked for; else point out a target that is spelled otherwise there."""
        if not self._request.update:
            return self._request.known_file.warnings(self._targets)
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return [f"{path} is unchanged, because the run was cut short or checked nothing."]
        report = self._report()
        return write_revisions(path, self._revisions, report.targets, report.results)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """Print the tables and the findings."""
        if self._results or self._notes:
            terminalreporter.section(ROOT)
            width = terminalreporter._tw.fullwidth
            for line in (
                *summary(self._report(), width, in_full=terminalreporter.verbosity > 0),
                *self._notes,
            ):
                terminalreporter.line(line)

    def _report(self) -> Report:
        request = self._request
        targets = tuple(self._targets[name] for name in request.targets if name in self._targets)
        variants = {(t.target, profile.name): n for t in targets for n, profile in enumerate(t.variants)}

        def position(result: Result) -> tuple[int, ...]:
            variant = variants.get((result.target, result.variant), 0)
            return request.targets.index(result.target), variant, POSITIONS.get(result.contract, 0)

        return Report(
            depth=request.settings.depth,
            seed=request.settings.seed,
            strict=request.strict,
            targets=targets,
            results=tuple(sorted(self._results, key=position)),
            benchmarks=tuple(self.overheads.values()),
        )
