"""The fixtures, strategies and trace assertions for people who write callbacks."""

from importlib.util import find_spec

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from rl_conformance.core.errors import InputError
from rl_conformance.testing import Plan, TinyTrainer, plans
from tests.support import require
from tests.tiny.framework import TinyAdapter

require(find_spec("torch"), "torch")

from rl_reference import Callback, EveryNTimesteps, Recorder  # noqa: E402


class Returns(Callback):
    def __init__(self):
        self.returns = []

    def on_episode_end(self, env, episode_return, length):
        self.returns.append(episode_return)


class StopsAtFive(Callback):
    def on_step(self):
        return self.n_calls < 5


class Shakes(Callback):
    def on_training_end(self):
        next(next(iter(self.trainer.policies.values())).parameters()).data += 1


def test_the_trace_holds_what_the_envs_did(rl_trainer):
    trace = rl_trainer.run(Returns, Plan(envs=2, steps=8))
    trace.assert_timesteps(16)
    trace.assert_calls("step", 8)
    trace.assert_heard("setup", "training_start", "step", "rollout_end", "training_end")
    assert [(episode.env, episode.length) for episode in trace.episodes] == [(0, 3), (1, 5), (0, 5), (1, 3)]
    assert trace.callback.returns == pytest.approx([episode.total_reward for episode in trace.episodes])
    assert [view.timesteps for view in trace.heard("step")] == list(range(2, 17, 2))
    assert "env 1" in str(trace)


@pytest.mark.parametrize(
    ("assertion", "words"),
    [
        (lambda trace: trace.assert_timesteps(4), "timesteps: saw 5, wanted 4"),
        (lambda trace: trace.assert_calls("step", 6), "step calls: saw 5, wanted 6"),
        (lambda trace: trace.assert_heard("training_end", "step"), "to hear step after this"),
    ],
)
def test_a_failed_assertion_marks_its_event(rl_trainer, assertion, words):
    with pytest.raises(AssertionError, match=f"(?s){words}.*  > "):
        assertion(rl_trainer.run(StopsAtFive))


@pytest.mark.parametrize(
    ("factory", "plan", "what"),
    [(Shakes, Plan(), "weights"), (StopsAtFive, Plan(), "number of steps"), (None, Plan(seed=1), "actions")],
)
def test_two_trainings_are_told_apart(rl_trainer, factory, plan, what):
    bare = rl_trainer.run()
    rl_trainer.run(Returns).assert_same_training(bare)
    with pytest.raises(AssertionError, match=f"the same {what}"):
        rl_trainer.run(factory, plan).assert_same_training(bare)


def test_a_factory_gets_a_child_and_an_env_to_evaluate_in(rl_trainer):
    rl_trainer.run(lambda child: EveryNTimesteps(4, child)).assert_calls("step", 3, by="child")
    rl_trainer.run(lambda eval_env: Recorder(eval_env, 6, episodes=1)).assert_calls("evaluation_end", 2)


def test_a_callbacks_exception_reaches_the_test(rl_trainer):
    class Raises(Callback):
        def on_step(self):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        rl_trainer.run(Raises)
    with pytest.raises(ZeroDivisionError):
        rl_trainer.run(lambda: 1 / 0)


def test_the_env_and_the_probe_record_in_one_order(rl_env, rl_probe, rl_trace):
    rl_env.reset()
    for timesteps in (1, 2, 3):
        observation, *_ = rl_env.step(0)
        rl_probe.hear("step", timesteps=timesteps, observations=observation)
    assert (rl_trace.timesteps, len(rl_trace.episodes)) == (3, 1)
    assert [view.observations[0].step for view in rl_trace.heard("step")] == [1, 2, 3]


@seed(0)
@settings(max_examples=15, database=None, deadline=None)
@given(st.data())
def test_each_drawn_plan_runs(data):
    trainer = TinyTrainer("reference", "DQN")
    trace = trainer.run(Returns, data.draw(plans(trainer)))
    assert len(trace.callback.returns) == len(trace.episodes)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: TinyTrainer("exec:port"), "no target that can run in this process"),
        (lambda: TinyTrainer("reference", "SAC"), "use one of: PPO, DQN"),
        (lambda: TinyTrainer().run(Returns()), "pass the class"),
        (lambda: TinyTrainer().run(lambda period: None), "cannot be called"),
        (lambda: TinyTrainer().run(plan=Plan(envs=0)), "is not valid"),
        (lambda: TinyTrainer(TinyAdapter()).run(plan=Plan(envs=2)), "beyond the limit max_envs"),
        (lambda: TinyTrainer().run().heard("on_step"), "no hook 'on_step'"),
        (lambda: TinyTrainer().run().heard("step", by="child"), "no probe called 'child'"),
    ],
)
def test_a_mistake_gets_its_cause_and_a_fix(mistake, words):
    with pytest.raises(InputError, match=words):
        mistake()
