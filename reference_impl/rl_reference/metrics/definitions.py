"""Metrics: what to measure, on which event, in which splits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from .events import EVENT_NAMES, SPLITS, EventName, Split


@dataclass(frozen=True)
class Metric:
    """A value that is measured on each item of one event.

    Attributes:
        name: Unique among a processor's metrics.
        event: The event whose items it takes.
        measure: From an item's data to the value, or to None if this item has none.
        splits: Where it is measured.
        numeric: Whether the value is a number; otherwise it is text.
    """

    name: str
    event: EventName
    measure: Callable[[Any], Any]
    splits: tuple[Split, ...] = SPLITS
    numeric: bool = True

    def __post_init__(self) -> None:
        if self.event not in EVENT_NAMES:
            raise ValueError(f"The event of {self.name!r} must be one of {EVENT_NAMES}, not {self.event!r}.")
        if not self.splits or any(split not in SPLITS for split in self.splits):
            raise ValueError(f"The splits of {self.name!r} must be some of {SPLITS}, not {self.splits!r}.")
        if not callable(self.measure):
            raise TypeError(f"The measure of {self.name!r} must be a function, not {self.measure!r}.")


class Update(NamedTuple):
    """One value of one metric, at one of the trainer's timesteps."""

    split: Split
    metric: str
    value: float | str
    timestep: int


def _own_loss(data: Mapping[str, Any]) -> float:
    return float(sum(value for name, value in data["terms"].items() if name.endswith("_loss")))


DEFAULT_METRICS = (
    Metric("loss", "train_step", _own_loss, splits=("train",)),
    Metric("reward", "env_step", lambda data: data["rewards"].mean()),
    Metric("episode_return", "episode_end", itemgetter("episode_return")),
    Metric("episode_length", "episode_end", itemgetter("length")),
)
"""For the items that `MetricsCallback` sends."""
