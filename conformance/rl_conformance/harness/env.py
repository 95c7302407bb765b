"""The handle of one of the witness's envs, as a Gymnasium env."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from rl_conformance.core.serialization import Real
from rl_conformance.harness import handles
from rl_conformance.harness.channel import Halted
from rl_conformance.harness.values import array
from rl_conformance.profile.values import Stamp
from rl_conformance.trace.calls import EnvAnswer, ResetCall, Role, StepCall
from rl_conformance.trace.loop import EnvClosed

Observation = NDArray[np.float32]
ACTIONS = 3
_BOUND = 1e6


class WitnessEnv(gymnasium.Env[Observation, Any]):
    """Its observations are four numbers: env, step, episode and group. It never resets by itself."""

    def __init__(self, key: handles.Key, role: Role, index: int, continuous: bool) -> None:
        self._key, self._role, self._index, self._continuous = key, role, index, continuous
        self._instance: int | None = None
        self._started = False
        self.observation_space = gymnasium.spaces.Box(-_BOUND, _BOUND, (len(Stamp._fields),), np.float32)
        self.action_space = (
            gymnasium.spaces.Box(-1.0, 1.0, (1,), np.float32)
            if continuous
            else gymnasium.spaces.Discrete(ACTIONS)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_instance": None}  # a copy is another env object

    def copy(self) -> WitnessEnv:
        """Another env object with this role and index."""
        return WitnessEnv(self._key, self._role, self._index, self._continuous)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._started = True
        return np.array(self._ask(ResetCall).observation, np.float32), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._started and self._instance is None:  # a copy of a real env would carry its episode
            self._ask(ResetCall)
        answer = self._ask(StepCall, action=Real(array(action).flat[0]))
        info = {"height": answer.height, "solved": answer.solved} if self._role == "evaluation" else {}
        return (
            np.array(answer.observation, np.float32),
            answer.reward,
            answer.terminated,
            answer.truncated,
            info,
        )

    def close(self) -> None:
        if self._instance is not None and (session := handles.find(self._key)):
            session.note(EnvClosed(role=self._role, env=self._index, instance=self._instance))

    def action_masks(self) -> NDArray[np.bool_]:
        """Each action is allowed. Algorithms that mask actions ask for this."""
        return np.ones(ACTIONS, np.bool_)

    def _ask(self, call: type[ResetCall | StepCall], **fields: Any) -> EnvAnswer:
        if (session := handles.find(self._key)) is None:
            raise Halted
        if self._instance is None:
            self._instance = next(session.instances)
        site = session.source_lines.locate().site if session.source_lines else None
        answer = session.ask(
            call(role=self._role, env=self._index, instance=self._instance, site=site, **fields)
        )
        assert isinstance(answer, EnvAnswer)
        return answer
