"""docs/findings.md and the bundled known failures say the same."""

import re

import pytest

from rl_conformance.contracts import CONTRACTS
from rl_conformance.core.serialization import json_decoder
from rl_conformance.known_failures.bundled import bundled_entries
from rl_conformance.protocol.messages import Hello
from tests.support import REPOSITORY

DOCS = REPOSITORY / "docs"
FRAMEWORKS = [
    "benchmarl",
    "d3rlpy",
    "skrl",
    "lightning",
    "malib",
    "sb3_contrib",
    "stable_baselines3",
    "tianshou",
    "torchrl",
]
COMMAND = r"`pytest rl-conformance::(\w+)::(\w+)::(\S+) --rl-conformance=\1 --rl-strict`"
# Burn's known failures are not bundled; tests/ports/test_burn.py compares them with its section.
LINES = re.sub(r"(?ms)^## Burn$.*?(?=^## |\Z)", "", (DOCS / "findings.md").read_text("utf-8")).splitlines()
ROWS = [
    line[2:-2].split(" | ") for line in LINES if line.startswith("| ") and not line.startswith("| Defect")
]


def rows_of(framework):
    for defect, _, versions, contracts, command in ROWS:
        target, variant, shown = re.fullmatch(COMMAND, command).groups()
        assert target in FRAMEWORKS
        if target == framework:
            yield defect, versions.strip("`"), re.findall(r"`(\S+)`", contracts), variant, shown


@pytest.mark.parametrize("framework", sorted(FRAMEWORKS))
def test_each_known_failure_has_its_row_and_each_row_its_entries(framework):
    on_the_page = {(c, versions) for _, versions, contracts, _, _ in rows_of(framework) for c in contracts}
    assert on_the_page == {(entry.contract, entry.versions) for entry in bundled_entries(framework)}
    assert len(list(rows_of(framework))) == len({entry.reason for entry in bundled_entries(framework)})


@pytest.mark.parametrize("framework", sorted(FRAMEWORKS))
def test_each_command_names_a_variant_that_has_the_defect(framework):
    hello = json_decoder(Hello).decode((DOCS / "profiles" / f"{framework}.json").read_bytes())
    profiles = {profile.name: profile for profile in hello.variants}
    for defect, versions, contracts, variant, shown in rows_of(framework):
        (base,) = (origin.variant for origin in profiles[variant].origins if origin.framework == framework)
        entries = [e for e in bundled_entries(framework) if (e.contract, e.versions) == (shown, versions)]
        assert shown in contracts
        assert any(base in (entry.variants or [base]) for entry in entries), defect
        assert not CONTRACTS[shown].lacking(profiles[variant]), defect
        assert ("(SHOULD)" in defect) == (CONTRACTS[shown].level == "SHOULD"), defect


@pytest.mark.parametrize("framework", sorted(FRAMEWORKS))
def test_no_bundled_entry_depends_on_the_wording_of_a_message(framework):
    assert bundled_entries(framework)
    assert [entry.contract for entry in bundled_entries(framework) if entry.problem] == []
