"""Callbacks that end a run early."""

from __future__ import annotations

import math
from typing import Any

from ._arguments import number, whole_number
from .callbacks import Callback
from .evaluation import Recorder


class StopAfterEpisodes(Callback):
    """Stops at the step that ends this run's `episodes`-th episode, over all envs."""

    def __init__(self, episodes: int) -> None:
        self.episodes = whole_number("episodes", episodes)
        self.start = 0
        self.resumed = 0

    def on_training_start(self) -> None:
        """Count from here, or on from a checkpoint."""
        self.start, self.resumed = self.trainer.num_episodes - self.resumed, 0

    def on_step(self) -> bool:
        """Go on while episodes are left."""
        return self.trainer.num_episodes - self.start < self.episodes

    def on_state_save(self) -> Any:
        """Keep the episodes counted. A count that has already stopped its run starts over."""
        counted = self.trainer.num_episodes - self.start
        return counted if counted < self.episodes else 0

    def on_state_load(self, state: Any) -> None:
        """Take back the count."""
        self.resumed = state


class _EvaluationStopper(Callback):
    """A stopper that sits in a slot of a `Recorder` and judges its latest evaluation."""

    def on_setup(self) -> None:
        """Find the recorder above."""
        parent = self.parent
        while parent is not None and not isinstance(parent, Recorder):
            parent = parent.parent
        if parent is None:
            name = type(self).__name__
            raise ValueError(
                f"{name} judges evaluations. Pass it as Recorder(..., after_evaluation={name}(...))."
            )
        self.recorder = parent

    @property
    def mean_return(self) -> float:
        """The latest evaluation's score: its mean return, unless the `Recorder` was given a `score`."""
        assert self.recorder.last is not None
        return self.recorder.score_of(self.recorder.last)


class StopOnRewardThreshold(_EvaluationStopper):
    """A child of a `Recorder` that stops once its score reaches `threshold`."""

    def __init__(self, threshold: float) -> None:
        self.threshold = number("threshold", threshold, low=-math.inf)

    def on_step(self) -> bool:
        """Go on until the threshold is reached."""
        return not self.mean_return >= self.threshold  # So that NaN goes on.


class StopOnNoImprovement(_EvaluationStopper):
    """An `after_evaluation` child that stops after `patience` evaluations in a row without a gain.

    Args:
        patience: How many such evaluations it takes.
        min_delta: A gain is a score that beats the last gain by more than this.
    """

    def __init__(self, patience: int, min_delta: float = 0.0) -> None:
        self.patience = whole_number("patience", patience)
        self.min_delta = number("min_delta", min_delta)
        self.best = -math.inf
        self.waited = 0

    def on_setup(self) -> None:
        """Refuse the slot in which it would only ever hear of gains."""
        super().on_setup()
        if any(child is self for child in self.recorder.dispatchers["on_new_best"].listeners("on_setup")):
            raise ValueError("StopOnNoImprovement must hear every evaluation. Pass it as after_evaluation.")

    def on_step(self) -> bool:
        """Go on while patience lasts. A stop renews it, for the next run."""
        if (score := self.mean_return) > self.best + self.min_delta:
            self.best, self.waited = score, 0
            return True
        self.waited = (self.waited + 1) % self.patience
        return self.waited != 0

    def on_state_save(self) -> Any:
        """Keep the best score and the wait."""
        return {"best": self.best, "waited": self.waited}

    def on_state_load(self, state: Any) -> None:
        """Take back what was saved."""
        self.best, self.waited = state["best"], state["waited"]
