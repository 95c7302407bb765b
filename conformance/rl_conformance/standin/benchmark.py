"""The base class of benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

Timed = Callable[[], object]


class Benchmark(ABC):
    """Sets up a framework's own dispatch, with native callbacks that do nothing.

    Write `callback` and `step`. Each other method adds a workload; one that returns None leaves it out.
    Only the functions that the methods return are timed.

    Attributes:
        batched: Whether the step hook comes once for a whole batch, and not after each env step.
    """

    batched = False

    @abstractmethod
    def callback(self) -> Any:
        """A new callback whose step hook does nothing."""

    @abstractmethod
    def step(self, callbacks: list[Any]) -> Timed:
        """A function that does for these callbacks what a step does: counters, locals and the hook."""

    def idle_callback(self) -> Any:
        """A new callback that leaves the step hook alone."""
        return None

    def wrap_list(self, children: list[Any]) -> Any:
        """The framework's list of these callbacks."""
        return None

    def loss(self, names: list[str]) -> Timed | None:
        """A function that gathers and merges the loss terms of one callback for each name."""
        return None

    def training(self, callbacks: list[Any], steps: int) -> Callable[[], int] | None:
        """A function that trains a new trainer on CartPole, and returns the number of env steps made.

        It makes one rollout of `steps` steps, in one env, and trains on it.
        """
        return None
