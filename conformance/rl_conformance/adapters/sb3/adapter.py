"""The adapter for Stable-Baselines3, and for the algorithms that build on it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from gymnasium import Space
from gymnasium.spaces import Box
from msgspec.structs import replace
from packaging.version import Version
from stable_baselines3.common import callbacks as native
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecNormalize

from rl_conformance.adapters.constructors import fresh, is_unwritten, line_to_write, parameters, unbuildable
from rl_conformance.adapters.sb3 import logs, schedule
from rl_conformance.adapters.sb3 import weights as parts
from rl_conformance.adapters.sb3.benchmark import SB3Benchmark
from rl_conformance.adapters.sb3.callback import ProbeCallback, offered_values
from rl_conformance.adapters.sb3.callback_kit import SB3Kit
from rl_conformance.adapters.sb3.listeners import RigLogger, ScoreWriter, WatchedCheckpoints, stock_listeners
from rl_conformance.adapters.sb3.needs import Needs, Scope, is_stock
from rl_conformance.adapters.sb3.repro.checks import CHECKS
from rl_conformance.adapters.sb3.repro.script import program
from rl_conformance.adapters.sb3.search import search, usual_policy
from rl_conformance.adapters.sb3.trial import Trial, plain_scenario
from rl_conformance.core.errors import InputError, TargetError
from rl_conformance.harness.adapter import Adapter
from rl_conformance.harness.benchmark import Benchmark
from rl_conformance.harness.callback_kit import CallbackKit, Setting
from rl_conformance.harness.probe import Probe
from rl_conformance.harness.rig import Rig
from rl_conformance.harness.spaces import Spaces
from rl_conformance.harness.subclasses import own_classes
from rl_conformance.harness.trial import Attempt, attempt
from rl_conformance.profile import Cadence, Dialect, Feature, Hook, Limits, Origin, Profile, Value
from rl_conformance.protocol.messages import LeftOut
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
_ON_POLICY_DIALECT = replace(DIALECT, truncated_reward="bootstrapped_after_step")
FEATURES = frozenset(
    {Feature.LISTS, Feature.CONTINUE, Feature.RESTART, Feature.RUN_CALLBACKS}
    | {Feature.WEIGHTS, Feature.SEEDED, Feature.EVERY_N}
    | {Feature.EVALUATION, Feature.AFTER_EVALUATION, Feature.ON_BEST, Feature.SCORE, Feature.POLICY_MODE}
    | {Feature.CHECKPOINTS, Feature.LOAD, Feature.OPTIMIZER_STATE}
    | {Feature.LOAD_OTHER_ENVS, Feature.HYPERPARAMETERS}
    | {Feature.EPISODE_STOPPER, Feature.THRESHOLD_STOPPER, Feature.PLATEAU_STOPPER}
)
_TRANSFORMED: Mapping[str, tuple[Value, ...]] = {
    "observations": ("observations", "final_observations", "batch", "memory"),
    "rewards": ("rewards",),
}
_CURES_FOR_BUILDING = "policy=..., policy_kwargs=..., observation_space=..., action_space=..."
_CURES_FOR_TRAINING = "policy=..., observation_space=..., info=..., prepare=lambda model: ..."
_LONG_RUN = 1024  # more transitions than a scenario has


class SB3Adapter(Adapter):
    """Drives an algorithm of Stable-Baselines3, or a subclass of one.

    Its options are `vec_normalize`, a `VecNormalize` that leaves the data alone, and PPO's `tiny_target_kl`.
    Off-policy there are also `update_per_transition`, `action_noise`, the `stock_callbacks` for logging and
    for a progress bar, and `saved_extras`: a checkpoint's replay buffer and normalizer, and an evaluation's
    files. A `log_period` is `log_interval`, and above 1 `learn` also shows a progress bar.

    A subclass is tried out first, to find what it needs. Each argument here settles one of those needs.

    Args:
        algorithm: The class.
        continuous: Whether its one action is continuous or discrete.
        transforms: Which of "observations" and "rewards" it changes before callbacks see them. Those are not
            judged.
        min_rollout: The fewest vector steps in a rollout that it can train on, up to 16.
        observation_space: A Gymnasium space, or "box", "dict", "goal", "image" or "discrete".
        action_space: A Gymnasium space, or "discrete", "box", "wide_box", "multi_discrete", "multi_binary",
            "dict" or "tuple".
        info: Entries that each `info` of the envs must have.
        max_envs: The most envs that it takes.
        weights: A function from a model to the arrays or tensors that it learns.
        prepare: A function that does to a built or loaded model what its users do before `learn`.
        **arguments: More arguments for its constructor. They replace ours of the same name, and each model
            gets a copy of them.
    """

    evaluation_class: type[native.EvalCallback] = native.EvalCallback

    def __init__(
        self,
        algorithm: type[BaseAlgorithm],
        *,
        continuous: bool | None = None,
        transforms: Collection[str] = (),
        min_rollout: int = 1,
        observation_space: Space[Any] | str | None = None,
        action_space: Space[Any] | str | None = None,
        info: Mapping[str, Any] | None = None,
        max_envs: int | None = None,
        weights: Callable[[Any], Iterable[Any]] | None = None,
        prepare: Callable[[Any], object] | None = None,
        **arguments: Any,
    ) -> None:
        if unknown := set(transforms) - _TRANSFORMED.keys():
            raise TargetError(
                f"`transforms` holds {unknown}.", f"give a list of {' or '.join(_TRANSFORMED)}."
            )
        self.algorithm, self._taken = algorithm, parameters(algorithm)
        named: dict[str, Any] = {"observation_space": observation_space, "action_space": action_space}
        named |= {"info": info, "max_envs": max_envs, "weights": weights, "prepare": prepare}
        named = {name: value for name, value in named.items() if value is not None}
        # A constructor with a parameter of one of these names has the first claim to it.
        self._arguments = arguments | {name: named.pop(name) for name in named.keys() & self._taken}
        self._weights, self._prepare = named.get("weights"), named.get("prepare")
        self._made: list[ProbeCallback] = []
        self._replaced: dict[str, int] = {}
        self._compiled: dict[str, dict[str, Any]] = {}
        self._unbuildable = False
        self._is_stock = is_stock(algorithm)
        self._off_policy = issubclass(algorithm, OffPolicyAlgorithm) or (
            not issubclass(algorithm, OnPolicyAlgorithm) and "learning_starts" in self._taken
        )
        hidden = {(hook, value) for hook in Hook for name in transforms for value in _TRANSFORMED[name]}
        self._scope = Scope(values=hidden, max_envs=named.get("max_envs"))
        if continuous is not None:
            named.setdefault("action_space", "box" if continuous else "discrete")
        names = {"observations": "observation_space", "actions": "action_space"}
        given = {need: named[name] for need, name in names.items() if name in named}
        discrete = not self._off_policy or any("DQN" in base.__name__ for base in algorithm.__mro__)
        own_defaults = frozenset(name for name in ("policy", "policy_kwargs") if self._taken.get(name))
        self._settle(
            Needs(
                observations=given.get("observations", "box"),
                actions=given.get("actions", "discrete" if discrete else "box"),
                info=named.get("info", {}),
                min_rollout=min_rollout,
                dropped=frozenset() if self._is_stock else own_defaults,
            )
        )
        if not self._is_stock or self._arguments or not self.spaces.is_plain:
            self._try_out(given)

    @property
    def spaces(self) -> Spaces:
        """The form of its envs."""
        return self._needs.spaces

    @property
    def takes_a_plain_env(self) -> bool:
        """Whether the class is given one Gymnasium env, and no vector env."""
        return self._needs.plain_env

    def _settle(self, needs: Needs) -> None:
        self._needs, self.continuous = needs, needs.spaces.continuous
        self.profile = self._scope.narrow(self._describe(), needs)

    def _try_out(self, fixed: Collection[str]) -> None:
        def play(needs: Needs) -> Attempt:
            self._settle(needs)
            self._replaced.clear()
            self._compiled.clear()
            return attempt(self, plain_scenario(self.profile.limits.min_rollout, needs.min_warmup))

        needs, first = search(self.algorithm, self._needs, fixed, play)
        self._settle(needs)
        self._unbuildable = not first.trainers
        if first.worked:
            trial = Trial(self, self._scope, first, self._replaced, partial(self._settle, needs))
            trial.run()
            self._settle(needs)
            self.left_out = trial.left_out
        elif first.trainers:
            line = line_to_write(self, self.algorithm, first.error, self._arguments, _CURES_FOR_TRAINING)
            reason = f"In no setting that we tried does it train: {first.failure}."
            fix = f"If that is for lack of something, {line}"
            self.left_out = [LeftOut(name=f"{self.profile.name}: its needs", reason=reason, fix=fix)]

    def _describe(self) -> Profile:
        stock = filter(is_stock, self.algorithm.__mro__)
        base = next(cls for cls in stock if cls.__module__.startswith("stable_baselines3."))
        variant = "own loop" if base is BaseAlgorithm and not self._is_stock else base.__name__
        return Profile(
            name=self.algorithm.__name__,
            hooks=offered_values(self._off_policy),
            features=FEATURES | ({Feature.WARMUP, Feature.OPTIONS} if self._off_policy else set()),
            dialect=DIALECT if self._off_policy else _ON_POLICY_DIALECT,
            # Advantages are normalised over the batch, which needs two of them.
            limits=Limits(min_rollout=1 if self._off_policy else 2),
            logs={} if variant == "own loop" else logs.declared(self.algorithm, self._off_policy),
            origins=(Origin(framework="stable_baselines3", version=sb3.__version__, variant=variant),),
            options=frozenset(self._options()),
        )

    def _options(self) -> Iterator[str]:
        if not (self._scope.normalizes or self._needs.plain_env) and type(self).vec_env is SB3Adapter.vec_env:
            yield "vec_normalize"
        if self._off_policy:
            yield from ("update_per_transition", "stock_callbacks")
            if self._is_stock and "save_replay_buffer" in parameters(native.CheckpointCallback):
                yield "saved_extras"
            if isinstance(self.spaces.actions, Box):
                yield "action_noise"
        elif self._taken.keys() >= {"n_epochs", "target_kl"}:
            yield "tiny_target_kl"

    def _uses(self, scenario: LoopScenario, option: str) -> bool:
        return option in self.profile.options and scenario.has_option(option)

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
            return common | {
                "train_freq": (1, "episode") if self._needs.by_episode else scenario.rollout,
                "gradient_steps": -1 if self._uses(scenario, "update_per_transition") else scenario.updates,
                "learning_starts": max(scenario.warmup, self._needs.min_warmup),
                "batch_size": 4,
                "buffer_size": _LONG_RUN,
            }
        batch = scenario.envs * scenario.rollout
        if self._uses(scenario, "tiny_target_kl"):
            common["target_kl"] = 1e-12  # the log must not count the epochs that this skips
        return common | {"n_steps": scenario.rollout, "n_epochs": scenario.updates, "batch_size": batch}

    def arguments(self, scenario: LoopScenario) -> dict[str, Any]:
        """What the constructor is given, besides the env."""
        ours = self.settings(scenario)
        if isinstance(usual := ours.get("policy"), str):
            ours["policy"] = self._needs.policy or usual_policy(self.algorithm, usual, self.spaces)
        taken = self._taken.keys() - self._needs.dropped
        return {name: value for name, value in ours.items() if name in taken} | fresh(self._arguments)

    def vec_env(self, makers: list[Callable[[], Any]]) -> VecEnv:
        """The vector env for training or evaluation. Override it to add the wrappers that a class needs."""
        return DummyVecEnv(makers)

    def wrap(self, probe: Probe) -> ProbeCallback:
        self._made.append(callback := ProbeCallback(probe, self.spaces))
        return callback

    def wrap_list(self, children: list[Any]) -> native.CallbackList:
        return native.CallbackList(children)

    def every_n(self, rig: Rig, node: EveryNNode, child: Any) -> native.EveryNTimesteps:
        return native.EveryNTimesteps(node.period, child)

    def evaluation(self, rig: Rig, node: EvaluationNode, on_best: Any, after: Any) -> native.EvalCallback:
        children = {"callback_on_new_best": on_best, "callback_after_eval": after}
        env = self.vec_env([partial(self._in_form, rig.evaluation_env(continuous=self.continuous).copy)])
        if self._uses(rig.scenario, "vec_normalize"):
            env = VecNormalize(env, training=False, norm_obs=False, norm_reward=False)
        if self._scope.frames > 1 and env.observation_space == self.spaces.observations:
            env = VecFrameStack(env, self._scope.frames)
        if self._scope.normalizes and not isinstance(env, VecNormalize):  # as EvalCallback demands
            env = VecNormalize(env, training=False, norm_reward=False)
        files = ("log_path", "best_model_save_path") if self._uses(rig.scenario, "saved_extras") else ()
        paths: dict[str, Any] = {name: str(rig.folder / "evaluation") for name in files}
        return self.evaluation_class(
            env,
            **paths,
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
        return WatchedCheckpoints(rig, node.period, extras=self._uses(rig.scenario, "saved_extras"))

    def build(self, rig: Rig, callbacks: list[Any]) -> BaseAlgorithm:
        model = self._construct(rig)
        if self._uses(rig.scenario, "stock_callbacks"):
            callbacks += stock_listeners(rig.scenario)
        if self._uses(rig.scenario, "action_noise") and (shape := self.spaces.actions.shape):
            model.action_noise = NormalActionNoise(np.zeros(shape), np.full(shape, 0.1))
        return self._watched(rig, model)

    def _construct(self, rig: Rig) -> Any:
        given = {"env": self._training_env(rig), **self.arguments(rig.scenario)}
        if self._is_stock and not self._unbuildable:
            return self.algorithm(**given)
        if "seed" not in given:
            set_random_seed(rig.scenario.seed)
            given["env"].action_space.seed(rig.scenario.seed)
        wanted = {} if self._needs.keeps_schedule else self.settings(rig.scenario)
        try:
            model, replaced = schedule.construct(
                self.algorithm, given, {name: wanted[name] for name in wanted.keys() - self._arguments}
            )
        except Exception as error:
            if not self._unbuildable:
                raise
            raise unbuildable(self, self.algorithm, error, self._arguments, _CURES_FOR_BUILDING) from None
        self._replaced |= replaced
        return model

    def _training_env(self, rig: Rig) -> Any:
        form = self._in_form
        # The log has its episodes from a Monitor. A plain env gets one from the framework.
        stock_logs = self._describe().logs.values() if self.profile.logs and not self._needs.plain_env else ()
        if any("episode_return" in log.columns for log in stock_logs):
            form = partial(form, monitored=True)
        makers = [partial(form, make) for make in rig.env_makers(continuous=self.continuous)]
        if self._needs.plain_env:
            return makers[0]()
        env = self.vec_env([*makers])
        if self._uses(rig.scenario, "vec_normalize"):
            return VecNormalize(env, norm_obs=False, norm_reward=False)
        return env

    def _in_form(self, make: Callable[[], Any], monitored: bool = False) -> Any:
        env = self.spaces.wrap(make())
        return Monitor(env) if monitored or self._needs.monitored else env

    def load(self, rig: Rig, callbacks: list[Any], path: Path) -> BaseAlgorithm:
        env, extras = self._training_env(rig), self._uses(rig.scenario, "saved_extras")
        if extras and isinstance(env, VecNormalize):
            env = VecNormalize.load(WatchedCheckpoints.extra(path, "vecnormalize"), env.venv)
        model = self.algorithm.load(path, env, device="cpu")
        if extras and isinstance(model, OffPolicyAlgorithm) and not rig.run.envs:
            model.load_replay_buffer(WatchedCheckpoints.extra(path, "replay_buffer"))
        return self._watched(rig, model)

    def train(self, trainer: BaseAlgorithm, callbacks: list[Any], run: Run) -> None:
        given = callbacks if len(callbacks) > 1 else next(iter(callbacks), None)
        goes_on: dict[str, Any] = {} if run.mode in ("fresh", "restart") else {"reset_num_timesteps": False}
        with logs.listening(self._rig, trainer, self.profile.logs) as logging:
            trainer.learn(run.budget, callback=given, **goes_on, **logging)

    def benchmark(self) -> Benchmark:
        return SB3Benchmark(self)

    def _callback_kit(self, setting: Setting) -> CallbackKit:
        return SB3Kit(self, setting)

    def script(self, scenario: LoopScenario, contract: str | None) -> str | None:
        """A program for a bug report, or None if none can check the contract. See `rl-conformance script`."""
        if not self.spaces.is_plain:
            raise InputError(
                f"{self.profile.name} needs other spaces than a script's env has, so it gets no script.",
                "put the failure's ten lines, with their Replay line, in the bug report.",
            )
        return program(self, scenario, contract) if contract is None or contract in CHECKS else None

    def _watched(self, rig: Rig, model: BaseAlgorithm) -> BaseAlgorithm:
        if self._prepare:
            self._prepare(model)
        made, self._made, self._rig = self._made, [], rig
        for callback in made:
            callback.running, callback.records = model, bool(self.profile.logs)
        # Without a logger of its own, each run leaves a folder behind.
        model.set_logger(RigLogger(rig, (logs.RowWriter if self.profile.logs else ScoreWriter)(rig)))
        rig.watch_hyperparameters(partial(_hyperparameters, model, self._taken))
        parts.reuse_compiled_code(model, self._compiled)
        features = self.profile.features
        if Feature.WEIGHTS in features:
            rig.watch_weights(self._weights_of(model))
        if (
            rig.scenario.evaluation
            and Feature.POLICY_MODE in features
            and (acting := parts.acting_network(model)) is not None
        ):
            rig.watch_mode(lambda: acting.training)
        if (
            rig.scenario.checkpoint
            and Feature.OPTIMIZER_STATE in features
            and (optimizer := parts.optimizer(model, self._scope.optimizer))
        ):
            rig.watch_optimizer(optimizer)
        return model

    def _weights_of(self, model: BaseAlgorithm) -> Callable[[], Iterable[Any]]:
        if self._weights:
            return partial(self._weights, model)
        if learned := self._scope.learned:
            return lambda: parts.arrays_in([attrgetter(name)(model) for name in learned])
        return parts.policy_weights(model)


def _hyperparameters(model: BaseAlgorithm, names: Iterable[str]) -> dict[str, Any]:
    """The constructor's arguments that the model keeps as plain numbers."""
    kept = {name: vars(model).get(name) for name in names}
    return {name: value for name, value in kept.items() if isinstance(value, int | float)}


def adapt(cls: type) -> Adapter | None:
    """The adapter for an algorithm that is more than a base for others."""
    if not issubclass(cls, BaseAlgorithm) or is_unwritten(cls.learn):
        return None
    names = getattr(getattr(cls.learn, "__code__", None), "co_names", ())
    on_stock_loop = cls.learn in (OnPolicyAlgorithm.learn, OffPolicyAlgorithm.learn) or "super" in names
    return None if on_stock_loop and is_unwritten(getattr(cls, "train", None)) else SB3Adapter(cls)


def variants() -> list[Adapter]:
    """One for each algorithm. With a continuous A2C, the on-policy loop meets both kinds of action."""
    stock = [SB3Adapter(each, continuous=True if each is sb3.A2C else None) for each in ALGORITHMS]
    added_by_a_fork = (cls for cls in own_classes(sb3) if not is_stock(cls))
    return [*stock, *filter(None, map(adapt, added_by_a_fork))]
