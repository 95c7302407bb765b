"""Callbacks that own parameters."""

import copy
from pathlib import Path

import gymnasium as gym
import pytest
import torch

from rl_reference import DQN, PPO, Callback, CheckpointError, EveryNTimesteps, Resumable
from tests.reference.parts import hooks, tiny, weights

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SAMPLE = Path(__file__).parents[1] / "samples" / "checkpoint-1-networks.zip"


def linear(inputs=4, value=0.5):
    layer = torch.nn.Linear(inputs, 1)
    for tensor in layer.parameters():
        torch.nn.init.constant_(tensor, value)
    return layer


def build(kind=PPO, **settings):
    env = gym.vector.SyncVectorEnv([lambda: Resumable(gym.make("CartPole-v1"))] * 2)
    return tiny(kind, env, **settings)


class Head(Callback):
    def on_setup(self):
        self.head = linear()

    def on_train_step(self, group, minibatch):
        first = next(self.trainer.policies[group].parameters())
        return {"aux": (self.head(minibatch["observations"] @ first.T) - 3).square().mean()}

    def values(self):
        return torch.cat([tensor.detach().flatten() for tensor in self.head.parameters()]).tolist()


class Registered(Head):
    def on_setup(self):
        super().on_setup()
        for learner in self.trainer.learners.values():
            learner.optimizer.add_param_group({"params": self.head.parameters(), "lr": 0.1})


class MadeAtTheStart(Head):
    on_setup, on_training_start = Callback.on_setup, Head.on_setup


class InADict(Head):
    head = property(lambda self: self.parts["heads"][0])

    def on_setup(self):
        self.parts = {"weight": 1.0, "heads": [linear()]}


class IsAModule(Head, torch.nn.Module):
    pass


class WithItsOwnOptimizer(Head):
    def on_setup(self):
        super().on_setup()
        self.optimizer = torch.optim.SGD(self.head.parameters(), lr=0.1, momentum=0.9)

    def on_train_end(self, group, steps, summary):
        self.optimizer.step()
        self.optimizer.zero_grad()


@pytest.mark.parametrize("kind", [PPO, DQN])
@pytest.mark.parametrize("owner", [Head, Registered, MadeAtTheStart, InADict, IsAModule, WithItsOwnOptimizer])
def test_a_head_is_trained_and_resumes_exactly(owner, kind, tmp_path):
    whole, half, resumed = (build(kind, groups=["a", "b"], seed=seed) for seed in (0, 0, 1))
    whole.learn(16, wanted := owner())
    assert 0.5 not in wanted.values()
    half.learn(8, owner())
    half.save(tmp_path / "c")
    resumed.load(tmp_path / "c")
    resumed.save(tmp_path / "c")  # before any callback has claimed its part
    resumed.load(tmp_path / "c")
    resumed.learn(8, seen := owner())
    assert (seen.values(), weights(resumed)) == (wanted.values(), weights(whole))


@pytest.mark.parametrize(("owner", "rate"), [(Head, 0.01), (Registered, 0.1)])
def test_one_update_is_one_step_of_one_optimizer(owner, rate):
    build(updates_per_round=1, learning_rate=0.01, max_grad_norm=None).learn(1, callback := owner())
    assert callback.head.bias.item() == pytest.approx(0.5 + rate)  # Adam's first step is its rate


def test_a_bare_tensor_is_trained_too():
    callback = hooks(on_train_step=lambda self, *_: {"alpha": self.log_alpha})
    callback.log_alpha = torch.zeros((), requires_grad=True)
    build(learning_rate=0.01).learn(1, callback)
    assert callback.log_alpha.item() == pytest.approx(-0.02)


def test_a_head_that_is_made_on_first_use_gets_its_values_back(tmp_path):
    class Lazy(Head):
        head, on_setup = None, Callback.on_setup

        def on_train_step(self, group, minibatch):
            self.head = self.head or linear()
            return super().on_train_step(group, minibatch)

    (trainer := build(learning_rate=0.1)).learn(8, saved := Lazy())
    trainer.save(tmp_path / "c")
    (trainer := build()).load(tmp_path / "c")
    trainer.learners["agent"].reset(config={"learning_rate": 0})
    trainer.learn(1, loaded := Lazy())
    assert loaded.values() == saved.values() != [0.5] * 5


def test_the_policy_and_a_copy_of_it_are_not_the_callbacks_to_train():
    class Anchor(Callback):
        def on_setup(self):
            self.actor = self.trainer.policies["agent"].actor
            self.teacher = copy.deepcopy(self.trainer.policies["agent"])

        def on_train_step(self, group, minibatch):
            return {"zero": 0 * self.actor[0].bias.sum(), "teacher": self.teacher.actor[0].bias.sum()}

    bare, trainer = build(), build()
    bare.learn(8)
    trainer.learn(8, anchor := Anchor())
    assert weights(trainer) == weights(bare)
    assert not anchor.teacher.actor[0].bias.any()


def test_frozen_parts_and_buffers_of_a_triggers_child_are_kept(tmp_path):
    def child(value):
        callback = hooks()
        callback.target = linear(value=value).requires_grad_(False).bfloat16()
        callback.norm, callback.unbuilt = torch.nn.BatchNorm1d(1), torch.nn.LazyLinear(1)
        callback.norm.running_mean += value
        return callback

    (trainer := build()).learn(0, EveryNTimesteps(1, child(2)))
    trainer.save(tmp_path / "c")
    trainer.load(tmp_path / "c")
    trainer.learn(0, EveryNTimesteps(1, loaded := child(0)))
    assert (loaded.target.bias.item(), loaded.norm.running_mean.item()) == (2, 2)


def test_a_parameter_out_of_reach_gets_one_warning():
    class OptedOut(Head):
        def networks_to_keep(self):
            return {}

    with pytest.warns(UserWarning, match="neither trains nor saves") as caught:
        build(groups=["a", "b"]).learn(8, callback := OptedOut())
    assert (len(caught), callback.values()) == (1, [0.5] * 5)


def test_a_head_that_is_made_anew_leaves_nothing_behind():
    trainer, callback = build(), Head()
    for _ in range(2):
        trainer.learn(4, callback)
    assert 0.5 not in callback.values()
    assert len(trainer.callback_networks._optimizer.state) == 2


def test_a_stored_head_loads_and_must_fit():
    (trainer := build()).load(SAMPLE)
    with pytest.raises(CheckpointError, match=r"Head#1\.head\.weight in the shape \(1, 4\)"):
        trainer.learn(
            0, type("Head", (Callback,), {"on_setup": lambda self: vars(self).update(head=linear(5))})()
        )
    trainer.learn(0, callback := Head())
    assert callback.head.bias.item() == pytest.approx(0.5 + 2 * 3e-4, abs=1e-5)
    trainer.load(SAMPLE)
    with pytest.warns(UserWarning, match="networks of Head#1"):
        trainer.learn(0)


def test_a_group_that_is_added_before_the_load_keeps_its_state(tmp_path):
    def with_group():
        trainer, head = build(), linear()
        trainer.learners["agent"].optimizer.add_param_group({"params": head.parameters()})
        return trainer, head

    trainer, head = with_group()
    trainer.learn(4, hooks(on_train_step=lambda *_: {"aux": head.bias.sum()}))
    trainer.save(tmp_path / "c")
    resumed, other = with_group()
    resumed.load(tmp_path / "c")
    assert resumed.learners["agent"].optimizer.state[other.bias]["step"] == 2
