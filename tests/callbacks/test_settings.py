"""A callback passes in the setting that it was written for, and a failure names that setting."""

import sys
from importlib.util import find_spec

import gymnasium
import pytest

import rl_reference
from rl_conformance.core.errors import InputError
from rl_conformance.testing import Plan, TinyTrainer
from tests.callbacks.support import SB3, Quiet, assert_verdict, verdict
from tests.support import require

require(find_spec("tensorboard"), "TensorBoard")

from stable_baselines3.common import callbacks as sb3  # noqa: E402
from stable_baselines3.common.monitor import load_results  # noqa: E402


class WritesText(Quiet):
    def _on_training_start(self):
        self.logger.output_formats[0].writer.add_text("note", "hello")


class SavesStatistics(Quiet):
    def _on_training_end(self):
        self.model.get_vec_normalize_env().save("statistics.pkl")


class ReadsTheGoal(Quiet):
    def _on_rollout_end(self):
        self.goal = self.locals["new_obs"]["desired_goal"]


class ReadsTwoSensors(Quiet):
    def _on_rollout_end(self):
        self.near = self.locals["new_obs"]["lidar"]
        self.far = self.locals["new_obs"]["radar"]


class ReadsTwoEntries(Quiet):
    def _on_step(self):
        info = self.locals["infos"][0]
        self.fuel = info["fuel"]
        if "episode" in info:
            self.laps = info["episode"]["laps"]
        return True


class ReadsTheNoise(Quiet):
    def _on_rollout_end(self):
        self.noise = self.model.policy.log_std.exp()


class NeedsTwoThings(WritesText, SavesStatistics):
    pass


class ReadsTheMonitor(Quiet):
    def _on_rollout_end(self):
        self.episodes = len(load_results("logs"))


class ReadsThePole(Quiet):
    def _on_step(self):
        self.length = self.training_env.get_attr("masspole")[0]
        return True


def cartpole():
    return gymnasium.make("CartPole-v1")


@pytest.mark.parametrize(
    ("factory", "setting", "named"),
    [
        (WritesText, {"tensorboard": True}, None),
        (SavesStatistics, {"normalize": True}, None),
        (ReadsTheGoal, {"dict_observations": True}, None),
        (ReadsTwoSensors, {"dict_observations": ["lidar", "radar"]}, None),
        (ReadsTwoEntries, {"info": {"fuel": 1.0, "laps": 1.0}}, None),
        (ReadsTheNoise, {"continuous": True}, None),
        (NeedsTwoThings, {"tensorboard": True, "normalize": True}, None),
        (ReadsTheMonitor, {"monitor_dir": "logs"}, "monitor_dir="),
        (ReadsThePole, {"env": cartpole}, "env=lambda: MyEnv()"),
    ],
)
def test_a_failure_names_the_setting_in_which_it_passes(factory, setting, named):
    spelled = ", ".join(f"{name}={value!r}" for name, value in setting.items())
    assert_verdict(verdict(factory), "fails", named or f"It works with {spelled}.")
    checks = ("three-envs", "in-a-list", "long-episodes", "save-and-load", "leaks", "damage", "passive")
    assert_verdict(verdict(factory, *checks, passive=True, **setting), "passes")


def test_a_real_fault_is_blamed_on_no_setting():
    class ReadsEpisodeTooEarly(Quiet):
        def _on_step(self):
            return bool(self.locals["infos"][0]["episode"])

    found = verdict(ReadsEpisodeTooEarly)
    assert_verdict(found, "fails", "KeyError: 'episode'")
    assert "info=" not in found.text


def test_a_setting_that_only_helps_in_part_is_named_as_such():
    class AlsoBroken(WritesText):
        def _on_rollout_end(self):
            self.ratio = 1 / 0

    assert_verdict(verdict(AlsoBroken), "fails", "further with tensorboard=True. Then it raises ZeroDivision")


def test_the_other_loop_is_one_that_takes_the_users_env(capsys):
    assert_verdict(verdict(Quiet, variants=None, env=lambda: gymnasium.make("Pendulum-v1")), "passes")
    assert "Ran with PPO and SAC" in capsys.readouterr().out


@pytest.mark.parametrize("setting", [{"normalize": True}, {"env": cartpole}, {"dict_observations": True}])
def test_an_env_to_evaluate_in_is_in_the_setting_too(setting):
    def evaluation(eval_env):
        return sb3.EvalCallback(eval_env, eval_freq=12, n_eval_episodes=1, verbose=0)

    assert_verdict(verdict(evaluation, **setting), "passes")
    assert_verdict(verdict(Quiet, under="evaluation", **setting), "passes")


def test_a_trace_holds_the_episodes_of_the_users_env():
    class Lengths(Quiet):
        def _on_training_end(self):
            self.lengths = [episode["l"] for episode in self.model.ep_info_buffer]

    trace = TinyTrainer(SB3, env=cartpole).run(Lengths, Plan(envs=2, steps=48, rollout=16))
    trace.assert_timesteps(96)
    assert [episode.length for episode in trace.episodes] == trace.callback.lengths != []


@pytest.mark.parametrize(
    ("target", "factory", "read"),
    [
        (SB3, Quiet, lambda callback: callback.model.gamma),
        ("reference", rl_reference.Callback, lambda c: c.trainer.learners["red"].config["gamma"]),
    ],
)
def test_arguments_reach_the_algorithm(target, factory, read):
    assert read(TinyTrainer(target, arguments={"gamma": 0.5}).run(factory).callback) == 0.5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tensorbord": True}, "no setting 'tensorbord'"),
        ({"env": "CartPole-v1"}, "each training needs new envs"),
        ({"env": lambda: gymnasium.make_vec("CartPole-v1")}, "no single Gymnasium env"),
        ({"info": ["cost"]}, "`info` is no dict"),
        ({"dict_observations": "goal"}, "one string"),
        ({"target": "reference", "tensorboard": True}, "`tensorboard` cannot be given"),
        ({"arguments": {"no_such": 1}, "variants": None}, "even without the callback"),
        ({"arguments": {"no_such": 1}}, "even without the callback"),
        ({"continuous": True, "variants": ["DQN"]}, "DQN cannot train in this setting"),
    ],
)
def test_a_wrong_setting_gets_its_cause(options, words):
    with pytest.raises(InputError, match=words):
        verdict(Quiet, **options)


def test_a_tracer_that_was_there_goes_on_hearing_the_callbacks_lines():
    heard = []

    def tracer(frame, event, argument):
        if frame.f_code is not ReadsTheNoise._on_rollout_end.__code__:
            return None
        heard.append(event)
        return tracer

    outer = sys.gettrace()
    sys.settrace(tracer)
    try:
        verdict(ReadsTheNoise, continuous=True)
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(outer)
    assert heard.count("line") == 6
