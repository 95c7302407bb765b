"""What a person meets beyond CartPole: other wrappers, endless envs, typing errors, and using the policy."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rl_reference import DQN, PPO, Callback, EveryNTimesteps, Recorder
from tests.reference.parts import Counting, Log, hooks, tiny, vector, weights

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_infos_may_be_a_list(mode):
    plain, listed = Log(), Log()
    tiny(env=vector(3, 3, mode=mode)).learn(8, plain)
    tiny(env=gym.wrappers.vector.DictInfoToList(vector(3, 3, mode=mode))).learn(8, listed)
    assert repr(listed.batches) == repr(plain.batches)
    assert listed.steps[0]["infos"][1]["height"] == 2


def test_an_endless_evaluation_is_an_error():
    with pytest.raises(RuntimeError, match=r"not ended after 20 steps.*TimeLimit"):
        tiny().learn(1, Recorder(Counting(length=None), 1, step_limit=20))


@pytest.mark.parametrize(
    ("env", "amount"),
    [
        (Counting(length=20), {"episodes": 1}),
        (gym.Wrapper(gym.wrappers.TimeLimit(Counting(length=None), 30)), {"episodes": 1}),
        (Counting(length=None), {"frames": 30}),
    ],
)
def test_an_evaluation_that_is_bound_to_end_is_left_alone(env, amount):
    tiny().learn(1, recorder := Recorder(env, 2, step_limit=20, **amount))
    assert len(recorder.last.rollouts["agent"][0].rewards) >= 20


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("_on_step", "on_step"),
        ("onStep", "on_step"),
        ("on_setp", "on_setup"),
        ("on_train_start", "on_training_start"),
        ("on_rolout_end", "on_rollout_end"),
    ],
)
def test_a_misspelt_hook_gets_a_warning_at_its_line(name, meant):
    with pytest.warns(UserWarning, match=f"Scripted.{name} is no hook.*mean {meant}") as caught:
        tiny().learn(0, EveryNTimesteps(1, hooks(**{name: lambda self: None})))
    assert caught[0].filename == __file__


def test_a_helper_is_no_misspelt_hook():
    class Base(Callback):
        def on_step(self):
            return all(self._on_step() for _ in range(2))

    class Mine(Base):
        def _on_step(self):
            return False

        def on_failure(self, failure): ...

        def online(self): ...

    (trainer := tiny()).learn(4, Mine())
    assert trainer.num_timesteps == 1


@pytest.mark.parametrize("kind", [PPO, DQN])
def test_predict_gives_the_action_that_an_evaluation_takes(kind):
    trainer, undisturbed = tiny(kind), tiny(kind)
    trainer.learn(2, recorder := Recorder(Counting(), 2, episodes=1))
    trainer.learn(0, recorder)
    [episode] = recorder.evaluate().rollouts["agent"]
    assert trainer.predict(episode.observations).tolist() == episode.actions.tolist()
    assert trainer.predict(episode.observations[0].tolist()) == episode.actions[0]
    assert set(trainer.predict(np.zeros((50, 2)), generator=torch.Generator().manual_seed(0))) == {5, 6}
    trainer.learn(2)
    undisturbed.learn(4)
    assert weights(trainer) == weights(undisturbed)
    assert trainer.policies["agent"].training


def test_a_predicted_action_is_within_its_space():
    space = gym.spaces.Box(2, 3, (2,))
    assert space.contains(tiny(env=vector(actions=space)).predict([0, 0]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([0, 0],), r"one of \['a', 'b'\]"), (([0, 0], "c"), "not 'c'"), (([0, 0, 0], "a"), r"shape \(2,\)")],
)
def test_predict_names_a_bad_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        tiny(env=vector(3, 3), groups=["a", "b"]).predict(*arguments)
