"""The adapter for Stable-Baselines3 and sb3-contrib, fitted to releases before 2.0, which take Gym envs.

Only history.py uses it. It changes how a trainer is built, and nothing of what a callback reports.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import gym
import numpy as np
import stable_baselines3 as sb3
from msgspec.structs import replace
from packaging.version import Version
from stable_baselines3.common import logger, utils
from stable_baselines3.common.monitor import Monitor

from rl_conformance import Probe
from rl_conformance.adapters.sb3 import SB3Adapter
from rl_conformance.profile import Feature

RELEASE = Version(sb3.__version__).release
# These releases count on an older NumPy: for an alias, and to unpickle a space's generator.
vars(np)["bool"] = bool
gym.Space.__getstate__ = lambda space: {**vars(space), "_np_random": None}


class GymEnv(gym.Env):  # type: ignore[misc]  # Gym has no types
    """One of the witness's envs, with Gym's `reset` and `step`."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self.observation_space, self.action_space = _space(env.observation_space), _space(env.action_space)

    def seed(self, seed: int | None = None) -> list[int | None]:
        return [seed]

    def reset(self) -> Any:
        return self._env.reset()[0]

    def step(self, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._env.step(action)
        return observation, reward, terminated or truncated, {**info, "TimeLimit.truncated": truncated}

    def close(self) -> None:
        self._env.close()

    def action_masks(self) -> Any:
        return self._env.action_masks()


def _space(space: Any) -> Any:
    if hasattr(space, "n"):
        return gym.spaces.Discrete(int(space.n))
    return gym.spaces.Box(space.low, space.high, dtype=space.dtype)


def _set_global_logger(model: Any, given: logger.Logger) -> None:
    """Before 1.1 the logger was a module, which each run configured anew."""
    model.logger = logger
    logger.Logger.CURRENT = given  # type: ignore[attr-defined]
    vars(utils)["configure_logger"] = lambda *arguments: None


class OldSB3(SB3Adapter):
    """What differs in the old releases."""

    def __init__(self, algorithm: Any) -> None:
        super().__init__(algorithm)
        if RELEASE < (1, 4) and self._off_policy:
            self.profile = replace(self.profile, limits=replace(self.profile.limits, max_envs=1))
        if RELEASE < (1, 5):
            newer = {Feature.AFTER_EVALUATION, Feature.EPISODE_STOPPER, Feature.PLATEAU_STOPPER}
            self.profile = replace(self.profile, features=self.profile.features - newer)
            native = self.evaluation_class
            vars(self)["evaluation_class"] = lambda env, warn, **rest: native(env, **rest)
        if RELEASE < (1, 3):  # a log needs a Monitor, which would end each loaded run at its missing reset
            self.profile = replace(self.profile, logs={})
        if RELEASE < (1, 1):
            algorithm.set_logger = _set_global_logger

    def wrap(self, probe: Probe) -> Any:
        callback = super().wrap(probe)
        callback.locals, callback.globals = {}, {}  # None at first, before 0.9
        return callback

    def _in_form(self, make: Callable[[], Any], monitored: bool = False) -> Any:
        """Their `Monitor` takes only a Gym env."""
        env = GymEnv(self.spaces.wrap(make()))
        return Monitor(env) if monitored else env


adapters = [OldSB3(algorithm) for algorithm in (sb3.PPO, sb3.A2C, sb3.DQN, sb3.SAC)]

if find_spec("sb3_contrib"):
    import sb3_contrib

    vars(sb3_contrib).setdefault("__all__", ["MaskablePPO"])

    from rl_conformance.adapters.sb3_contrib import ContribAdapter

    class OldContrib(OldSB3, ContribAdapter):
        pass

    adapters.append(OldContrib(sb3_contrib.MaskablePPO))
