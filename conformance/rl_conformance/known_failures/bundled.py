"""The known failures that come with a framework's adapter."""

from functools import cache
from pathlib import Path

from rl_conformance.known_failures.entries import Entry, KnownFailure
from rl_conformance.known_failures.reading import read_entries
from rl_conformance.profile import Profile


@cache
def bundled_entries(framework: str) -> tuple[Entry, ...]:
    """The defects that we know of in a framework."""
    for file in Path(__file__).parent.parent.glob("adapters/*/known_failures.toml"):
        if file.parent.name == {"stable_baselines3": "sb3"}.get(framework, framework):
            return read_entries(file)
    return ()


def bundled_failures(profile: Profile) -> list[KnownFailure]:
    """The bundled entries that apply to a variant, or to the algorithm that it derives from."""
    return [
        KnownFailure(entry, origin)
        for origin in profile.origins
        for entry in bundled_entries(origin.framework)
        if entry.applies(origin.variant, origin.version)
    ]
