"""A profile as the Python that declares it."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import asdict

from rl_conformance.core.serialization import Record
from rl_conformance.profile import Feature, Hook, Profile

WIDTH = 100
_NO_BREAK = "\N{NO-BREAK SPACE}"
ChoiceSpelling = Callable[[str, object, object], str]
"""`python_choice`, or the same for another language."""


def literal(value: object) -> str:
    """A choice of the dialect. A record shows only the fields that differ from their defaults."""
    if isinstance(value, Record):
        return f"{type(value).__name__}({', '.join(_arguments(value))})"
    return json.dumps(value) if isinstance(value, str) else repr(value)


def python_choice(name: str, declared: object, observed: object) -> str:
    """One choice of the dialect as it was observed, and as it is declared."""
    return f"{name}={literal(observed)} (declared: {literal(declared)})"


def declaration(profile: Profile) -> Iterator[str]:
    """The arguments `hooks`, `features` and `dialect`, line by line."""
    yield "    hooks={"
    for hook in (hook for hook in Hook if hook in profile.hooks):
        yield from _set(f"Hook.{hook.name}: ", map(literal, sorted(profile.hooks[hook])), indent=8)
    yield "    },"
    yield from _set("features=", (f"Feature.{f.name}" for f in Feature if f in profile.features), indent=4)
    yield from wrapped(f"dialect={literal(profile.dialect)},", indent=4)


def changed(record: Record) -> dict[str, object]:
    """The fields that differ from their defaults."""
    defaults = asdict(type(record)())
    return {name: value for name, value in asdict(record).items() if value != defaults[name]}


def _arguments(record: Record) -> Iterator[str]:
    return (f"{name}={literal(value)}" for name, value in changed(record).items())


def _set(label: str, members: Iterable[str], indent: int) -> list[str]:
    listed = ", ".join(members)
    return wrapped(f"{label}{{{listed}}}," if listed else f"{label}set(),", indent)


def wrapped(text: str, indent: int) -> list[str]:
    """Code as indented lines, broken only after commas."""
    glued = re.sub("(?<!,) ", _NO_BREAK, text)
    lines = textwrap.wrap(glued, WIDTH, initial_indent=" " * indent, subsequent_indent=" " * (indent + 4))
    return [line.replace(_NO_BREAK, " ") for line in lines]
