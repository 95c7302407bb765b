"""The values that a callback can look up by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from .envs import Step

if TYPE_CHECKING:
    from .trainer import Trainer

RUN_NAMES = (
    "budget",
    "num_timesteps",
    "num_episodes",
    "num_updates",
    "iteration",
    "rollout_steps",
    "progress",
)
STEP_NAMES = (*Step._fields, "final_observations")


class Locals(Mapping[str, Any]):
    """A live, read-only view of the trainer. Nothing is copied, so a step pays nothing for it.

    The run's counters are always there. The fields of `Step` appear with the run's first step, and
    `batch` from a rollout's end until the next rollout starts. Use `dict(locals)` for a snapshot.
    """

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer

    def __getitem__(self, name: str) -> Any:
        trainer = self.trainer
        if name in STEP_NAMES and trainer.last_step is not None:
            return getattr(trainer.last_step, name)
        if name in RUN_NAMES:
            return getattr(trainer, name)
        if name == "batch" and trainer.batch is not None:
            return trainer.batch
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        yield from RUN_NAMES
        if self.trainer.last_step is not None:
            yield from STEP_NAMES
        if self.trainer.batch is not None:
            yield "batch"

    def __len__(self) -> int:
        return sum(1 for _ in self)
