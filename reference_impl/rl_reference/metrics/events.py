"""What a processor is sent. Each event goes to one split."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Split: TypeAlias = Literal["train", "valid"]
EventName: TypeAlias = Literal["train_step", "env_step", "episode_end"]
Summary: TypeAlias = Mapping[str, float | str]

SPLITS: tuple[Split, ...] = ("train", "valid")
EVENT_NAMES: tuple[EventName, ...] = ("train_step", "env_step", "episode_end")


@dataclass(frozen=True)
class Start:
    """Training starts, for `total` timesteps; or a validation, for `total` episodes."""

    total: int
    label: str = ""


@dataclass(frozen=True)
class Item:
    """Something happened that metrics can measure.

    Attributes:
        event: What happened.
        read: Returns the data for the metrics. It is called once, on the processor's thread, so this is
            the place to wait for a device.
        progress: How much of the split's total is done.
        timestep: The trainer's timesteps, with which the updates are labelled.
    """

    event: EventName
    read: Callable[[], Any]
    progress: int = 0
    timestep: int = 0


@dataclass(frozen=True)
class End:
    """Training, or a validation, is over. Training's end may bring a summary for the renderer."""

    summary: Summary | None = None


Event: TypeAlias = Start | Item | End
