"""Calling the constructor of a user's subclass, which may fix or lack some of its base's arguments."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
_REFUSAL = re.compile(r"(?:multiple values for (?:keyword )?|unexpected keyword )argument '(\w+)'")


def construct(
    cls: Callable[..., T], arguments: Mapping[str, Any], optional: Collection[str]
) -> tuple[T, set[str]]:
    """An instance, and those of the optional arguments that the class has refused."""
    refused: set[str] = set()
    while True:
        try:
            return cls(**{name: value for name, value in arguments.items() if name not in refused}), refused
        except TypeError as error:
            named = _REFUSAL.search(str(error))
            if not named or named[1] in refused or named[1] not in optional:
                raise
            refused.add(named[1])


def parameters(cls: type, method: str = "__init__") -> set[str]:
    """The names that a method takes, itself or by passing `**kwargs` on to its base."""
    names: set[str] = set()
    for base in cls.__mro__:
        if method in vars(base):
            taken = inspect.signature(vars(base)[method]).parameters.values()
            names |= {parameter.name for parameter in taken}
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken):
                break
    return names


def is_unwritten(method: Callable[..., Any]) -> bool:
    """Whether all that a method does is to raise `NotImplementedError`."""
    return getattr(getattr(method, "__code__", None), "co_names", None) == ("NotImplementedError",)
