"""`check_callback` passes the frameworks' own callbacks, and names each mistake that people make."""

import re
from importlib.util import find_spec

import pytest

from rl_conformance.core.errors import InputError
from rl_conformance.testing import check_callback
from tests.support import require

require(find_spec("stable_baselines3"), "Stable-Baselines3")

import torch  # noqa: E402
from stable_baselines3.common import callbacks as sb3  # noqa: E402

import rl_reference as reference  # noqa: E402

SB3 = "stable_baselines3"
pytestmark = pytest.mark.filterwarnings("error::rl_conformance.testing.CallbackWarning")


class Quiet(sb3.BaseCallback):
    def _on_step(self):
        return True


class ForgetsToReturn(sb3.BaseCallback):
    def _on_step(self):
        if self.n_calls < 7:
            return True
        return None


class ReturnsItsScore(reference.Callback):
    def on_step(self):
        return torch.tensor(0.0)


class AssumesOneEnv(Quiet):
    def _on_step(self):
        return not self.locals["dones"] or True


class PopsALocal(Quiet):
    def _on_step(self):
        self.model.later = self.locals.pop("rewards")
        return True


class NeedsARollout(Quiet):
    def _on_rollout_start(self):
        self.steps = 0

    def _on_step(self):
        self.steps += 1
        return True


class ClosesForGood(reference.Callback):
    def __init__(self):
        self.lines = []

    def on_step(self):
        self.lines.append(self.num_timesteps)

    def on_training_end(self):
        self.lines = None


class DrawsFromTheGlobalGenerator(Quiet):
    def _on_step(self):
        torch.rand(1)
        return True


class NeverSetsUpItsChild(Quiet):
    def __init__(self, child):
        super().__init__()
        self.child = child

    def _on_step(self):
        return self.child.on_step()


class SetsUpAndNoMore(NeverSetsUpItsChild):
    def _init_callback(self):
        self.child.init_callback(self.model)

    def _on_rollout_end(self):
        self.child.on_rollout_end()


class IgnoresItsChildsStop(sb3.EveryNTimesteps):
    def _on_event(self):
        return super()._on_event() or True


def failed_checks(*arguments, **options):
    with pytest.raises(AssertionError) as failure:
        check_callback(*arguments, **options)
    return re.search(r" fails (.*) with ", str(failure.value))[1]


@pytest.mark.parametrize(
    ("factory", "target", "options"),
    [
        (Quiet, SB3, {"passive": True}),
        (lambda child: sb3.EveryNTimesteps(3, child), SB3, {"passive": True}),
        (lambda child: sb3.CallbackList([child]), SB3, {}),
        (lambda eval_env: sb3.EvalCallback(eval_env, eval_freq=8, n_eval_episodes=1, verbose=0), SB3, {}),
        (lambda: sb3.StopTrainingOnMaxEpisodes(2), SB3, {}),
        (lambda: sb3.StopTrainingOnNoModelImprovement(1), SB3, {"under": "evaluation"}),
        (lambda child: reference.EveryNTimesteps(3, child), "reference", {"passive": True}),
        (lambda: reference.StopAfterEpisodes(2), "reference", {}),
        (NeedsARollout, SB3, {}),
        (ClosesForGood, "reference", {"skip": "second-run"}),
    ],
)
def test_a_sound_callback_passes(factory, target, options):
    assert check_callback(factory, target, **options) is None


@pytest.mark.parametrize(
    ("factory", "target", "checks"),
    [
        (ForgetsToReturn, SB3, "returns"),
        (ReturnsItsScore, "reference", "returns"),
        (AssumesOneEnv, SB3, "three-envs"),
        (ClosesForGood, "reference", "second-run"),
        (NeverSetsUpItsChild, SB3, "forwards"),
        (SetsUpAndNoMore, SB3, "forwards"),
        (lambda child: IgnoresItsChildsStop(2, child), SB3, "forwards"),
        (lambda child: sb3.EveryNTimesteps(999, child), SB3, "forwards"),
    ],
)
def test_a_mistake_fails_the_check_that_names_it(factory, target, checks):
    assert failed_checks(factory, target) == checks


def test_a_callback_that_takes_a_local_from_its_siblings_fails_in_a_list():
    assert "in-a-list" in failed_checks(PopsALocal, SB3)


def test_a_claim_to_be_passive_is_verified():
    check_callback(DrawsFromTheGlobalGenerator, SB3)
    assert failed_checks(DrawsFromTheGlobalGenerator, SB3, passive=True) == "passive"


def test_a_child_of_an_evaluation_is_told_how_to_be_checked():
    with pytest.raises(AssertionError, match='pass under="evaluation"'):
        check_callback(lambda: sb3.StopTrainingOnRewardThreshold(1), SB3)


@pytest.mark.parametrize(
    ("factory", "options", "words"),
    [
        (reference.Callback, {"skip": ["lists"]}, "no check 'lists'"),
        (reference.Callback, {"under": "trigger"}, '"evaluation" or None'),
        (reference.Callback, {"steps": 0}, "nothing would be checked"),
        (lambda same=reference.Callback(): same, {}, "the same object twice"),  # noqa: B008
        (lambda: reference.Callback, {}, "no callback"),
    ],
)
def test_a_wrong_call_gets_its_cause(factory, options, words):
    with pytest.raises(InputError, match=words):
        check_callback(factory, **options)
