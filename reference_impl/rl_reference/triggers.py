"""Triggers that fire on the clock of timesteps."""

from __future__ import annotations

from typing import Any

from ._arguments import whole_number
from .callbacks import Callbacks, Trigger


class Periodic(Trigger):
    """The clock of a trigger that is due whenever the timesteps reach or pass a multiple of `interval`.

    With several envs the counter moves in strides, so a test for equality would miss multiples.

    Attributes:
        checked_at: The timesteps when `is_due` last looked.
    """

    def __init__(self, interval: int, **slots: Callbacks) -> None:
        super().__init__(**slots)
        self.interval = whole_number("interval", interval)
        self.checked_at = 0
        self.paused_at: int | None = None

    def is_due(self) -> bool:
        """Whether a multiple was crossed since the last look. Several at once count as one."""
        before, self.checked_at = self.checked_at, self.num_timesteps
        return self.checked_at // self.interval > before // self.interval

    def on_training_start(self) -> None:
        """Set the clock, unless this run picks up where the trigger left off."""
        if self.num_timesteps != self.paused_at:
            self.checked_at = self.num_timesteps

    def on_training_end(self) -> None:
        """Note where the run ended."""
        self.paused_at = self.num_timesteps

    def on_state_save(self) -> Any:
        """Keep the clock."""
        return {"checked_at": self.checked_at, "paused_at": self.num_timesteps}

    def on_state_load(self, state: Any) -> None:
        """Take back the clock."""
        self.checked_at, self.paused_at = state["checked_at"], state["paused_at"]


class EveryNTimesteps(Periodic):
    """Fires its child at each step that reaches or passes a multiple of `interval` timesteps."""

    def __init__(self, interval: int, child: Callbacks) -> None:
        super().__init__(interval, child=child)

    def on_step(self) -> bool:
        """Fire if due, and pass on the child's request to stop."""
        return self.fire("child") if self.is_due() else True
