"""The training log: a row of counts, means and rates after every few iterations."""

from __future__ import annotations

import time
from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ._arguments import whole_number

if TYPE_CHECKING:
    from .trainer import Trainer

Output = Callable[[int, dict[str, Any]], object]


class TrainingLog:
    """Each trainer has one as `training_log`. A row is written after on_iteration_end, with its records.

    Attributes:
        outputs: Each is called with a row's timesteps and its values.
        interval: Iterations between rows.
        window: How many of the latest episodes the means cover.
        clock: Gives the time in seconds.
        episodes: The return and the length of those episodes. A checkpoint keeps them.
    """

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        self.outputs: list[Output] = []
        self.interval, self.window = 1, 100
        self.clock: Callable[[], float] = time.monotonic
        self.episodes: list[tuple[float, int]] = []
        self.recorded: dict[str, Any] = {}
        self.started = 0.0

    def record(self, key: str, value: Any) -> None:
        """Put a value into the next row. Of two with one key, the later wins."""
        self.recorded[key] = value

    def start_run(self) -> None:
        """Check the settings, and start the clock."""
        whole_number("training_log.interval", self.interval)
        whole_number("training_log.window", self.window)
        self.started = self.clock()

    def add_episode(self, episode_return: float, length: int) -> None:
        """Take in an episode that has ended."""
        self.episodes.append((float(episode_return), int(length)))
        del self.episodes[: -self.window]

    def write_if_due(self) -> None:
        """Hand each output a row, if the iteration is a multiple of the interval."""
        if self.outputs and self.trainer.iteration % self.interval == 0:
            row, self.recorded = self.recorded | self.values(), {}
            for output in self.outputs:
                output(self.trainer.num_timesteps, dict(row))

    def values(self) -> dict[str, Any]:
        """Return the trainer's own part of a row. The time and the rate are those of the present run."""
        trainer, elapsed = self.trainer, self.clock() - self.started
        values: dict[str, Any] = {
            "timesteps": trainer.num_timesteps,
            "episodes": trainer.num_episodes,
            "iterations": trainer.iteration,
            "updates": trainer.num_updates,
            "elapsed": elapsed,
        }
        if elapsed > 0:
            values["rate"] = (trainer.num_timesteps - trainer.start_timesteps) / elapsed
        if self.episodes:
            returns, lengths = zip(*self.episodes, strict=True)
            values |= {"episode_return": fmean(returns), "episode_length": fmean(lengths)}
        return values
