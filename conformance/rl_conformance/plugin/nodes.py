"""The collectors and items: `rl-conformance::TARGET::VARIANT::family.contract`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.base import Contract
from rl_conformance.errors import TargetError
from rl_conformance.naming import ROOT, label, node_id
from rl_conformance.plugin.request import Request
from rl_conformance.profile import Profile
from rl_conformance.results import Result, TargetInfo
from rl_conformance.runner import Judge, NotJudged
from rl_conformance.targets import Target

MARKER = "rl_conformance"


def is_selected(node: str, wanted: Sequence[str]) -> bool:
    """Whether a node is, holds, or lies within one of the node ids that were asked for."""
    pairs = ((f"{node}::", f"{name.removesuffix('::')}::") for name in wanted)
    return not wanted or any(ours.startswith(theirs) or theirs.startswith(ours) for ours, theirs in pairs)


class SuiteCollector(pytest.Collector):
    """All targets. It starts them, and `close` ends them."""

    def __init__(self, *, request: Request, **arguments: Any) -> None:
        super().__init__(name=ROOT, nodeid=ROOT, **arguments)
        self.request = request
        self.targets: list[Target] = []
        self.add_marker(MARKER)

    def collect(self) -> Iterator[pytest.Collector]:
        for name in self.request.targets:
            if is_selected(node_id(name), self.request.node_ids):
                yield TargetCollector.from_parent(
                    self, name=label(name), nodeid=node_id(name), target=name, suite=self
                )

    def close(self) -> None:
        """End each target's process."""
        while self.targets:
            self.targets.pop().close()


class TargetCollector(pytest.Collector):
    """The variants of one target, or the one error that says why there are none."""

    def __init__(self, *, target: str, suite: SuiteCollector, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._name, self._suite = target, suite

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        request = self._suite.request
        try:
            target = Target(self._name, request.launch)
        except TargetError as error:
            result = Result(
                target=self._name, variant="", contract="", level="MUST", status="error", message=str(error)
            )
            yield StartError.from_parent(self, name="start", result=result, request=request)
            return
        self._suite.targets.append(target)
        for profile in target.hello.variants:
            if is_selected(node_id(self._name, profile.name), request.node_ids):
                yield VariantCollector.from_parent(
                    self, name=label(profile.name), target=target, profile=profile, request=request
                )


class VariantCollector(pytest.Collector):
    """The contracts of one variant. They share one judge, and so each scenario's run."""

    def __init__(self, *, target: Target, profile: Profile, request: Request, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.request = request
        self.info = target.info
        self.judge = Judge(target, profile, request.settings)

    def collect(self) -> Iterator[pytest.Item]:
        for contract in CONTRACTS.values():
            if is_selected(f"{self.nodeid}::{contract.id}", self.request.node_ids):
                yield ContractItem.from_parent(self, name=contract.id, contract=contract, variant=self)

    def teardown(self) -> None:
        self.judge.traces.forget()


class VerdictItem(pytest.Item):
    """An item whose outcome is a result."""

    result: Result | None = None
    info: TargetInfo | None = None

    def deliver(self, result: Result, *, strict: bool) -> None:
        """Turn a result into pytest's outcome."""
        self.result = result
        if result.fails(strict=strict):
            pytest.fail(result.message, pytrace=False)
        if result.status == "unsupported":
            pytest.skip(result.message)
        if result.status != "passed":
            pytest.xfail(f"{result.status}: {result.reason or CONTRACTS[result.contract].rule}")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / ROOT, 0, self.nodeid.removeprefix(f"{ROOT}::")


class ContractItem(VerdictItem):
    """One contract for one variant."""

    def __init__(self, *, contract: Contract, variant: VariantCollector, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.contract, self.variant, self.info = contract, variant, variant.info
        self.add_marker(f"rl_{contract.family}")
        self.add_marker(f"rl_{contract.level.lower()}")

    def runtest(self) -> None:
        try:
            result = self.variant.judge.verdict(self.contract)
        except NotJudged as reason:
            pytest.skip(str(reason))
        self.deliver(result, strict=self.variant.request.strict)


class StartError(VerdictItem):
    """A target that could not be started. No selection hides it."""

    def __init__(self, *, result: Result, request: Request, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._error, self._request = result, request

    def runtest(self) -> None:
        self.deliver(self._error, strict=self._request.strict)
