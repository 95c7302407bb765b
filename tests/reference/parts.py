"""Tiny envs, trainers and callbacks for the reference trainer's tests."""

from functools import partial

import gymnasium as gym
import numpy as np
import torch

from rl_reference import DQN, PPO, Callback


class Counting(gym.Env):
    """Observes (episode, step) and pays the step's number."""

    observation_space = gym.spaces.Box(0, np.inf, (2,))

    def __init__(self, length=3, truncates=False, actions=None):
        self.length, self.truncates = length, truncates
        self.action_space = actions or gym.spaces.Discrete(2, start=5)
        self.episode = self.steps = self.total = 0

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = self.episode + 1, 0
        return np.float32([self.episode, 0]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps, self.total = self.steps + 1, self.total + 1
        over = self.steps == self.length
        info = {"height": 2 * self.steps, "is_success": self.steps == 2}
        observation = np.float32([self.episode, self.steps])
        return observation, self.steps, over and not self.truncates, over and self.truncates, info


def vector(*lengths, mode="NextStep", **options):
    makers = [partial(Counting, length, **options) for length in lengths or [3]]
    return gym.vector.SyncVectorEnv(makers, autoreset_mode=mode, copy=False)


def tiny(kind=PPO, env=None, **settings):
    small = {"rollout_length": 2, "updates_per_round": 2, "hidden_sizes": [4], "seed": 0, "minibatch_size": 4}
    warmup = {"warmup_steps": 0} if kind is DQN else {}
    return kind(env or vector(), **{**small, **warmup, **settings})


def weights(trainer):
    tensors = [p.detach().flatten() for policy in trainer.policies.values() for p in policy.parameters()]
    return torch.cat(tensors).tolist()


def hooks(**functions):
    """Return a callback with these hooks, each of which takes the callback first."""
    return type("Scripted", (Callback,), functions)()


class Log(Callback):
    def __init__(self):
        self.steps, self.episodes, self.batches, self.rounds, self.evaluations = [], [], [], [], []

    def on_step(self):
        self.steps.append(dict(self.locals))

    def on_episode_start(self, env):
        self.episodes.append((env, "start"))

    def on_episode_end(self, env, episode_return, length):
        self.episodes.append((env, episode_return, length))

    def on_rollout_end(self, batch):
        assert self.locals["batch"] is batch
        assert len(self.locals) == len(self.steps[-1]) + 1
        self.batches.append(batch)

    def on_train_end(self, group, steps, summary):
        self.rounds.append((group, steps, summary))

    def on_evaluation_end(self, evaluation):
        self.evaluations.append(evaluation)
