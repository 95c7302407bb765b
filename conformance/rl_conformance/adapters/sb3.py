"""The adapter for Stable-Baselines3, and for the algorithms that build on it."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from packaging.version import Version
from stable_baselines3.common import callbacks as native
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from rl_conformance.adapters.sb3_callback import ProbeCallback, offered_values
from rl_conformance.profile import Cadence, Dialect, Feature, Limits, Origin, Profile
from rl_conformance.scenario.loop import LoopScenario, Run
from rl_conformance.scenario.nodes import CheckpointNode, EvaluationNode, EveryNNode, StopperNode
from rl_conformance.standin.adapter import Adapter
from rl_conformance.standin.probe import Probe
from rl_conformance.standin.rig import Rig

ALGORITHMS = (sb3.PPO, sb3.A2C, sb3.DQN, sb3.SAC, sb3.TD3, sb3.DDPG)
_BY_CALLS = Cadence(unit="calls", rule="modulo")
DIALECT = Dialect(
    # Its changelog for 2.2.1 lists this as a breaking change.
    none_means="stop" if Version(sb3.__version__) >= Version("2.2.0") else "go_on",
    every_n=Cadence(rule="since_last"),
    evaluation=_BY_CALLS,
    checkpoints=_BY_CALLS,
)
FEATURES = frozenset(
    {Feature.LISTS, Feature.CONTINUE, Feature.RESTART, Feature.WEIGHTS, Feature.SEEDED, Feature.EVERY_N}
    | {Feature.EVALUATION, Feature.AFTER_EVALUATION, Feature.ON_BEST, Feature.SCORE, Feature.POLICY_MODE}
    | {Feature.CHECKPOINTS, Feature.LOAD, Feature.OPTIMIZER_STATE}
    | {Feature.EPISODE_STOPPER, Feature.THRESHOLD_STOPPER, Feature.PLATEAU_STOPPER}
)


class _ScoreWriter(KVWriter):
    """A logger output that passes evaluation scores on."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def write(self, key_values: Mapping[str, Any], key_excluded: Mapping[str, Any], step: int = 0) -> None:
        if "eval/mean_reward" in key_values:
            self._rig.note_report({"score": key_values["eval/mean_reward"]}, step)

    def close(self) -> None:
        """There is nothing to release."""


class SB3Adapter(Adapter):
    """Drives an algorithm of Stable-Baselines3, or a subclass of one.

    A scenario's `options` are, for the off-policy algorithms, one update for each transition, action noise,
    and the stock callbacks for logging and for a progress bar.

    Args:
        algorithm: The class.
        continuous: Give it continuous actions, though its base also takes discrete ones.
        **arguments: More arguments for its constructor. They replace ours of the same name.
    """

    evaluation_class: type[native.EvalCallback] = native.EvalCallback

    def __init__(self, algorithm: type[BaseAlgorithm], *, continuous: bool = False, **arguments: Any) -> None:
        self.algorithm = algorithm
        self._arguments = arguments
        self._made: list[ProbeCallback] = []
        self._off_policy = issubclass(algorithm, OffPolicyAlgorithm)
        self.continuous = continuous or (self._off_policy and not issubclass(algorithm, sb3.DQN))
        base = next(cls for cls in algorithm.__mro__ if cls.__module__.startswith("stable_baselines3."))
        self.profile = Profile(
            name=algorithm.__name__,
            hooks=offered_values(self._off_policy),
            features=FEATURES | ({Feature.WARMUP, Feature.OPTIONS} if self._off_policy else set()),
            dialect=DIALECT,
            # Advantages are normalised over the batch, which needs two of them.
            limits=Limits(min_rollout=1 if self._off_policy else 2),
            origins=(Origin(framework="stable_baselines3", version=sb3.__version__, variant=base.__name__),),
        )

    def settings(self, scenario: LoopScenario) -> dict[str, Any]:
        """Constructor arguments for a tiny model. Those that the class does not take are left out."""
        common = {
            "policy": "MlpPolicy",
            "policy_kwargs": {"net_arch": []},
            "seed": scenario.seed,
            "device": "cpu",
        }
        if self._off_policy:
            schedule = {"train_freq": scenario.rollout, "gradient_steps": scenario.updates}
            if scenario.options:  # one update for each transition
                schedule["gradient_steps"] = -1
            return (
                common | schedule | {"learning_starts": scenario.warmup, "batch_size": 4, "buffer_size": 1024}
            )
        batch = scenario.envs * scenario.rollout
        return common | {"n_steps": scenario.rollout, "n_epochs": scenario.updates, "batch_size": batch}

    def arguments(self, scenario: LoopScenario) -> dict[str, Any]:
        """What the constructor is given, besides the env."""
        taken = _parameters(self.algorithm)
        settings = {name: value for name, value in self.settings(scenario).items() if name in taken}
        return settings | self._arguments

    def vec_env(self, makers: list[Callable[[], Any]]) -> VecEnv:
        """The vector env for training or evaluation. Override it to add the wrappers that a class needs."""
        return DummyVecEnv(makers)

    def wrap(self, probe: Probe) -> ProbeCallback:
        self._made.append(callback := ProbeCallback(probe))
        return callback

    def wrap_list(self, children: list[Any]) -> native.CallbackList:
        return native.CallbackList(children)

    def every_n(self, rig: Rig, node: EveryNNode, child: Any) -> native.EveryNTimesteps:
        return native.EveryNTimesteps(node.period, child)

    def evaluation(self, rig: Rig, node: EvaluationNode, on_best: Any, after: Any) -> native.EvalCallback:
        children = {"callback_on_new_best": on_best, "callback_after_eval": after}
        return self.evaluation_class(
            self.vec_env([rig.evaluation_env(continuous=self.continuous).copy]),
            **{slot: child for slot, child in children.items() if child is not None},
            n_eval_episodes=node.amount,
            eval_freq=node.period,
            verbose=0,
            warn=False,
        )

    def stopper(self, rig: Rig, node: StopperNode) -> native.BaseCallback:
        if node.rule == "episodes":
            return native.StopTrainingOnMaxEpisodes(node.count)  # for each env
        if node.rule == "threshold":
            return native.StopTrainingOnRewardThreshold(node.threshold)
        return native.StopTrainingOnNoModelImprovement(node.count - 1)  # it stops after more than this

    def checkpoint(self, rig: Rig, node: CheckpointNode) -> native.CheckpointCallback:
        rig.watch_checkpoints(lambda: rig.folder.glob("*.zip"))
        return native.CheckpointCallback(node.period, str(rig.folder))

    def build(self, rig: Rig, callbacks: list[Any]) -> BaseAlgorithm:
        env = self.vec_env(rig.env_makers(continuous=self.continuous))
        model = self.algorithm(**{"env": env, **self.arguments(rig.scenario)})
        if rig.scenario.options and self._off_policy:
            callbacks += _stock_listeners(rig.scenario)
            if self.continuous:
                model.action_noise = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
        return self._watched(rig, model)

    def load(self, rig: Rig, callbacks: list[Any], path: Path) -> BaseAlgorithm:
        env = self.vec_env(rig.env_makers(continuous=self.continuous))
        return self._watched(rig, self.algorithm.load(path, env, device="cpu"))

    def train(self, trainer: BaseAlgorithm, callbacks: list[Any], run: Run) -> None:
        given = callbacks if len(callbacks) > 1 else next(iter(callbacks), None)
        trainer.learn(run.budget, callback=given, reset_num_timesteps=run.mode in ("fresh", "restart"))

    def _watched(self, rig: Rig, model: BaseAlgorithm) -> BaseAlgorithm:
        made, self._made = self._made, []
        for callback in made:
            callback.running = model
        # Without a logger of its own, each run leaves a folder behind.
        model.set_logger(Logger(None, [_ScoreWriter(rig)]))
        # Target networks follow the others on a clock of their own, during collection too.
        weights = [weight for name, weight in model.policy.named_parameters() if "target" not in name]
        rig.watch_weights(lambda: weights)
        if rig.scenario.evaluation and Feature.POLICY_MODE in self.profile.features:
            # The off-policy algorithms set the mode of the network that acts, not that of the whole policy.
            acting = _part(model.policy, "actor", "q_net", "quantile_net")
            rig.watch_mode(lambda: acting.training)
        if rig.scenario.checkpoint and Feature.OPTIMIZER_STATE in self.profile.features:
            rig.watch_optimizer(_part(model.policy, "critic" if self._off_policy else "").optimizer)
        return model


def _stock_listeners(scenario: LoopScenario) -> list[native.BaseCallback]:
    """The framework's own callbacks that should change nothing, as far as this install has them."""
    listeners: list[native.BaseCallback] = []
    if hasattr(native, "LogEveryNTimesteps"):
        listeners.append(native.LogEveryNTimesteps(3))
    # After an exception its bar would stay open, and spoil the next scenario.
    raises = "failure" in scenario.traits() or (scenario.evaluation and scenario.evaluation.fail_at)
    if getattr(native, "tqdm", None) and not raises:
        listeners.append(native.ProgressBarCallback())
    return listeners


def _part(policy: Any, *names: str) -> Any:
    """The first of these networks that the policy has; else the policy itself."""
    return next((part for name in names if (part := getattr(policy, name, None)) is not None), policy)


def _parameters(algorithm: type) -> set[str]:
    """The names that the constructor takes, itself or by passing `**kwargs` on to its base."""
    names: set[str] = set()
    for cls in algorithm.__mro__:
        if "__init__" in vars(cls):
            parameters = inspect.signature(vars(cls)["__init__"]).parameters.values()
            names |= {parameter.name for parameter in parameters}
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
                break
    return names


def adapt(cls: type) -> Adapter | None:
    """The adapter for a class that has one of the two training loops of Stable-Baselines3."""
    return SB3Adapter(cls) if issubclass(cls, OnPolicyAlgorithm | OffPolicyAlgorithm) else None


def variants() -> list[Adapter]:
    """One for each algorithm."""
    return [SB3Adapter(algorithm) for algorithm in ALGORITHMS]
