"""What an experiment logs of its training. Its loggers get one scalar at a time, so each is a log."""

from typing import Any

from rl_conformance.profile import Cadence, Log
from rl_conformance.profile.logs import Column

WRITTEN_BY = ("_collection_loop",)
COLUMNS: dict[str, Column] = {
    "counters_total_frames": "timesteps",
    "counters_iter": "iterations",
    "collection_reward_episode_reward_mean": "episode_return",
}
_BY_INDEX: dict[str, Any] = {"label": "iterations", "from_zero": frozenset({"iterations"})}
LOGS = {
    name: Log(
        columns=frozenset({column}),
        # An iteration in which no episode ends logs no return.
        cadence=None if column == "episode_return" else Cadence(unit="rollouts", rule="modulo"),
        window="since_last",
        **_BY_INDEX,
    )
    for name, column in COLUMNS.items()
}
