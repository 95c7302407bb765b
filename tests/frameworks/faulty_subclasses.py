"""Subclasses with one defect each, of kinds that the trial must not explain away."""

from stable_baselines3 import A2C
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy

from tests.frameworks.subclasses import KeepsATable


class TrainsAfterAStop(KeepsATable):
    def collect_rollouts(self, *args, **kwargs):
        finished = super().collect_rollouts(*args, **kwargs)
        if not finished:
            self.train()
        return finished


class HandsOverNothing(A2C):
    def _setup_learn(self, *args):
        budget, callback = super()._setup_learn(*args)
        callback.update_locals = lambda variables: None
        return budget, callback


class Unstoppable(BaseAlgorithm):
    """A loop of its own, with no rollouts. It keeps its callback, and learns right after each step hook."""

    def __init__(self, policy, env, seed=None, device="cpu", _init_setup_model=True):
        super().__init__(ActorCriticPolicy, env, 0.01, seed=seed, device=device)
        self._setup_model()

    def _setup_model(self):
        self.set_random_seed(self.seed)
        self.policy = self.policy_class(self.observation_space, self.action_space, lambda _: 0.01, [])

    def learn(self, total_timesteps, callback=None, reset_num_timesteps=True):
        total_timesteps, callback = self._setup_learn(total_timesteps, callback, reset_num_timesteps)
        self.callback = callback
        callback.on_training_start(locals(), globals())
        while self.num_timesteps < total_timesteps:
            new_obs, rewards, dones, infos = self.env.step(self.predict(self._last_obs)[0])
            self._last_obs = new_obs
            self.num_timesteps += 1
            callback.update_locals(locals())
            callback.on_step()
            self.policy.value_net.bias.data += 1
        callback.on_training_end()
        return self
