"""The adapter for Stable-Baselines3, and for the algorithms that build on it."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from msgspec.structs import replace
from packaging.version import Version
from stable_baselines3.common import callbacks as native
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from rl_conformance.adapters.constructors import is_unwritten, parameters
from rl_conformance.adapters.sb3.benchmark import SB3Benchmark
from rl_conformance.adapters.sb3.callback import ProbeCallback, offered_values
from rl_conformance.adapters.sb3.repro.checks import CHECKS
from rl_conformance.adapters.sb3.repro.script import program
from rl_conformance.adapters.sb3.trial import Needs, try_out
from rl_conformance.core.errors import TargetError
from rl_conformance.harness.adapter import Adapter
from rl_conformance.harness.benchmark import Benchmark
from rl_conformance.harness.probe import Probe
from rl_conformance.harness.rig import Rig
from rl_conformance.profile import Cadence, Dialect, Feature, Limits, Origin, Profile
from rl_conformance.scenario.loop import LoopScenario, Run
from rl_conformance.scenario.nodes import CheckpointNode, EvaluationNode, EveryNNode, StopperNode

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
    {Feature.LISTS, Feature.CONTINUE, Feature.RESTART, Feature.RUN_CALLBACKS}
    | {Feature.WEIGHTS, Feature.SEEDED, Feature.EVERY_N}
    | {Feature.EVALUATION, Feature.AFTER_EVALUATION, Feature.ON_BEST, Feature.SCORE, Feature.POLICY_MODE}
    | {Feature.CHECKPOINTS, Feature.LOAD, Feature.OPTIMIZER_STATE}
    | {Feature.EPISODE_STOPPER, Feature.THRESHOLD_STOPPER, Feature.PLATEAU_STOPPER}
)
_TRANSFORMED = {
    "observations": ("observations", "final_observations", "batch", "memory"),
    "rewards": ("rewards",),
}
_SCHEDULE = {"n_steps", "train_freq", "gradient_steps", "learning_starts", "batch_size", "seed"}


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
        continuous: Whether to give it continuous actions. By default, a trial shows what it takes.
        transforms: Which of "observations" and "rewards" it changes before callbacks see them. Those are not
            judged. A `VecNormalize` is noticed without this.
        min_rollout: The fewest vector steps in a rollout that it can train on, up to 16.
        **arguments: More arguments for its constructor. They replace ours of the same name.
    """

    evaluation_class: type[native.EvalCallback] = native.EvalCallback

    def __init__(
        self,
        algorithm: type[BaseAlgorithm],
        *,
        continuous: bool | None = None,
        transforms: Collection[str] = (),
        min_rollout: int = 1,
        **arguments: Any,
    ) -> None:
        if unknown := set(transforms) - _TRANSFORMED.keys():
            raise TargetError(
                f"`transforms` holds {unknown}.", f"give a list of {' or '.join(_TRANSFORMED)}."
            )
        self.algorithm = algorithm
        self._arguments = arguments
        self._made: list[ProbeCallback] = []
        self._off_policy = issubclass(algorithm, OffPolicyAlgorithm)
        self._is_stock = algorithm.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
        usual = self._off_policy and not any(base.__name__ in ("DQN", "QRDQN") for base in algorithm.__mro__)
        kinds = (usual, not usual) if continuous is None else (continuous,)
        self._needs = Needs(kinds[0])
        if not self._is_stock:
            self._needs = try_out(
                algorithm, self.vec_env, self._ours(LoopScenario(rollout=16)), arguments, kinds
            )
        self.continuous = self._needs.continuous
        profile = self._describe()
        hidden = {value for name in (*transforms, *self._needs.normalizes) for value in _TRANSFORMED[name]}
        features = profile.features
        if "reset_num_timesteps" not in parameters(algorithm, "learn"):
            features -= {Feature.CONTINUE, Feature.LOAD, Feature.OPTIMIZER_STATE}
        hooks = {hook: values - hidden for hook, values in profile.hooks.items()}
        limits = replace(profile.limits, min_rollout=max(min_rollout, profile.limits.min_rollout))
        self.profile = replace(profile, hooks=hooks, features=features, limits=limits)

    def _describe(self) -> Profile:
        base = next(cls for cls in self.algorithm.__mro__ if cls.__module__.startswith("stable_baselines3."))
        return Profile(
            name=self.algorithm.__name__,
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
            # A subclass may read a hidden layer.
            "policy_kwargs": {"net_arch": [] if self._is_stock else [4]},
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
        return self._ours(scenario) | self._arguments

    def _ours(self, scenario: LoopScenario) -> dict[str, Any]:
        taken = parameters(self.algorithm) - self._needs.refused
        return {name: value for name, value in self.settings(scenario).items() if name in taken}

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
        env = self.vec_env([rig.evaluation_env(continuous=self.continuous).copy])
        if self._needs.normalizes and not isinstance(env, VecNormalize):  # as EvalCallback demands
            env = VecNormalize(env, training=False, norm_reward=False)
        return self.evaluation_class(
            env,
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
        given = self.arguments(rig.scenario)
        model = self.algorithm(**{"env": env, **given})
        # A subclass may fix its schedule. Change that as `load` would: set it, and set the model up anew.
        wanted = {} if self._is_stock else self.settings(rig.scenario)
        if fixed := {n: v for n, v in wanted.items() if n in _SCHEDULE - given.keys() and hasattr(model, n)}:
            vars(model).update(fixed)
            model._setup_model()
        if rig.scenario.options and self._off_policy:
            callbacks += _stock_listeners(rig.scenario)
            if self.continuous:
                model.action_noise = NormalActionNoise(np.zeros(1), np.full(1, 0.1))
        return self._watched(rig, model)

    def load(self, rig: Rig, callbacks: list[Any], path: Path) -> BaseAlgorithm:
        env = self.vec_env(rig.env_makers(continuous=self.continuous))
        algorithm = self.algorithm
        if not self._needs.reloads:

            def construct(model: BaseAlgorithm, env: VecEnv, **_: Any) -> None:
                self.algorithm.__init__(model, **{"env": env, **self.arguments(rig.scenario)})

            algorithm = type(algorithm.__name__, (algorithm,), {"__init__": construct})
        return self._watched(rig, algorithm.load(path, env, device="cpu"))

    def train(self, trainer: BaseAlgorithm, callbacks: list[Any], run: Run) -> None:
        given = callbacks if len(callbacks) > 1 else next(iter(callbacks), None)
        goes_on: dict[str, Any] = {} if run.mode in ("fresh", "restart") else {"reset_num_timesteps": False}
        trainer.learn(run.budget, callback=given, **goes_on)

    def benchmark(self) -> Benchmark:
        return SB3Benchmark(self)

    def script(self, scenario: LoopScenario, contract: str | None) -> str | None:
        """A program for a bug report, or None if none can check the contract. See `rl-conformance script`."""
        return program(self, scenario, contract) if contract is None or contract in CHECKS else None

    def _watched(self, rig: Rig, model: BaseAlgorithm) -> BaseAlgorithm:
        made, self._made = self._made, []
        for callback in made:
            callback.running = model
        # Without a logger of its own, each run leaves a folder behind.
        (logs := rig.folder / "logs").mkdir(exist_ok=True)
        model.set_logger(Logger(str(logs), [_ScoreWriter(rig)]))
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
    raises = "failure" in scenario.tags() or (scenario.evaluation and scenario.evaluation.fail_at)
    if getattr(native, "tqdm", None) and not raises:
        listeners.append(native.ProgressBarCallback())
    return listeners


def _part(policy: Any, *names: str) -> Any:
    """The first of these networks that the policy has; else the policy itself."""
    return next((part for name in names if (part := getattr(policy, name, None)) is not None), policy)


def adapt(cls: type) -> Adapter | None:
    """The adapter for a class that has one of the two training loops, and is more than a base for others."""
    if not issubclass(cls, OnPolicyAlgorithm | OffPolicyAlgorithm) or is_unwritten(cls.train):
        return None
    return SB3Adapter(cls)


def variants() -> list[Adapter]:
    """One for each algorithm."""
    return [SB3Adapter(algorithm) for algorithm in ALGORITHMS]
