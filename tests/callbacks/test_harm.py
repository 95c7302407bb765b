"""Harm that shows without knowing what a callback is for, and look-alikes that do none."""

import copy
import json
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import pytest

import rl_reference
from rl_conformance.testing import leaks
from tests.callbacks.support import Quiet, assert_verdict, verdict

from stable_baselines3.common.evaluation import evaluate_policy  # isort: skip
from stable_baselines3.common.logger import Logger  # isort: skip

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


class Does(Quiet):
    """Calls a function of itself in each of three places."""

    def __init__(self, start=None, step=None, end=None):
        super().__init__()
        self.start, self.step, self.end = (given or (lambda callback: None) for given in (start, step, end))

    def _on_training_start(self):
        self.kept = self.start(self)

    def _on_step(self):
        self.step(self)
        return True

    def _on_training_end(self):
        self.end(self)


class Closable(Does):
    def close(self):
        self.kept.close()


def opens(mode, path="rows.txt", **options):
    return lambda callback: open(path, mode, **options)


def writes(callback):
    callback.kept.write(f"{callback.num_timesteps}\n")


def closes(callback):
    callback.kept.close()


@pytest.mark.parametrize(
    ("factory", "kind", "words"),
    [
        (lambda: Does(opens("a"), writes), "fails", "rows.txt was still open, and 63 bytes"),
        (lambda: Does(opens("a", buffering=1), writes), "warns", "rows.txt was still open."),
        (lambda: Closable(opens("a"), writes), "warns", "nothing in the framework calls that"),
        (lambda: Closable(opens("a", buffering=1), writes), "passes", ""),
        (lambda: Does(opens("a"), writes, closes), "passes", ""),
        (lambda: Does(lambda callback: socket.socket()), "warns", "a socket"),
    ],
)
def test_what_is_left_open(factory, kind, words):
    assert_verdict(verdict(factory, "leaks"), kind, words)


def test_a_file_that_the_user_opened_is_the_users_to_close():
    def factory():
        file = open("rows.txt", "a")  # noqa: SIM115
        return Does(lambda callback: file, writes)

    assert_verdict(verdict(factory, "leaks"), "passes")


@pytest.mark.parametrize(("daemon", "kind"), [(False, "fails"), (True, "warns")])
def test_a_thread_that_outlives_training(daemon, kind, monkeypatch):
    monkeypatch.setattr(leaks, "_GRACE_SECONDS", 0.05)
    over = threading.Event()

    def start(callback):
        threading.Thread(target=over.wait, name="uploader", daemon=daemon).start()

    try:
        assert_verdict(verdict(lambda: Does(start), "leaks"), kind, "thread 'uploader' was still running")
    finally:
        over.set()


def test_a_process_that_outlives_training(monkeypatch):
    monkeypatch.setattr(leaks, "_GRACE_SECONDS", 0.05)
    children = []

    def start(callback):
        children.append(subprocess.Popen([sys.executable, "-Ic", "input()"], stdin=subprocess.PIPE))

    try:
        assert_verdict(verdict(lambda: Does(start), "leaks"), "fails", "its process")
    finally:
        for child in children:
            child.communicate(b"\n")


def test_figures_that_pile_up_are_told_and_closed():
    from matplotlib import pyplot

    pyplot.switch_backend("Agg")
    found = verdict(lambda: Does(step=lambda callback: pyplot.figure()), "leaks", steps=4)
    assert_verdict(found, "warns", "left 4 Matplotlib figures open")
    assert not pyplot.get_fignums()


def dumps_this_run(callback):
    Path("rewards.json").write_text(json.dumps(callback.kept))


def starts_afresh(callback):
    shutil.rmtree("frames", ignore_errors=True)
    Path("frames").mkdir()


def keeps_the_newest(callback):
    Path(f"{callback.num_timesteps}.ckpt").touch()
    Path(f"{callback.num_timesteps - 2}.ckpt").unlink(missing_ok=True)


class TruncatesWhenMade(Does):
    def __init__(self):
        Path("rows.txt").write_text("")
        super().__init__(opens("a"), writes, closes)


@pytest.mark.parametrize(
    ("factory", "kind", "words"),
    [
        (lambda: Does(opens("w"), writes, closes), "fails", "rows.txt anew: it had 24 lines, and has 8"),
        (lambda: Does(starts_afresh, lambda c: Path(f"frames/{c.n_calls}").touch()), "fails", "deleted"),
        (lambda: Does(lambda c: [], lambda c: c.kept.append(0.5), dumps_this_run), "warns", "shrank"),
        (TruncatesWhenMade, "warns", "went on from a checkpoint began rows.txt anew"),
        (lambda: Does(opens("a"), writes, closes), "passes", ""),
        (lambda: Does(step=keeps_the_newest), "passes", ""),
        (lambda: Does(end=lambda c: c.model.save("latest")), "passes", ""),
        (lambda: Does(end=lambda c: Path("summary").write_text(f"a\nb\n{c.n_calls}\n")), "passes", ""),
    ],
)
def test_earlier_output(factory, kind, words):
    assert_verdict(verdict(factory, "earlier-output"), kind, words)


def test_output_outside_the_scratch_folder_is_watched_too(tmp_path):
    found = verdict(lambda: Does(opens("w", tmp_path / "log.csv"), writes, closes), "earlier-output")
    assert_verdict(found, "fails", "log.csv anew")


def test_the_files_of_an_envs_wrapper_are_not_the_callbacks():
    assert_verdict(verdict(Quiet, "earlier-output", "leaks", monitor_dir="logs"), "passes")


def test_files_go_to_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.txt").write_text("precious")
    verdict(lambda: Does(opens("w"), writes, closes), "second-run", variants=None, monitor_dir="logs")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"rows.txt": "precious"}
    assert Path.cwd() == tmp_path


@pytest.mark.parametrize(
    "factory",
    [
        lambda: Does(opens("w", "logs/rows.txt"), writes, closes),
        lambda: Does(json.loads(Path("logs/config.json").read_text())),
    ],
)
def test_a_callback_that_counts_on_the_users_folder_gets_a_copy(factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "config.json").write_text("null")
    assert_verdict(verdict(factory, "three-envs"), "passes")
    assert [path.name for path in (tmp_path / "logs").iterdir()] == ["config.json"]


def once(act):
    return lambda: Does(step=lambda callback: callback.n_calls == 6 and act(callback))


def resets_and_tells(callback):
    callback.training_env.step([0])
    callback.model._last_obs = callback.training_env.reset()


def spoils_a_weight(callback):
    next(callback.model.policy.parameters()).data.fill_(float("nan"))


@pytest.mark.parametrize(
    ("factory", "kind", "words"),
    [
        (once(lambda c: evaluate_policy(c.model, c.training_env, 1)), "fails", "never happened"),
        (once(lambda c: c.training_env.reset()), "fails", "stepped or reset a training env"),
        (lambda: Does(resets_and_tells), "passes", ""),
        (once(lambda c: copy.deepcopy(c.training_env).close()), "passes", ""),
        (once(lambda c: c.training_env.close()), "fails", "went on making steps"),
        (lambda: Does(end=lambda c: c.training_env.close()), "warns", "a later run would need"),
        (once(lambda c: c.logger.close()), "fails", "went on writing"),
        (lambda: Does(end=lambda c: c.logger.close()), "warns", "closed the model's logger"),
        (once(lambda c: c.model.set_logger(Logger(None, []))), "warns", "replaced the model's logger"),
        (lambda: Does(step=lambda c: c.locals["infos"][0].pop("episode", 0)), "warns", "ep_rew_mean"),
        (lambda: Does(step=lambda c: c.logger.dump()), "warns", "logger.dump with step 0"),
        (lambda: Does(step=lambda c: c.logger.dump(c.num_timesteps)), "passes", ""),
        (once(lambda c: setattr(c.model, "num_timesteps", 0)), "warns", "count of timesteps"),
        (lambda: Does(end=spoils_a_weight), "fails", "NaN"),
    ],
)
def test_damage(factory, kind, words):
    assert_verdict(verdict(factory, "damage"), kind, words)


def test_damage_under_normalisation():
    frozen = once(lambda c: setattr(c.training_env, "training", False))
    assert_verdict(verdict(frozen, "damage", normalize=True), "warns", "statistics froze")
    reset = once(lambda c: c.training_env.reset())
    assert_verdict(verdict(reset, "damage", normalize=True), "warns", "may not have noticed")


def test_a_wrapper_that_ends_episodes_is_no_meddling():
    found = verdict(
        Quiet, "damage", normalize=True, wrap_env=lambda env: gymnasium.wrappers.TimeLimit(env, 2)
    )
    assert_verdict(found, "passes")


def test_damage_to_the_reference():
    class Resets(rl_reference.Callback):
        def on_rollout_start(self):
            self.env.reset()

        def on_training_end(self):
            next(self.trainer.policies["red"].parameters()).data.fill_(float("inf"))

    found = verdict(Resets, "damage", target="reference")
    assert_verdict(found, "fails", "never happened")
    assert "NaN or infinite" in found.text


class Misspells(Quiet):
    def _on_trainig_end(self):
        self.saved = True


class InventsAHook(Quiet):
    def _on_episode_end(self):
        self.episodes = 1


class CallsItsOwnHook(InventsAHook):
    def _on_step(self):
        if self.verbose:
            self._on_episode_end()
        return True


class AsksTheLoggerForReturns(Quiet):
    seen = None

    def _on_step(self):
        AsksTheLoggerForReturns.seen = self.seen or self.logger.name_to_value.get("rollout/ep_rew_mean")
        return True

    _on_rollout_start = _on_rollout_end = _on_training_end = _on_step


@pytest.mark.parametrize(
    ("factory", "kind", "words"),
    [
        (Misspells, "warns", "Is _on_training_end meant?"),
        (InventsAHook, "warns", "Nothing called its method _on_episode_end"),
        (CallsItsOwnHook, "passes", ""),
    ],
)
def test_a_hook_that_the_framework_lacks(factory, kind, words):
    assert_verdict(verdict(factory, "names"), kind, words)


def test_a_value_that_the_logger_never_holds():
    found = verdict(AsksTheLoggerForReturns, "names", variants=["PPO", "DQN"])
    assert_verdict(found, "warns", "looks for rollout/ep_rew_mean in the logger")
    assert AsksTheLoggerForReturns.seen is None
