"""Making a failing scenario smaller.

Hypothesis can shrink only what it drew itself, and most failures first show in the fixed corpus. So this
works on the scenario's own structure, for each kind alike.
"""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from rl_conformance.core.serialization import from_plain, to_json, to_plain
from rl_conformance.profile import Profile
from rl_conformance.scenario import Scenario


def shrink(scenario: Scenario, profile: Profile, fails: Callable[[Scenario], bool], budget: int) -> Scenario:
    """The smallest failing scenario that greedy steps reach in `budget` tries."""
    tried = {to_json(scenario)}
    position, passes_without_gain = 0, 0
    while passes_without_gain < 2 and len(tried) <= budget:
        # Go on where the last gain was: what failed to help just before it is unlikely to help now.
        candidates = list(_simpler(scenario))
        passes_without_gain += 1
        for position in range(position, len(candidates)):  # noqa: B020
            candidate = _valid(candidates[position], type(scenario), profile)
            if candidate is None or (key := to_json(candidate)) in tried or len(tried) > budget:
                continue
            tried.add(key)
            if fails(candidate):
                scenario, passes_without_gain = candidate, 0
                break
        else:
            position = 0
    return scenario


def _valid(candidate: Any, kind: type[Scenario], profile: Profile) -> Scenario | None:
    try:
        scenario = from_plain(to_plain(candidate), kind)
    except msgspec.ValidationError:
        return None
    return scenario if scenario.skip_reason(profile) is None else None


def _simpler(value: Any) -> Iterator[Any]:
    """Each value that is one step simpler, the boldest steps first. Some are not valid."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.fields(value)
        for field in fields:
            part = getattr(value, field.name)
            # A number's default need not be its least, and going back up to it would be no gain.
            if not field.required and part != field.default and not _is_below(part, field.default):
                yield msgspec.structs.replace(value, **{field.name: field.default})
        for field in fields:
            if (
                (part := getattr(value, field.name)) != field.default
                or type(part) is int
                or field.name == "runs"
            ):
                for simpler in _simpler(part):
                    yield msgspec.structs.replace(value, **{field.name: simpler})
    elif isinstance(value, tuple):
        for index in range(len(value)):
            yield value[:index] + value[index + 1 :]
        for index, entry in enumerate(value):
            for simpler in (*_inner_records(entry), *_simpler(entry)):
                yield (*value[:index], simpler, *value[index + 1 :])
    elif type(value) is int:
        yield from (number for number in dict.fromkeys((1, value // 2, value - 1)) if 0 <= number < value)


def _inner_records(value: Any) -> Iterator[Any]:
    """The records that could stand in for their holder, as a list's child can for the list."""
    if isinstance(value, msgspec.Struct):
        for part in msgspec.structs.astuple(value):
            yield from (
                e for e in (part if isinstance(part, tuple) else (part,)) if isinstance(e, msgspec.Struct)
            )


def _is_below(part: Any, default: Any) -> bool:
    if isinstance(part, tuple) and isinstance(default, tuple) and len(part) == len(default):
        return any(map(_is_below, part, default))
    if isinstance(part, msgspec.Struct) and type(part) is type(default):
        return _is_below(msgspec.structs.astuple(part), msgspec.structs.astuple(default))
    return type(part) is int and type(default) is int and part < default
