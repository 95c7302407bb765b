"""Transitions of the witness's env, recorded for a framework that learns offline."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

_LEAST_ROWS = 6


class Dataset(NamedTuple):
    """Whole episodes in order, with one row for each transition."""

    observations: NDArray[Any]
    actions: NDArray[Any]
    rewards: NDArray[Any]
    next_observations: NDArray[Any]
    terminations: NDArray[Any]
    truncations: NDArray[Any]


def record(env: gymnasium.Env[Any, Any]) -> Dataset:
    """Play episodes with the same actions each time."""
    rows: list[tuple[Any, ...]] = []
    env.action_space.seed(0)
    while len(rows) < _LEAST_ROWS:
        before, done = env.reset()[0], False
        while not done:
            action = env.action_space.sample()
            after, reward, terminated, truncated, _ = env.step(action)
            rows.append((before, action, np.float32(float(reward)), after, terminated, truncated))
            before, done = after, terminated or truncated
    return Dataset(*(np.array(column) for column in zip(*rows, strict=True)))
