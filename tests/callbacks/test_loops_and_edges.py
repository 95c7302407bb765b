"""`check_callback` tries both loops, and the edges of real training."""

import threading

import numpy as np
import pytest

from rl_conformance.core.errors import InputError
from rl_conformance.testing import CallbackWarning, TinyTrainer, check_callback
from tests.callbacks.support import SB3, Quiet, assert_verdict, verdict
from tests.tiny.framework import TinyAdapter


class ReadsAdvantages(Quiet):
    def _on_rollout_end(self):
        self.spread = self.model.rollout_buffer.advantages.std()


class ReadsTheReplayBuffer(Quiet):
    def _on_rollout_end(self):
        self.full = self.model.replay_buffer.full


class ReadsTheTemperature(Quiet):
    def _on_rollout_end(self):
        self.temperature = self.model.log_ent_coef.exp()


class BestOfRollout(Quiet):
    summarize = staticmethod(max)

    def _on_rollout_start(self):
        self.lengths = []

    def _on_step(self):
        self.lengths += [info["episode"]["l"] for info in self.locals["infos"] if "episode" in info]
        return True

    def _on_rollout_end(self):
        self.best = self.summarize(self.lengths)


class MeanOfRollout(BestOfRollout):
    def summarize(self, lengths):
        return np.mean(lengths)


class GuardedBest(BestOfRollout):
    def summarize(self, lengths):
        return max(lengths, default=0)


class ReportsTheLastRollout(Quiet):
    def _on_rollout_end(self):
        self.last = self.num_timesteps

    def _on_training_end(self):
        self.report = self.last


class ReportsTheLoss(Quiet):
    def _on_rollout_start(self):
        if "train/loss" in self.logger.name_to_value:
            self.loss = self.logger.name_to_value["train/loss"]

    def _on_training_end(self):
        self.report = self.loss


class MakesTheModelUnsavable(Quiet):
    def _init_callback(self):
        self.model.lock = threading.Lock()


class CountsOnAFreshModel(Quiet):
    def __init__(self):
        super().__init__()
        self.history = []

    def _on_step(self):
        self.history.append(1)
        return bool(self.history[self.num_timesteps - 1])


class NeedsEachStep(Quiet):
    def _on_step(self):
        assert self.num_timesteps == self.n_calls
        return True


class AsksWhetherToLog(Quiet):
    def _on_step(self):
        return self.n_calls % 5 == 0


@pytest.mark.parametrize(
    ("factory", "works_with", "fails_with"),
    [
        (ReadsAdvantages, "PPO", "DQN"),
        (ReadsTheReplayBuffer, "DQN", "PPO"),
        (ReadsTheTemperature, "SAC", "PPO"),
    ],
)
def test_working_under_one_loop_is_a_warning_until_variants_are_named(factory, works_with, fails_with):
    assert_verdict(verdict(factory, variants=None), "warns", f"pass variants=[{works_with!r}]")
    assert_verdict(verdict(factory, variants=[works_with]), "passes")
    assert_verdict(verdict(factory, variants=[works_with, fails_with]), "fails", f"runs with {fails_with}.")


def test_a_trainer_with_a_named_variant_is_the_only_one_and_strict():
    assert_verdict(verdict(ReadsAdvantages, target=TinyTrainer(SB3, "PPO"), variants=None), "passes")
    assert_verdict(verdict(ReadsAdvantages, target=TinyTrainer(SB3, "DQN"), variants=None), "fails")
    assert_verdict(verdict(ReadsAdvantages, target=TinyTrainer(SB3), variants=None), "warns")


@pytest.mark.parametrize(
    ("factory", "check", "kind", "words"),
    [
        (BestOfRollout, "long-episodes", "fails", "in which no episode ended, training raised ValueError"),
        (MeanOfRollout, "long-episodes", "warns", "return np.mean(lengths)"),
        (GuardedBest, "long-episodes", "passes", ""),
        (ReportsTheLastRollout, "early-stop", "fails", "self.report = self.last"),
        (MakesTheModelUnsavable, "save-and-load", "fails", "saved a checkpoint, training raised TypeError"),
        (CountsOnAFreshModel, "save-and-load", "fails", "after a checkpoint was loaded"),
        (NeedsEachStep, "as-a-child", "warns", 'skip="as-a-child"'),
        (AsksWhetherToLog, "first-call", "fails", "returned False in its first call"),
    ],
)
def test_an_edge_shows_the_fault(factory, check, kind, words):
    assert_verdict(verdict(factory, check), kind, words)


def test_a_run_that_ends_within_warm_up_is_tried_off_policy():
    assert_verdict(verdict(ReportsTheLoss, "warm-up", variants=["DQN"]), "fails", "before the first update")
    assert_verdict(verdict(ReportsTheLoss, "warm-up", variants=None), "warns", "warm-up with DQN")


def test_one_cause_is_told_once():
    found = verdict(BestOfRollout, "long-episodes", "three-envs", variants=["PPO", "DQN"])
    assert found.text.count("training raised") == 1


def test_it_says_what_ran_and_which_lines_did_not(capsys):
    class Shy(Quiet):
        def _on_step(self):
            if self.verbose:
                self.said = "hello"
            return True

    check_callback(Shy, SB3, variants="PPO", skip=["periods"])
    said = capsys.readouterr().out
    assert said.startswith("Shy passes.\nRan with PPO: runs, first-call, three-envs,")
    assert "periods (skipped)" in said.partition("Not run with PPO:")[2]
    assert said.partition("never ran")[2].count("test_loops_and_edges.py") == 1
    assert 'self.said = "hello"' in said


def test_a_warning_points_at_the_users_call():
    with pytest.warns(CallbackWarning) as caught:
        check_callback(ReadsAdvantages, SB3, skip=["periods", "leaks"])
    # What earlier tests have leaked on purpose may be collected meanwhile, with warnings of other kinds.
    assert [warning.filename for warning in caught if warning.category is CallbackWarning] == [__file__]


def test_a_framework_of_which_only_the_adapter_is_known_gets_the_checks_that_it_can(capsys):
    class Idle:
        def on_step(self):
            return True

    class Plain(TinyAdapter):
        def train(self, trainer, callbacks, run):
            super().train(trainer, [], run)

    check_callback(Idle, Plain(), skip="names")
    assert "three-envs (the trainer takes fewer envs)" in capsys.readouterr().out


@pytest.mark.parametrize(("variants", "words"), [([], "is empty"), (["PPO", "Q"], "no variant 'Q'")])
def test_wrong_variants_get_their_cause(variants, words):
    with pytest.raises(InputError, match=words):
        check_callback(Quiet, SB3, variants=variants)
