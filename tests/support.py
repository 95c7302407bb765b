"""What tests of all areas share."""

import os
from pathlib import Path

import pytest

from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.judge import Judge, NotJudged, Settings

REPOSITORY = Path(__file__).parent.parent


def require(found, what):
    """Skip for want of a framework or a toolchain, and say so. In CI that is a failure."""
    if not found:
        if os.environ.get("RL_CONFORMANCE_REQUIRE_ALL") == "1":
            pytest.fail(f"{what} is missing, and this run requires everything", pytrace=False)
        pytest.skip(f"{what} is not installed", allow_module_level=True)


def verdicts(target, variant, **settings):
    """Each contract's result for one variant of a started target. Those that were not judged are left out."""
    profile = next(profile for profile in target.hello.variants if profile.name == variant)
    judge = Judge(target, profile, Settings(**{"depth": "quick", **settings}))
    results = {}
    for contract in CONTRACTS.values():
        try:
            results[contract.id] = judge.verdict(contract)
        except NotJudged:
            continue
    return results


def with_status(results, *statuses):
    """The ids of the contracts that have one of these statuses."""
    return {contract for contract, result in results.items() if result.status in statuses}
