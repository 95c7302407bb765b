"""Known failures: violations that are listed with a reason, and so do not fail a run."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import tomlkit
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from rl_conformance.core.serialization import Record, from_plain
from rl_conformance.profile import Origin, Profile
from rl_conformance.scenario import Scenario


class Entry(Record, frozen=True, kw_only=True):
    """One known failure. Each field that is set narrows it, so that it hides no other bug.

    Attributes:
        contract: The contract's id.
        reason: What is wrong, and why it is put up with.
        variants: The variants that it applies to; all if none is named.
        versions: The framework's versions that it applies to, such as ">=2.0,<2.4".
        when: Tags that the scenario must all have, such as "stop" and "continue".
        problem: A regular expression that must be found in the violation's text.
    """

    contract: str
    reason: str
    variants: tuple[str, ...] = ()
    versions: str = ""
    when: tuple[str, ...] = ()
    problem: str = ""

    def applies(self, variant: str, version: str) -> bool:
        """Whether it is about this variant in this version."""
        if self.variants and variant not in self.variants:
            return False
        try:
            return not self.versions or SpecifierSet(self.versions).contains(version, prereleases=True)
        except InvalidVersion:
            return False

    def covers(self, scenario: Scenario, problem: str) -> bool:
        """Whether it describes this violation."""
        return scenario.tags().issuperset(self.when) and re.search(self.problem, problem) is not None


@dataclass(frozen=True)
class KnownFailure:
    """An entry that applies to a variant.

    Attributes:
        entry: The entry.
        origin: Whose defect a bundled one is; None for the user's.
        scenario: A case to try before the entry is taken to excuse nothing.
    """

    entry: Entry
    origin: Origin | None = None
    scenario: Scenario | None = None


class _Bundle(Record, frozen=True, kw_only=True):
    format: int
    known: tuple[Entry, ...]


@cache
def bundled_entries(framework: str) -> tuple[Entry, ...]:
    """The defects that we know of in a framework."""
    for folder in files("rl_conformance").joinpath("adapters").iterdir():
        file = folder / "known_failures.toml"
        if folder.name == {"stable_baselines3": "sb3"}.get(framework, framework) and file.is_file():
            return from_plain(tomlkit.parse(file.read_text("utf-8")).unwrap(), _Bundle).known
    return ()


def bundled_failures(profile: Profile) -> list[KnownFailure]:
    """The bundled entries that apply to a variant, or to the algorithm that it derives from."""
    return [
        KnownFailure(entry, origin)
        for origin in profile.origins
        for entry in bundled_entries(origin.framework)
        if entry.applies(origin.variant, origin.version)
    ]
