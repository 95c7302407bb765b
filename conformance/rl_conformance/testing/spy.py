"""Watching the calls of one object's method, without changing the object's type."""

from collections.abc import Callable
from typing import Any


class Spy:
    """Takes the method's place on the object. A copy or a pickle of the object gets the plain method.

    Args:
        owner: The object.
        name: The method's name.
        around: Is called in its place, with the method and then the call's arguments.
    """

    def __init__(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        self._owner, self._name, self._around = owner, name, around
        self._method = getattr(owner, name)
        setattr(owner, name, self)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._around(self._method, *arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._owner, self._name)
