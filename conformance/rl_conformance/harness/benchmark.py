"""The base class of benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

Timed = Callable[[], object]


class Benchmark(ABC):
    """Sets up a framework's own dispatch, with native callbacks that do nothing.

    Write `callback` and `step`. Each other method adds a workload; one that returns None leaves it out.
    Only the functions that the methods return are timed. Where a framework has no step hook, use the
    one that comes for each collected batch.
    """

    @abstractmethod
    def callback(self) -> Any:
        """A new callback whose step hook does nothing."""

    @abstractmethod
    def step(self, callbacks: list[Any]) -> Timed:
        """A function that does for these callbacks what a step does: counters, locals and the hook."""

    def registered(self, callbacks: list[Any]) -> list[Any]:
        """What the adapter's `build` is given for these callbacks. Join them here if it takes only one."""
        return callbacks

    def idle_callback(self) -> Any:
        """A new callback that leaves the step hook alone."""
        return None

    def wrap_list(self, children: list[Any]) -> Any:
        """The framework's list of these callbacks."""
        return None

    def loss(self, names: list[str]) -> Timed | None:
        """A function that gathers and merges the loss terms of one callback for each name."""
        return None
