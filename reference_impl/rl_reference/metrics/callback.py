"""The callback that feeds a processor from a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..callbacks import Callback
from .events import End, EventName, Item, Split, Start
from .processor import EventProcessor

if TYPE_CHECKING:
    from ..evaluation import Evaluation


class MetricsCallback(Callback):
    """Sends a run to the training split, and each evaluation of a `Recorder` to the validation split.

    An item's data is a dict. For `env_step` it has `rewards` and `actions`, with an entry for each env that
    stepped; for `episode_end`, `episode_return` and `length`; for `train_step`, `group` and `terms`.

    Args:
        processor: Where the events go. It is closed at the end of each run.
        label: The run's name. The default is the algorithm's.
    """

    def __init__(self, processor: EventProcessor, label: str | None = None) -> None:
        if not isinstance(processor, EventProcessor):
            raise TypeError(f"A MetricsCallback needs an EventProcessor, not {processor!r}.")
        self.processor, self.label = processor, label
        self._started = False

    def on_training_start(self) -> None:
        """Send the start. A stop flag that an earlier run left is lowered."""
        self.processor.interrupted.clear()
        self._started = True
        label = self.trainer.algorithm if self.label is None else self.label
        self.processor.send("train", Start(self.trainer.budget, label))

    def on_step(self) -> bool:
        """Send the step, and stop the run if the processor's flag is up."""
        values = self.locals
        active = values["active"]  # indexing by it copies, so a queued item cannot go stale
        if active.any():
            self._send_training(
                "env_step", rewards=values["rewards"][active], actions=values["actions"][active]
            )
        return not self.processor.interrupted.is_set()

    def on_episode_end(self, env: int, episode_return: float, length: int) -> None:
        """Send the episode."""
        self._send_training("episode_end", episode_return=episode_return, length=length)

    def on_train_end(self, group: str, steps: list[dict[str, float]], summary: dict[str, float]) -> None:
        """Send each update of the round."""
        for terms in steps:
            self._send_training("train_step", group=group, terms=dict(terms))

    def on_evaluation_end(self, evaluation: Evaluation) -> None:
        """Send the evaluation, and flush, so that later callbacks can decide on the store."""
        episodes = [episode for played in evaluation.rollouts.values() for episode in played]
        # An episode that a limit of frames cut short has steps, but no end.
        self.processor.send("valid", Start(sum(e.terminated or e.truncated for e in episodes)))
        done = 0
        for episode in episodes:
            for reward, action in zip(episode.rewards, episode.actions, strict=True):
                self._send("valid", "env_step", done, rewards=np.array([reward]), actions=np.array([action]))
            if episode.terminated or episode.truncated:
                done += 1
                total, length = float(episode.rewards.sum()), len(episode.rewards)
                self._send("valid", "episode_end", done, episode_return=total, length=length)
        self.processor.send("valid", End())
        self.processor.flush()

    def on_training_end(self) -> None:
        """Send the end with the store's summary, and close the processor, also after an error."""
        if not self._started:
            return
        self._started, summary = False, None
        try:
            self.processor.flush()
            summary = self.processor.store.summary()
        finally:
            try:
                self.processor.send("train", End(summary))
            finally:
                self.processor.close()

    def _send_training(self, event: EventName, **data: Any) -> None:
        trainer = self.trainer
        self._send(
            "train", event, min(trainer.num_timesteps - trainer.start_timesteps, trainer.budget), **data
        )

    def _send(self, split: Split, event: EventName, progress: int, **data: Any) -> None:
        self.processor.send(split, Item(event, lambda: data, progress, self.num_timesteps))
