"""Adding the suite's items to a pytest session."""

from collections.abc import Generator
from typing import Any

import pytest

from rl_conformance.contracts import CONTRACTS, loading, registry
from rl_conformance.core.errors import InputError
from rl_conformance.plugin import benchmarks
from rl_conformance.plugin.debugging import Debugging
from rl_conformance.plugin.items import MARKER, StandingError, SuiteCollector, is_selected
from rl_conformance.plugin.line_coverage import LineCoverage
from rl_conformance.plugin.outcome import Outcome
from rl_conformance.plugin.request import Request, own_node_id, read_request
from rl_conformance.reports.summary import heading
from rl_conformance.results.node_ids import ROOT


def install(config: pytest.Config) -> None:
    """Check the options, and register the suite's hooks."""
    try:
        loading.load_entry_points()
        registry.close(CONTRACTS)
        request = read_request(config)
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    markers = {MARKER: "each contract", "rl_must": "the MUST contracts", "rl_should": "the SHOULD contracts"}
    markers |= {f"rl_{each.family}": f"the {each.family} contracts" for each in CONTRACTS.values()}
    for name, meaning in markers.items():
        config.addinivalue_line("markers", f"{name}: {meaning} of rl-conformance")
    config.pluginmanager.register(Collection(request), "rl-conformance-collection")
    config.pluginmanager.register(outcome := Outcome(request), "rl-conformance-outcome")
    if config.option.rl_bench or config.option.rl_bench_max is not None:
        benchmarks.install(config, request, outcome.overheads)
    if request.launch.cover:
        config.pluginmanager.register(LineCoverage(request), "rl-conformance-reach")
    if config.getoption("usepdb", False):
        config.pluginmanager.register(Debugging(request, config), "rl-conformance-debugging")


class Collection:
    """The hooks that decide which items there are."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._suite: SuiteCollector | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Our node ids are no paths. And a typed target with no paths means our items alone."""
        config = session.config
        if self._request.typed and not config.option.file_or_dir:
            config.args = []
        config.args = [argument for argument in config.args if not own_node_id(argument)]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Hang our collector on the session, where no conftest's fixtures reach it."""
        report = yield
        if isinstance(collector, pytest.Session) and report.passed and self._suite is None:
            self._suite = SuiteCollector.from_parent(collector, request=self._request)
            report.result.append(self._suite)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """Keep each standing error, whatever is deselected, and refuse a node id that names nothing."""
        failures = [item for item in items if isinstance(item, StandingError)]
        known = [item.nodeid.removesuffix("::start") if item in failures else item.nodeid for item in items]
        for wanted in self._request.node_ids:
            if not any(is_selected(node, [wanted]) for node in known):
                raise pytest.UsageError(
                    f"not found: {wanted}\n"
                    "Fix: pass its target with --rl-conformance. --collect-only -q lists the ids."
                )
        items[:] = [item for item in items if item not in failures]
        yield
        items[:0] = failures

    def pytest_report_collectionfinish(self) -> list[str]:
        """Say how each target was found."""
        return [f"{ROOT}: {heading(target.info)}" for target in self._suite.targets] if self._suite else []

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """Give each variant to one worker, so that its scenarios run once."""
        if config.getvalue("dist") != "load":
            return None
        from xdist.scheduler import LoadScopeScheduling  # type: ignore[import-untyped]

        class ByVariant(LoadScopeScheduling):  # type: ignore[misc]
            def _split_scope(self, nodeid: str) -> str:
                return nodeid.rpartition("::")[0] if nodeid.startswith(f"{ROOT}::") else nodeid

        return ByVariant(config, log)

    def pytest_unconfigure(self) -> None:
        """End each target's process, also after Ctrl-C."""
        if self._suite:
            self._suite.close()
