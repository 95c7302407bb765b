import io
from types import SimpleNamespace

import gymnasium as gym
import pytest

from rl_reference import (
    EveryNTimesteps,
    ProgressBar,
    Recorder,
    StopAfterEpisodes,
    StopOnNoImprovement,
    StopOnRewardThreshold,
)
from tests.reference.parts import Counting, Log, hooks, tiny, vector, weights


def evaluate(env=None, **options):
    log = Log()
    tiny(env=vector(3, 3), groups=["a", "b"]).learn(4, [Recorder(env or Counting(), 3, **options), log])
    [evaluation] = log.evaluations
    return evaluation


def test_each_group_plays_its_episodes():
    evaluation = evaluate(episodes=2)
    assert (evaluation.timestep, evaluation.returns) == (4, {"a": [6, 6], "b": [6, 6]})


@pytest.mark.parametrize(("frames", "lengths", "mean"), [(2, [2], 3), (3, [3], 6), (7, [3, 3, 1], 6)])
def test_frames_are_exact_and_a_cut_episode_counts_only_alone(frames, lengths, mean):
    evaluation = evaluate(frames=frames)
    assert [len(episode.rewards) for episode in evaluation.rollouts["a"]] == lengths
    assert evaluation.mean_return == mean


def test_log_keys_are_averaged_renamed_and_scaled():
    evaluation = evaluate(log_keys=["reward", "height", "is_success"], out_keys={"reward": "r"}, frame_skip=4)
    assert evaluation.metrics == {"r": 0.5, "height": 4, "is_success": 1}
    assert [evaluate(frames=1).success, evaluate(success_key="other").success] == [False, None]
    assert evaluate(log_pbar=False).progress_values == {}


def test_the_recording_is_dumped_once():
    dumps = []
    evaluate(recording=SimpleNamespace(dump=dumps.append), suffix="test")
    assert dumps == ["test"]


def test_sampling_explores_and_leaves_training_alone():
    trainer, bare, recorder = tiny(), tiny(), Recorder(Counting(30), 2, episodes=1, exploration="sample")
    trainer.learn(4, recorder)
    bare.learn(4)
    assert set(recorder.last.rollouts["agent"][0].actions) == {5, 6}
    assert weights(trainer) == weights(bare)


def test_modes_come_back_after_an_error():
    trainer, env, seen = tiny(), Counting(), []
    policy = trainer.policies["agent"]
    policy.critic.eval()
    env.training = True
    env.step = lambda _: seen.append((policy.training, env.training)) or 1 / 0
    with pytest.raises(ZeroDivisionError):
        trainer.learn(2, Recorder(gym.Wrapper(env), 1))
    assert seen == [(False, False)]
    assert (policy.training, policy.critic.training, env.training) == (True, False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": vector()}, "single env"),
        ({"env": gym.make("CartPole-v1")}, "but training has"),
        ({"episodes": 1, "frames": 1}, "not both"),
        ({"exploration": "mode"}, "'greedy' or 'sample'"),
        ({"score": "height"}, "a function of an Evaluation"),
        ({"log_keys": "reward"}, "list of keys"),
        ({"log_keys": ["width"]}, "only: reward, height, is_success"),
        ({"out_keys": {"height": "h"}}, "not in log_keys"),
        ({"log_keys": ["reward", "height"], "out_keys": {"height": "reward"}}, "name of its own"),
        ({"on_new_best": [StopOnNoImprovement(1)]}, "Pass it as after_evaluation"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evaluate(**options)


def test_misplaced_parts_are_refused():
    trainer = tiny()
    with pytest.raises(ValueError, match="one of the training envs"):
        trainer.learn(1, Recorder(trainer.env.envs[0], 1))
    with pytest.raises(ValueError, match="judges evaluations"):
        trainer.learn(1, EveryNTimesteps(1, StopOnRewardThreshold(1)))


@pytest.mark.parametrize(("threshold", "end"), [(6, 2), (6.5, 10)])
def test_the_threshold_stops_and_the_other_slot_still_fires(threshold, end):
    trainer, after = tiny(), Log()
    stopper = StopOnRewardThreshold(threshold)
    trainer.learn(10, Recorder(Counting(), 2, on_new_best=stopper, after_evaluation=after))
    assert (trainer.num_timesteps, after.n_calls) == (end, end // 2)


def test_a_subclass_of_a_stopper_may_choose_what_it_judges():
    class Pleased(StopOnRewardThreshold):
        mean_return = 1e9

    trainer = tiny()
    trainer.learn(10, Recorder(Counting(), 2, after_evaluation=Pleased(1e9)))
    assert trainer.num_timesteps == 2


def test_patience_outlives_a_checkpoint(tmp_path):
    def recorder():
        return Recorder(Counting(), 2, after_evaluation=StopOnNoImprovement(3))

    first, second = tiny(), tiny()
    first.learn(4, recorder())
    first.save(tmp_path / "c")
    second.load(tmp_path / "c")
    second.learn(100, recorder())
    assert second.num_timesteps == 8


def test_the_episode_limit_is_for_each_run_and_outlives_a_checkpoint(tmp_path):
    trainer, stopper = tiny(), StopAfterEpisodes(2)
    for budget, end in [(100, 6), (100, 12), (4, 16)]:
        trainer.learn(budget, stopper)
        assert trainer.num_timesteps == end
    trainer.save(tmp_path / "c")
    trainer.load(tmp_path / "c")
    trainer.learn(100, StopAfterEpisodes(2))
    assert trainer.num_episodes == 6


def test_a_period_holds_over_continued_and_restarted_runs():
    trainer, child = tiny(env=vector(3, 3)), Log()
    trigger = EveryNTimesteps(5, [[child]])
    for restart in (False, False, True):
        trainer.learn(8, trigger, restart=restart)
    assert [step["num_timesteps"] for step in child.steps] == [6, 10, 16, 6]
    assert child.parent is trigger


def test_the_bar_shows_this_run_and_the_evaluation():
    trainer, screen = tiny(), io.StringIO()
    trainer.learn(2)
    trainer.learn(5, [ProgressBar(file=screen), Recorder(Counting(), 4)])
    last = screen.getvalue().split("\r")[-1]
    assert "5/5" in last
    assert "mean_return=6" in last


def test_a_bar_that_never_opened_hides_no_error(caplog):
    with pytest.raises(ZeroDivisionError):
        tiny().learn(1, [hooks(on_training_start=lambda _: 1 / 0), ProgressBar()])
    assert not caplog.text
