"""Evaluation during training, in an env of its own."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Protocol

import gymnasium as gym
import numpy as np
import torch

from ._arguments import whole_number
from ._types import Array
from .callbacks import Callbacks
from .envs import within_bounds
from .policies import Policy, evaluating
from .triggers import Periodic

# Attributes by which an env or a wrapper learns that it is being trained on.
ENV_TRAINING_FLAGS = ("training", "update_running_mean")


@dataclass(frozen=True)
class Episode:
    """One evaluation episode, with an entry for each step. If `frames` cut it short, neither flag is set."""

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    infos: tuple[dict[str, Any], ...]
    terminated: bool
    truncated: bool


@dataclass(frozen=True)
class Evaluation:
    """The outcome of one evaluation.

    Attributes:
        timestep: The trainer's timesteps when it ran.
        rollouts: Each group's episodes.
        returns: Each group's episode returns. An episode cut short counts only if the group has no other.
        mean_return: The mean over groups of their mean return. It is the usual score.
        success: Whether any step raised the success flag; None if no step's info had that key.
        metrics: The value of each of `log_keys`, under its output name.
        progress_values: What a progress bar should show.
    """

    timestep: int
    rollouts: dict[str, list[Episode]]
    returns: dict[str, list[float]]
    mean_return: float
    success: bool | None
    metrics: dict[str, float]
    progress_values: dict[str, float]


class Recording(Protocol):
    """Something that gathers output while the evaluation env runs, such as a video writer."""

    def dump(self, suffix: str | None) -> object:
        """Write out what was gathered."""


class Recorder(Periodic):
    """Evaluates each group's policy at every step that reaches or passes a multiple of `interval`.

    It fires `on_new_best`, then `after_evaluation`. Once every callback has heard the step, the run's
    callbacks get on_evaluation_end.

    Args:
        env: A single env, used for nothing else. It is never closed.
        interval: Timesteps between evaluations.
        episodes: Episodes for each group. The default is 5, unless `frames` is given.
        frames: Steps for each group, in as many episodes as that takes.
        step_limit: On an env without a `TimeLimit`, an episode that outlasts this many steps is an error.
        frame_skip: Frames that the env advances in one step. The `reward` metric is divided by it.
        exploration: "greedy" takes the best action; "sample" explores as in training.
        log_keys: What to report the mean of, over all steps: "reward", or keys of the env's info.
        out_keys: Other names to report some of them under.
        success_key: The info key that flags success. As a log key it gives 1 if any step had it, else 0.
        log_pbar: Whether a progress bar shows the results.
        recording: Its `dump(suffix)` is called once after each evaluation.
        suffix: Passed to `recording.dump`.
        seed: Evaluation n seeds the env and the exploration with `seed + n`.
        after_evaluation: Children fired after each evaluation.
        on_new_best: Children fired when the score beats all earlier ones.
        score: Gives an evaluation's score, by which a new best and the stoppers judge it. Higher is better.
            The default is its mean return.

    Attributes:
        last: The latest evaluation, or None.
        best_return: The highest score so far.
        count: Evaluations made.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        interval: int,
        *,
        episodes: int | None = None,
        frames: int | None = None,
        step_limit: int = 100_000,
        frame_skip: int = 1,
        exploration: Literal["greedy", "sample"] = "greedy",
        log_keys: Sequence[str] = ("reward",),
        out_keys: Mapping[str, str] | None = None,
        success_key: str = "is_success",
        log_pbar: bool = True,
        recording: Recording | None = None,
        suffix: str | None = None,
        seed: int = 0,
        after_evaluation: Callbacks = None,
        on_new_best: Callbacks = None,
        score: Callable[[Evaluation], float] | None = None,
    ) -> None:
        super().__init__(interval, on_new_best=on_new_best, after_evaluation=after_evaluation)
        if not isinstance(env, gym.Env):
            raise TypeError(f"A Recorder needs a single env, as from gymnasium.make(...), not {env!r}.")
        if episodes is not None and frames is not None:
            raise ValueError("Give a Recorder episodes or frames, not both.")
        if exploration not in ("greedy", "sample"):
            raise ValueError(f"exploration must be 'greedy' or 'sample', not {exploration!r}.")
        if score is not None and not callable(score):
            raise TypeError(f"score must be a function of an Evaluation, not {score!r}.")
        self.eval_env, self._score = env, score
        self.frames = None if frames is None else whole_number("frames", frames)
        self.episodes = whole_number("episodes", 5 if episodes is None else episodes)
        self.step_limit = whole_number("step_limit", step_limit)
        self.frame_skip = whole_number("frame_skip", frame_skip)
        self.exploration = exploration
        self.output_names = _output_names(log_keys, out_keys or {})
        self.success_key = success_key
        self.log_pbar = log_pbar
        self.recording, self.suffix = recording, suffix
        self.seed = whole_number("seed", seed, 0)
        self.last: Evaluation | None = None
        self.best_return = -math.inf
        self.count = 0

    def on_setup(self) -> None:
        """Refuse an env that evaluation would disturb, or that the policies do not fit."""
        if any(env.unwrapped is self.eval_env.unwrapped for env in getattr(self.env.unwrapped, "envs", ())):
            raise ValueError("The Recorder's env is one of the training envs. Give it an env of its own.")
        wanted = (self.env.single_observation_space.shape, self.env.single_action_space)
        found = (self.eval_env.observation_space.shape, self.eval_env.action_space)
        if found != wanted:
            raise ValueError(
                f"The Recorder's env has observation shape and actions {found}, but training has {wanted}."
            )

    def on_step(self) -> bool:
        """Evaluate if due, and pass on a child's request to stop."""
        if not self.is_due():
            return True
        self.last = evaluation = self.evaluate()
        self.count += 1
        self.dump_recording()
        self.announce(evaluation)
        return self.fire_children(self.note_best(evaluation))

    def evaluate(self) -> Evaluation:
        """Run each group's policy, and sum up."""
        rollouts = {}
        for group, policy in self.trainer.policies.items():
            with self.evaluation_mode(policy):
                rollouts[group] = self.run_policy(policy)
        return self.summarize(rollouts)

    @contextmanager
    def evaluation_mode(self, policy: Policy) -> Iterator[None]:
        """Put the policy and the env in evaluation mode, and back as they were, also on an error."""
        env = self.eval_env
        with evaluating(policy), ExitStack() as undo:
            for flag in ENV_TRAINING_FLAGS:
                if env.has_wrapper_attr(flag) and env.get_wrapper_attr(flag) is True:
                    undo.callback(env.set_wrapper_attr, flag, True)
                    env.set_wrapper_attr(flag, False)
            yield

    def run_policy(self, policy: Policy) -> list[Episode]:
        """Play the episodes or frames asked for. The trainer's generators are left alone."""
        seed = self.seed + self.count
        generator = torch.Generator().manual_seed(seed) if self.exploration == "sample" else None
        episodes: list[Episode] = []
        frames_left = self.frames or math.inf
        while frames_left > 0 and (self.frames or len(episodes) < self.episodes):
            episodes.append(self.run_episode(policy, generator, None if episodes else seed, frames_left))
            frames_left -= len(episodes[-1].rewards)
        return episodes

    def run_episode(
        self, policy: Policy, generator: torch.Generator | None, seed: int | None, max_steps: float
    ) -> Episode:
        """Play one episode, or its first `max_steps` steps."""
        env = self.eval_env
        observations = [np.array(env.reset(seed=seed)[0])]
        actions: list[Array] = []
        rewards, infos = [], []
        terminated = truncated = False
        may_never_end = max_steps == math.inf and not _has_time_limit(env)
        while not (terminated or truncated) and len(actions) < max_steps:
            if may_never_end and len(actions) == self.step_limit:
                raise RuntimeError(
                    f"An evaluation episode has not ended after {self.step_limit:,} steps, and its env has "
                    "no time limit. Wrap the env in gymnasium.wrappers.TimeLimit, or give the Recorder "
                    "frames= or a higher step_limit=."
                )
            chosen = policy.act(observations[-1][None], generator)
            observation, reward, terminated, truncated, info = env.step(
                within_bounds(chosen, env.action_space)[0]
            )
            observations.append(np.array(observation))
            actions.append(chosen[0])
            rewards.append(float(reward))
            infos.append(copy.copy(info))
        seen = np.stack(observations)
        return Episode(
            seen[:-1],
            np.stack(actions),
            np.array(rewards),
            seen[1:],
            tuple(infos),
            bool(terminated),
            bool(truncated),
        )

    def summarize(self, rollouts: dict[str, list[Episode]]) -> Evaluation:
        """Work out the scores of the groups' episodes."""
        episodes = [episode for played in rollouts.values() for episode in played]
        returns = {group: self.returns(played) for group, played in rollouts.items()}
        mean_return = float(np.mean([np.mean(values) for values in returns.values()]))
        metrics = {name: self.metric(key, episodes) for key, name in self.output_names.items()}
        shown = {"mean_return": mean_return, **metrics} if self.log_pbar else {}
        return Evaluation(
            self.num_timesteps, rollouts, returns, mean_return, self.success(episodes), metrics, shown
        )

    def returns(self, episodes: list[Episode]) -> list[float]:
        """Return the returns of the whole episodes, or of the one cut short if there is no other."""
        whole = [episode for episode in episodes if episode.terminated or episode.truncated]
        return [float(episode.rewards.sum()) for episode in whole or episodes]

    def success(self, episodes: list[Episode]) -> bool | None:
        """Whether any step raised the success flag; None if none had the key."""
        flags = _info_values(self.success_key, episodes)
        return any(flags) if flags else None

    def metric(self, key: str, episodes: list[Episode]) -> float:
        """Return the value to report for one of `log_keys`."""
        if key == "reward":
            return float(np.concatenate([episode.rewards for episode in episodes]).mean()) / self.frame_skip
        if key == self.success_key:
            return float(bool(self.success(episodes)))
        if values := _info_values(key, episodes):
            return float(np.mean(values))
        offered = sorted({str(name) for episode in episodes for info in episode.infos for name in info})
        raise ValueError(f"log_keys has {key!r}, but the env offers only: {', '.join(['reward', *offered])}.")

    def dump_recording(self) -> None:
        """Have the recording, if any, written out."""
        if self.recording is not None:
            self.recording.dump(self.suffix)

    def announce(self, evaluation: Evaluation) -> None:
        """Have evaluation_end sent out as soon as every callback has heard the step."""
        self.trainer.defer(partial(self.trainer.dispatcher.notify, "on_evaluation_end", evaluation))

    def score_of(self, evaluation: Evaluation) -> float:
        """Return the number by which an evaluation is ranked."""
        return float(self._score(evaluation)) if self._score else evaluation.mean_return

    def note_best(self, evaluation: Evaluation) -> bool:
        """Raise `best_return` if this evaluation beats it, and return whether it did."""
        score = self.score_of(evaluation)
        is_best = score > self.best_return
        if is_best:
            self.best_return = score
        return is_best

    def fire_children(self, is_best: bool) -> bool:
        """Fire each slot on its own event, whatever the other answers. Return whether to go on."""
        best_goes_on = self.fire("on_new_best") if is_best else True
        return self.fire("after_evaluation") and best_goes_on

    def on_state_save(self) -> Any:
        """Also keep the count and the best return."""
        return {**super().on_state_save(), "count": self.count, "best_return": self.best_return}

    def on_state_load(self, state: Any) -> None:
        """Take back what was saved."""
        super().on_state_load(state)
        self.count, self.best_return = state["count"], state["best_return"]


def _has_time_limit(env: gym.Env[Any, Any]) -> bool:
    while isinstance(env, gym.Wrapper) and not isinstance(env, gym.wrappers.TimeLimit):
        env = env.env
    return isinstance(env, gym.wrappers.TimeLimit)


def _info_values(key: str, episodes: list[Episode]) -> list[Any]:
    return [info[key] for episode in episodes for info in episode.infos if key in info]


def _output_names(log_keys: Sequence[str], out_keys: Mapping[str, str]) -> dict[str, str]:
    if isinstance(log_keys, str):
        raise TypeError(f"log_keys must be a list of keys, such as [{log_keys!r}].")
    if stray := [key for key in out_keys if key not in log_keys]:
        raise ValueError(f"out_keys renames {stray[0]!r}, which is not in log_keys.")
    names = {key: out_keys.get(key, key) for key in log_keys}
    if len(set(names.values())) < len(names):
        raise ValueError(f"Each log key needs an output name of its own, but they are {names}.")
    return names
