"""The bugs of reports.toml, each rebuilt on the DQN of the reference or of Stable-Baselines3."""

import os
from collections.abc import Iterator
from typing import Any, ClassVar

import stable_baselines3 as sb3
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.logger import Logger

import rl_reference as ref
from rl_reference.dqn import QPolicy
from rl_reference.envs import Step, Stepper

__all__ = [
    "CheckpointIsNeverCalled",
    "EpisodeStatisticsStayEmpty",
    "EpochRestartsAfterALoad",
    "EpochStartsTwice",
    "EvaluationEntersTheTrainingLog",
    "EvaluationHasItsOwnEpsilon",
    "EvaluationIgnoresQuiet",
    "EvaluationIsLoggedAtZero",
    "EvaluationLeaksIntoTheNextReward",
    "EvaluationStepsCount",
    "FirstEvaluationIsLoggedLate",
    "GoalIsTestedOnlyAtTheStart",
    "LossIsLoggedByUpdates",
    "LossIsNotLogged",
    "Reference",
    "StableBaselines3",
    "StepDoublesAfterALoad",
    "StopIsNeverObeyed",
]


class Reference(ref.DQN):
    """A base without a bug. A subclass whose bug is in a bundled callback names the faulty one as `ships`."""

    ships: ClassVar[type[ref.Callback] | None] = None

    def set_up_callbacks(self) -> None:
        for callback in self.dispatcher.listeners("on_setup"):
            _swap(callback, self.ships)
        self.dispatcher = self.dispatcher_class(self, self.dispatcher.callbacks)  # it binds hooks only once
        super().set_up_callbacks()


class StableBaselines3(sb3.DQN):
    """The other base, likewise."""

    ships: ClassVar[type[BaseCallback] | None] = None

    def _init_callback(self, callback: Any, progress_bar: bool = False) -> BaseCallback:
        root = super()._init_callback(callback, progress_bar)
        for each in _walk(root):
            _swap(each, self.ships)
        return root


def _swap(callback: Any, faulty: type | None) -> None:
    """Put `faulty` in the place of the bundled class that it derives from, if the callback is of that."""
    if faulty is None or isinstance(callback, faulty):
        return
    bundled, own = next(base for base in faulty.__mro__ if base.__module__ != __name__), type(callback)
    if issubclass(own, bundled):
        callback.__class__ = faulty if own is bundled else type(own.__name__, (own, faulty), {})


def _walk(callback: BaseCallback) -> Iterator[BaseCallback]:
    yield callback
    slots = [getattr(callback, slot, None) for slot in ("callback", "callback_on_new_best")]
    for child in filter(None, [*getattr(callback, "callbacks", ()), *slots]):
        yield from _walk(child)


class _CountsItsSteps(ref.Recorder):
    def run_episode(self, *args: Any) -> ref.Episode:
        episode = super().run_episode(*args)
        self.trainer.num_timesteps += len(episode.rewards)
        return episode


class EvaluationStepsCount(Reference):
    ships = _CountsItsSteps


class _FeedsTheTrainingLog(ref.Recorder):
    def run_episode(self, *args: Any) -> ref.Episode:
        episode = super().run_episode(*args)
        self.trainer.training_log.add_episode(episode.rewards.sum(), len(episode.rewards))
        return episode


class EvaluationEntersTheTrainingLog(Reference):
    ships = _FeedsTheTrainingLog


class _ExploresAtFivePercent(ref.Recorder):
    def run_policy(self, policy: ref.Policy) -> list[ref.Episode]:
        assert isinstance(policy, QPolicy)
        trained_with, policy.epsilon = policy.epsilon, 0.05
        try:
            return super().run_policy(policy)
        finally:
            policy.epsilon = trained_with


class EvaluationHasItsOwnEpsilon(Reference):
    ships = _ExploresAtFivePercent


class _KeepsTheLastAnswer(Stepper):
    leaked: float | None = None

    def step(self, actions: Any) -> Step:
        step = super().step(actions)
        if self.leaked is not None:
            step.rewards[:], self.leaked = self.leaked, None
        return step


class _LeavesItsAnswer(ref.Recorder):
    def run_episode(self, *args: Any) -> ref.Episode:
        episode = super().run_episode(*args)
        assert isinstance(self.trainer.stepper, _KeepsTheLastAnswer)
        self.trainer.stepper.leaked = episode.rewards[-1]
        return episode


class EvaluationLeaksIntoTheNextReward(Reference):
    ships = _LeavesItsAnswer
    stepper_class = _KeepsTheLastAnswer


class _NeverCalled(ref.Checkpointer):
    def on_iteration_end(self) -> None:
        pass


class CheckpointIsNeverCalled(Reference):
    ships = _NeverCalled


class EpochStartsTwice(Reference):
    def start_rollout(self) -> None:
        super().start_rollout()
        self.dispatcher.notify("on_rollout_start")


class StepDoublesAfterALoad(Reference):
    """The run starts at the saved count. From then on, the count of the earlier epochs is added to it."""

    earlier = 0

    def load(self, path: str | os.PathLike[str]) -> None:
        super().load(path)
        self.earlier = self.num_timesteps

    def restart(self) -> None:
        super().restart()
        self.earlier = 0

    def start_rollout(self) -> None:
        self.num_timesteps += self.earlier
        self.start_timesteps += self.earlier  # the run is as long as it should be
        self.earlier = 0
        super().start_rollout()


class StopIsNeverObeyed(Reference):
    def report_step(self, step: Step) -> bool:
        super().report_step(step)
        return True


class EpochRestartsAfterALoad(Reference):
    def load(self, path: str | os.PathLike[str]) -> None:
        super().load(path)
        self.iteration = 0


class _LooksOnce(ref.StopOnRewardThreshold):
    def on_training_start(self) -> None:
        self.reached = self.recorder.last is not None and self.mean_return >= self.threshold

    def on_step(self) -> bool:
        return not self.reached


class GoalIsTestedOnlyAtTheStart(Reference):
    ships = _LooksOnce


class LossIsNotLogged(StableBaselines3):
    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        super().train(gradient_steps, batch_size)
        del self.logger.name_to_value["train/loss"], self.logger.name_to_excluded["train/loss"]


class LossIsLoggedByUpdates(StableBaselines3):
    """The loss goes out in a row of its own, whose step is the number of updates."""

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        super().train(gradient_steps, batch_size)
        own_row = Logger(None, self.logger.output_formats)
        own_row.record("train/loss", self.logger.name_to_value.pop("train/loss"))
        del self.logger.name_to_excluded["train/loss"]
        own_row.dump(self._n_updates)


class EpisodeStatisticsStayEmpty(StableBaselines3):
    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        pass


class _Relabels(EvalCallback):
    def label(self, step: int) -> int:
        raise NotImplementedError

    def _on_step(self) -> bool:
        logger = self.logger
        dump = logger.dump

        def relabelled(step: int = 0) -> None:
            dump(self.label(step) if "eval/mean_reward" in logger.name_to_value else step)

        vars(logger)["dump"] = relabelled
        try:
            return super()._on_step()
        finally:
            vars(logger)["dump"] = dump


class _FirstIsLate(_Relabels):
    def label(self, step: int) -> int:
        return step + 100 if self.n_calls == self.eval_freq else step


class FirstEvaluationIsLoggedLate(StableBaselines3):
    ships = _FirstIsLate


class _AllAtZero(_Relabels):
    def label(self, step: int) -> int:
        return 0


class EvaluationIsLoggedAtZero(StableBaselines3):
    ships = _AllAtZero


class _AlwaysPrints(EvalCallback):
    def _on_training_start(self) -> None:
        super()._on_training_start()
        self.verbose = 1


class EvaluationIgnoresQuiet(StableBaselines3):
    ships = _AlwaysPrints
