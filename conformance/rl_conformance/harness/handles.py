"""Env and probe handles hold only a key, so that they survive pickling and copying."""

from __future__ import annotations

import itertools
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rl_conformance.harness.rig import Session

Key = tuple[int, int]
_sessions: dict[Key, Session] = {}
_numbers = itertools.count()


def register(session: Session) -> Key:
    """A key that finds the session until it is released."""
    key = (os.getpid(), next(_numbers))
    _sessions[key] = session
    return key


def release(key: Key) -> None:
    """End a scenario: its handles lead nowhere from now on."""
    del _sessions[key]


def find(key: Key) -> Session | None:
    """The session of a scenario that is still under way."""
    if key[0] != os.getpid():
        raise RuntimeError(
            "The suite's envs and probes cannot be used in a further process. "
            "Have the adapter build an in-process vector env, such as SyncVectorEnv or DummyVecEnv."
        )
    return _sessions.get(key)
