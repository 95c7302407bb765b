"""Warns of a method that looks like a hook and is none, since it would never be called."""

from __future__ import annotations

import difflib
import inspect
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

from .callbacks import HOOKS

_HOOK_LIKE = re.compile(r"_*[oO]n(?=[_A-Z])(\w+)")
_LETTERS = {hook.removeprefix("on_").replace("_", ""): hook for hook in HOOKS}


def warn_of_misspelt_hooks(kind: type) -> None:
    """Warn at the line of each such method of a class of callbacks."""
    for name, hook, code in _misspelt(kind):
        message = f"{kind.__name__}.{name} is no hook, so it is never called. Did you mean {hook}?"
        warnings.warn_explicit(message, UserWarning, code.co_filename, code.co_firstlineno)


@lru_cache(maxsize=256)
def _misspelt(kind: type) -> list[tuple[str, str, CodeType]]:
    methods = [
        (name, inspect.unwrap(member).__code__)
        for base in kind.__mro__
        for name, member in vars(base).items()
        if inspect.isfunction(member) and inspect.isfunction(inspect.unwrap(member))
    ]
    # A method that another one uses is a helper. A call of the base's method of the same name is no use.
    used = {other for name, code in methods for other in _names(code) if other != name}
    found = []
    for name, code in methods:
        if name not in HOOKS and name not in used and (match := _HOOK_LIKE.fullmatch(name)):
            letters = match[1].replace("_", "").lower()
            for close in difflib.get_close_matches(letters, _LETTERS, n=1, cutoff=0.7):
                found.append((name, _LETTERS[close], code))
    return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
