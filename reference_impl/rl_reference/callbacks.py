"""What a user subclasses: `Callback`, and `Trigger` for a callback that fires others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from logging import Logger

    from gymnasium.vector import VectorEnv

    from ._types import Batch, Tensors, Terms
    from .dispatch import Dispatcher
    from .evaluation import Evaluation
    from .trainer import Trainer


class Callback:
    """Hears a training run. Override the hooks that you need: the others are never called.

    Counters and `locals` are read through the trainer, so they cannot go stale.

    Attributes:
        parent: The trigger that fires this callback, or None.
    """

    # Defaults on the class, so that a subclass need not call `super().__init__()`.
    parent: Trigger | None = None
    _dispatcher: Dispatcher | None = None
    _calls_offset = 0

    def attach(self, dispatcher: Dispatcher, parent: Trigger | None) -> None:
        """Join a run. The dispatcher calls this before any hook."""
        calls = self.n_calls
        self._dispatcher, self.parent = dispatcher, parent
        self.n_calls = calls

    @property
    def trainer(self) -> Trainer:
        """The trainer of the present or latest run."""
        if self._dispatcher is None:
            raise AttributeError(
                f"{type(self).__name__} has no trainer until it is passed to learn(). "
                "Read the trainer in on_setup or later."
            )
        return self._dispatcher.trainer

    @property
    def env(self) -> VectorEnv[Any, Any, Any]:
        """The training environment."""
        return self.trainer.env

    @property
    def logger(self) -> Logger:
        """The trainer's logger."""
        return self.trainer.logger

    @property
    def num_timesteps(self) -> int:
        """Transitions made over all envs, those at hand included."""
        return self.trainer.num_timesteps

    @property
    def locals(self) -> Mapping[str, Any]:
        """The run's present values: see `Locals`."""
        return self.trainer.locals

    @property
    def n_calls(self) -> int:
        """Step hooks so far, over all runs, this one included. For a trigger's child: its firings."""
        # Siblings share one count, which saves a write for each callback at each step.
        return self._calls_offset + (self._dispatcher.steps if self._dispatcher else 0)

    @n_calls.setter
    def n_calls(self, calls: int) -> None:
        self._calls_offset = calls - (self._dispatcher.steps if self._dispatcher else 0)

    def networks_to_keep(self) -> dict[str, Any]:
        """Return where the trainer looks for torch modules and parameters: by default, in all attributes.

        It saves and loads what it finds, and trains what a loss term reaches. Return less to prevent that.
        """
        return dict(vars(self))

    def on_setup(self) -> None:
        """The first hook of each run. From here on, `trainer` is the running trainer."""

    def on_training_start(self) -> None:
        """A run begins."""

    def on_rollout_start(self) -> None:
        """The trainer is about to collect a batch."""

    def on_episode_start(self, env: int) -> None:
        """The env with this index is about to make the first step of an episode."""

    def on_step(self) -> object:
        """The envs made one step. Return a false value to stop the run; None goes on."""
        return None

    def on_episode_end(self, env: int, episode_return: float, length: int) -> None:
        """The step just reported terminated or truncated an episode of the env with this index."""

    def on_rollout_end(self, batch: Batch) -> None:
        """A batch was collected. It has one row for each transition of the rollout."""

    def on_train_step(self, group: str, minibatch: Tensors) -> Terms | None:
        """The group's optimizer is about to step.

        Returns:
            Named scalar loss terms, or None. All are reported; those with a gradient are trained on.
        """
        return None

    def on_train_end(self, group: str, steps: list[dict[str, float]], summary: dict[str, float]) -> None:
        """The group's round of updates is over.

        Args:
            group: The group's name.
            steps: For each update, the algorithm's terms and the callbacks'.
            summary: Each term's mean over the updates that had it.
        """

    def on_iteration_end(self) -> None:
        """All groups have trained on the batch. A checkpoint made here resumes exactly."""

    def on_evaluation_end(self, evaluation: Evaluation) -> None:
        """A recorder has evaluated the policies."""

    def on_state_save(self) -> Any:
        """Return what a checkpoint should keep: numbers, text, arrays, tensors, lists, tuples, dicts."""
        return None

    def on_state_load(self, state: Any) -> None:
        """Take back what `on_state_save` returned. It comes between setup and training_start."""

    def on_training_end(self) -> None:
        """The run is over: it used its budget, was stopped, or raised."""


HOOKS = tuple(name for name in vars(Callback) if name.startswith("on_"))
Callbacks: TypeAlias = "Callback | Sequence[Callbacks] | None"


class Trigger(Callback):
    """A callback with children, which hear its firings through their step hook.

    Children also get setup, training_start, training_end and the state hooks, and no others.

    Args:
        **slots: For each event of the trigger, a callback, nested lists of them, or None.
    """

    def __init__(self, **slots: Callbacks) -> None:
        self.slots = slots
        self.dispatchers: dict[str, Dispatcher] = {}

    def fire(self, slot: str) -> bool:
        """Call the step hook of each child in the slot. Return False if any asks to stop."""
        return self.dispatchers[slot].step()
