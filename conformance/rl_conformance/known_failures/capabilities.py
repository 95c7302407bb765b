"""What a variant can do, kept so that a contract cannot stop applying unnoticed."""

from collections.abc import Mapping
from dataclasses import dataclass

from rl_conformance.profile import Hook, Profile

FEATURES = "features"
KEYS = (FEATURES, *map(str, Hook))
_LIMITS = ("envs", "groups", "callbacks", "updates")


@dataclass(frozen=True)
class Capabilities:
    """One variant's capabilities.

    Attributes:
        target: As it is given to `--rl-conformance`.
        variant: The profile's name.
        names: Its features under `features`, and under each hook the values that it offers.
    """

    target: str
    variant: str
    names: Mapping[str, frozenset[str]]

    def lost_in(self, profile: Profile) -> list[str]:
        """In words, those that the profile does not declare."""
        now, lost = declared(self.target, profile).names, []
        for key, names in self.names.items():
            if key not in now:
                lost.append(f"the {key} hook")
                continue
            for name in sorted(names - now[key]):
                lost.append(f"the feature {name}" if key == FEATURES else f"{name} in the {key} hook")
        return lost


def declared(target: str, profile: Profile) -> Capabilities:
    """A profile's capabilities. A way to stop and room for several of a thing count as features."""
    features = {str(feature) for feature in profile.features} | ({"stop"} if profile.can_stop else set())
    features |= {f"several-{things}" for things in _LIMITS if getattr(profile.limits, f"max_{things}") > 1}
    hooks = {str(hook): frozenset[str](profile.hooks[hook]) for hook in Hook if hook in profile.hooks}
    return Capabilities(target, profile.name, {FEATURES: frozenset(features), **hooks})
