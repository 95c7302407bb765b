"""The real skrl broken on purpose, in subclasses that the adapter is found for."""

import contextlib
from importlib.util import find_spec

import pytest

from tests.frameworks.torchrl_support import caught
from tests.support import require

require(find_spec("skrl"), "skrl")

from skrl.agents.torch.dqn import DQN  # noqa: E402
from skrl.trainers.torch import SequentialTrainer, StepTrainer  # noqa: E402


class PreparesOnlyOnce(SequentialTrainer):
    def train(self):
        self.agents.pre_interaction(timestep=0, timesteps=self.cfg.timesteps or 1)
        self.agents.pre_interaction = lambda **clock: None
        super().train()


class StoresTwice(DQN):
    def record_transition(self, **transition):
        super().record_transition(**transition)
        super().record_transition(**transition)


class SavesAStepLate(DQN):
    def post_interaction(self, *, timestep, timesteps):
        super().post_interaction(timestep=max(0, timestep - 1), timesteps=timesteps)


class LoadsNoNetwork(DQN):
    def load(self, path):
        del self.checkpoint_modules["q_network"]
        super().load(path)


class SwapsTheFlags(SequentialTrainer):
    def train(self):
        def step(actions):
            observations, rewards, terminated, truncated, infos = type(self.env).step(self.env, actions)
            return observations, rewards, truncated, terminated, infos

        self.env.step = step
        super().train()


class SwallowsErrors(SequentialTrainer):
    def train(self):
        with contextlib.suppress(Exception):
            super().train()


class CountsTransitions(StepTrainer):
    """The known failure of its base, which is off by one, does not excuse it."""

    def train(self):
        self._timestep += self.env.num_envs - 1
        return super().train()


@pytest.mark.parametrize(
    ("broken", "contract"),
    [
        (PreparesOnlyOnce, "ordering.rollouts-bracketed"),
        (StoresTwice, "counting.frames"),
        (CountsTransitions, "counting.timesteps"),
        (SwapsTheFlags, "locals.episode-edge"),
        (SwallowsErrors, "abort.exception-propagates"),
        (SavesAStepLate, "state.save-once"),
        (LoadsNoNetwork, "state.weights-resume"),
    ],
)
def test_a_fault_is_caught(broken, contract):
    assert caught(f"{__name__}:{broken.__name__}", contract).status == "failed"
