"""`python -m rl_reference`: train on CartPole-v1, and print the mean evaluation return."""

from __future__ import annotations

import argparse
import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import torch

from . import DQN, PPO, Callback, ProgressBar, Recorder, StopOnRewardThreshold, Trainer

ENV_ID = "CartPole-v1"
BEST_POSSIBLE_RETURN = 500
VALIDATION_INTERVAL = 2_560
VALIDATION_EPISODES = 10
TEST_SEED = 1_000_000  # Far from the seeds of the validation episodes.

# For each algorithm: its class, the number of envs, and its settings.
RECIPES: dict[str, tuple[type[Trainer], int, dict[str, Any]]] = {
    "ppo": (
        PPO,
        8,
        {
            "rollout_length": 32,
            "updates_per_round": 20,
            "minibatch_size": 256,
            "learning_rate": 1e-3,
            "gamma": 0.98,
            "gae_lambda": 0.8,
        },
    ),
    "dqn": (
        DQN,
        4,
        {
            "rollout_length": 64,
            "updates_per_round": 128,
            "hidden_sizes": (256, 256),
            "learning_rate": 2.3e-3,
            "exploration_steps": 8_000,
            "final_epsilon": 0.04,
        },
    ),
}


class KeepBest(Callback):
    """A recorder's `on_new_best` child that remembers the weights, since training is not monotonic."""

    def __init__(self) -> None:
        self.weights: dict[str, Any] = {}

    def on_step(self) -> None:
        """Copy the weights."""
        policies = self.trainer.policies
        self.weights = {group: copy.deepcopy(policy.state_dict()) for group, policy in policies.items()}

    def on_training_end(self) -> None:
        """Go back to the best weights."""
        for group, weights in self.weights.items():
            self.trainer.policies[group].load_state_dict(weights)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(
        prog="python -m rl_reference",
        description=f"Train on {ENV_ID}, then test the best policy on episodes that it has not seen.",
    )
    parser.add_argument("algorithm", type=str.lower, choices=RECIPES)
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--timesteps", type=int, default=100_000, help="at most; default: %(default)s")
    parser.add_argument("--episodes", type=int, default=100, help="test episodes; default: %(default)s")
    options = parser.parse_args(arguments)
    for name, minimum in (("seed", 0), ("timesteps", 0), ("episodes", 1)):
        if not minimum <= getattr(options, name) < 2**63:
            parser.error(f"--{name} must be at least {minimum}, and less than 2**63")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    """Train, test and print."""
    options = parse(arguments)
    torch.set_num_threads(1)  # The networks are too small to gain from more.
    trainer_class, num_envs, settings = RECIPES[options.algorithm]
    env = gym.make_vec(ENV_ID, num_envs, vectorization_mode="sync")
    trainer = trainer_class(env, seed=options.seed, **settings)
    validation = Recorder(
        gym.make(ENV_ID),
        VALIDATION_INTERVAL,
        episodes=VALIDATION_EPISODES,
        log_keys=(),
        on_new_best=[KeepBest(), StopOnRewardThreshold(BEST_POSSIBLE_RETURN)],
    )
    trainer.learn(options.timesteps, [validation, ProgressBar(disable=None)])

    test = Recorder(gym.make(ENV_ID), 1, episodes=options.episodes, seed=TEST_SEED)
    trainer.learn(0, test)  # A run without steps ties the recorder to the trainer.
    print(
        f"{trainer.algorithm} on {ENV_ID}, seed {options.seed}, {trainer.num_timesteps} timesteps: "
        f"mean return {test.evaluate().mean_return:.1f} over {options.episodes} episodes"
    )


if __name__ == "__main__":
    main()
