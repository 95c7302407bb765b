"""For each class of rebuilt.py, a short run that shows the reported symptom without the suite."""

from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import rebuilt
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.monitor import Monitor

import rl_reference as ref

Reference = type[rebuilt.Reference]
Native = type[rebuilt.StableBaselines3]
Symptom = Callable[[Any], bool]
SYMPTOMS: dict[type, Symptom] = {}


def of(faulty: type) -> Callable[[Symptom], Symptom]:
    """Register a test that is true of this class, and false of its base."""
    return lambda symptom: SYMPTOMS.setdefault(faulty, symptom)


def cart_pole(reward: float = 1.0) -> gym.Env[Any, Any]:
    """Episodes of 4 steps."""
    return gym.wrappers.TransformReward(gym.make("CartPole-v1", max_episode_steps=4), lambda _: reward)


def reference(algorithm: Reference) -> ref.Trainer:
    return algorithm(gym.vector.SyncVectorEnv([cart_pole]), rollout_length=4, hidden_sizes=[4], seed=0)


def trained(algorithm: Reference, *callbacks: ref.Callback) -> ref.Trainer:
    """After a run with a budget of 16 steps."""
    trainer = reference(algorithm)
    trainer.learn(16, callbacks)
    return trainer


def resumed(algorithm: Reference) -> ref.Trainer:
    """After 16 steps, a save, a load and 4 more."""
    trainer = reference(algorithm)
    with TemporaryDirectory() as folder:
        trained(algorithm).save(Path(folder, "saved.zip"))
        trainer.load(Path(folder, "saved.zip"))
    trainer.learn(4)
    return trainer


class Listener(ref.Callback):
    def __init__(self, go_on: bool = True) -> None:
        self.go_on = go_on
        self.rollouts = 0
        self.rewards: list[float] = []

    def on_rollout_start(self) -> None:
        self.rollouts += 1

    def on_step(self) -> bool:
        self.rewards.extend(self.locals["rewards"])
        return self.go_on


class Rows(KVWriter):
    def __init__(self) -> None:
        self.rows: list[tuple[int, set[str]]] = []

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0) -> None:
        self.rows.append((step, set(key_values)))


def steps_logged(algorithm: Native, key: str) -> list[int]:
    """The steps of the rows with this key, in a quiet run of 16 steps that evaluates after each 8."""
    model = algorithm("MlpPolicy", cart_pole(), learning_starts=0, train_freq=4, buffer_size=16, seed=0)
    model.set_logger(Logger(None, [output := Rows()]))
    evaluation = EvalCallback(Monitor(cart_pole()), eval_freq=8, n_eval_episodes=1, verbose=0)
    model.learn(16, evaluation, log_interval=1)
    return [step for step, keys in output.rows if key in keys]


@of(rebuilt.EvaluationStepsCount)
def counts_more_than_it_made(algorithm: Reference) -> bool:
    trainer = trained(algorithm, listener := Listener(), ref.Recorder(cart_pole(), 8, episodes=1))
    return trainer.num_timesteps > len(listener.rewards)


@of(rebuilt.EvaluationEntersTheTrainingLog)
def logs_an_evaluation_episode(algorithm: Reference) -> bool:
    return (28.0, 4) in trained(algorithm, ref.Recorder(cart_pole(7), 8)).training_log.episodes


@of(rebuilt.EvaluationHasItsOwnEpsilon)
def hardly_explores_though_training_does(algorithm: Reference) -> bool:
    trainer = reference(algorithm)  # its epsilon is 1, so half of the actions should be the best
    trainer.learn(4, recorder := ref.Recorder(cart_pole(), 4, episodes=25, exploration="sample"))
    assert recorder.last is not None
    best = [trainer.predict(each.observations) == each.actions for each in recorder.last.rollouts["agent"]]
    return bool(sum(map(sum, best)) > 85)


@of(rebuilt.EvaluationLeaksIntoTheNextReward)
def trains_on_an_evaluation_reward(algorithm: Reference) -> bool:
    trained(algorithm, listener := Listener(), ref.Recorder(cart_pole(7), 8))
    return listener.rewards[8] == 7


@of(rebuilt.CheckpointIsNeverCalled)
def leaves_no_file(algorithm: Reference) -> bool:
    with TemporaryDirectory() as folder:
        trained(algorithm, ref.Checkpointer(folder, 4))
        return not any(Path(folder).iterdir())


@of(rebuilt.EpochStartsTwice)
def starts_eight_of_four_rollouts(algorithm: Reference) -> bool:
    trained(algorithm, listener := Listener())
    return listener.rollouts == 8


@of(rebuilt.StepDoublesAfterALoad)
def counts_the_saved_steps_twice(algorithm: Reference) -> bool:
    return resumed(algorithm).num_timesteps == 16 + 20


@of(rebuilt.StopIsNeverObeyed)
def uses_its_budget_after_a_stop(algorithm: Reference) -> bool:
    return trained(algorithm, Listener(go_on=False)).num_timesteps == 16


@of(rebuilt.EpochRestartsAfterALoad)
def calls_the_fifth_iteration_the_first(algorithm: Reference) -> bool:
    return resumed(algorithm).iteration == 1


@of(rebuilt.GoalIsTestedOnlyAtTheStart)
def uses_its_budget_past_the_goal(algorithm: Reference) -> bool:
    recorder = ref.Recorder(cart_pole(), 4, after_evaluation=ref.StopOnRewardThreshold(1))
    return trained(algorithm, recorder).num_timesteps == 16


@of(rebuilt.LossIsNotLogged)
def logs_no_loss(algorithm: Native) -> bool:
    return not steps_logged(algorithm, "train/loss")


@of(rebuilt.LossIsLoggedByUpdates)
def logs_the_loss_on_another_axis(algorithm: Native) -> bool:
    return steps_logged(algorithm, "train/loss") == [1, 2, 3, 4]


@of(rebuilt.EpisodeStatisticsStayEmpty)
def logs_no_return(algorithm: Native) -> bool:
    return not steps_logged(algorithm, "rollout/ep_rew_mean")


@of(rebuilt.FirstEvaluationIsLoggedLate)
def logs_the_first_score_late(algorithm: Native) -> bool:
    return steps_logged(algorithm, "eval/mean_reward") == [108, 16]


@of(rebuilt.EvaluationIsLoggedAtZero)
def logs_each_score_at_zero(algorithm: Native) -> bool:
    return steps_logged(algorithm, "eval/mean_reward") == [0, 0]


@of(rebuilt.EvaluationIgnoresQuiet)
def prints(algorithm: Native) -> bool:
    with redirect_stdout(StringIO()) as printed:
        steps_logged(algorithm, "eval/mean_reward")
    return bool(printed.getvalue())
