"""Checks that turn a bad argument into an error that names it."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any


def whole_number(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int. A float such as `1e5` will do."""
    problem = f"{name} must be a whole number of at least {minimum}, not {value!r}."
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(problem)
    if not (isinstance(value, Integral) or float(value).is_integer()) or value < minimum:
        raise ValueError(problem)
    return int(value) if isinstance(value, Integral) else int(float(value))


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """Return `value` as a float from `low` to `high`."""
    problem = f"{name} must be a number from {low:g} to {high:g}, not {value!r}."
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(problem)
    if not low <= float(value) <= high:
        raise ValueError(problem)
    return float(value)


def assign_groups(
    groups: Sequence[str] | Mapping[str, Sequence[int]], num_envs: int
) -> dict[str, tuple[int, ...]]:
    """Return each group's envs. Given only names, env i goes to group `i % len(groups)`."""
    if isinstance(groups, str) or not groups or not all(isinstance(name, str) for name in groups):
        raise TypeError(f"groups must be a list of names or a mapping from name to envs, not {groups!r}.")
    if len(set(groups)) < len(groups):
        raise ValueError(f"Each group needs a name of its own, but groups is {groups!r}.")
    if isinstance(groups, Mapping):
        owned = {name: tuple(whole_number("An env index", i, 0) for i in groups[name]) for name in groups}
    else:
        owned = {name: tuple(range(first, num_envs, len(groups))) for first, name in enumerate(groups)}
    if not all(owned.values()) or sorted(i for envs in owned.values() for i in envs) != list(range(num_envs)):
        raise ValueError(
            f"Each of the {num_envs} envs must be in exactly one group, and each group needs an env, "
            f"but the groups are {owned}."
        )
    return owned
