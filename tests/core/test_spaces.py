"""A stamp is written into any space, and read from it again."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_conformance.core.errors import TargetError
from rl_conformance.harness.spaces import ACTION_SPACES, Spaces, vector

ROOMY = [
    "box",
    "dict",
    "goal",
    "image",
    Box(-np.inf, np.inf, (2, 5)),
    Box(-np.inf, np.inf, (3,)),
    Box(np.float32([0, 5, -1, -9]), np.float32([1, 5, 1, -8])),
    Box(0, 255, (8, 8, 1), np.uint8),
    MultiBinary(40),
    MultiDiscrete([1000] * 4),
    Dict({"a": Discrete(2), "b": Tuple([Discrete(3), Box(0, 1, (6,))])}),
]
STAMPS = st.tuples(st.integers(-17, 15), st.integers(0, 9000), st.integers(0, 9000), st.integers(0, 2))


@pytest.mark.parametrize("space", ROOMY, ids=str)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(stamp=STAMPS)
def test_a_stamp_is_an_observation_of_the_space_and_comes_back(space, stamp):
    spaces = Spaces.of(space)
    observation = spaces.write(np.float32(stamp))
    assert spaces.observations.contains(observation)
    assert spaces.read(observation).tolist() == [list(stamp)]


@pytest.mark.parametrize(
    "space", ["discrete", Discrete(3, start=-1), Box(0, 1, (1,)), MultiBinary(3)], ids=str
)
def test_a_small_space_gives_changing_observations_and_no_stamps(space):
    spaces = Spaces.of(space)
    first, second = (spaces.write(np.float32([0, step, 0, 0])) for step in (1, 2))
    assert spaces.observations.contains(first)
    assert not np.array_equal(first, second)
    assert spaces.read(first) is None


@pytest.mark.parametrize(
    ("space", "wrap"),
    [
        ("box", np.concatenate),
        ("box", np.stack),
        ("image", np.concatenate),
        (Box(0, 255, (8, 6, 3), np.uint8), lambda frames: np.concatenate(frames, -1)),
        (Box(0, 255, (8, 6, 3), np.uint8), lambda frames: np.concatenate(frames, -1).transpose(2, 0, 1)),
    ],
)
def test_the_newest_of_stacked_frames_is_read(space, wrap):
    spaces = Spaces.of(space)
    seen = wrap([spaces.write(np.float32([1, step, 2, 0])) for step in (5, 6, 7)])
    assert spaces.read([seen, seen], Box(0, 255, seen.shape)).tolist() == [[1, 7, 2, 0]] * 2


def test_values_of_another_form_are_not_read():
    assert Spaces.of("dict").read(np.zeros(4)) is None
    assert Spaces().read(np.zeros(5), Box(0, 1, (5,))) is None
    assert Spaces().read(None) is None


class Recording(gymnasium.Env):
    observation_space, action_space = vector(), Discrete(3)

    def reset(self, *, seed=None, options=None):
        return np.float32([0, 0, 0, 0]), {}

    def step(self, action):
        self.number = action.item()
        return np.float32([0, 1, 0, 0]), 0.5, False, True, {"own": 1}


@pytest.mark.parametrize("actions", ACTION_SPACES)
def test_an_env_takes_each_kind_of_action_and_gives_fresh_info(actions):
    spaces = Spaces.of("goal", actions, {"costs": []})
    env = spaces.wrap(Recording())
    env.reset()[1]["costs"].append(1)
    env.action_space.seed(0)
    observation, *rest = env.step(action := env.action_space.sample())
    assert rest == [0.5, False, True, {"costs": [], "own": 1}]
    assert spaces.read(observation).tolist() == [[0, 1, 0, 0]]
    assert [env.unwrapped.number] == spaces.action_numbers(action).tolist()
    assert env.action_masks().all()
    assert env.compute_reward(np.eye(2), np.eye(2)[[0, 0]], None).tolist() == [0, -1]


def test_an_action_of_another_space_is_refused():
    with pytest.raises(ValueError, match="is not of the space"):
        Spaces.of(actions="wide_box").wrap(Recording()).step(np.zeros(3))


@pytest.mark.parametrize("space", ["picture", Text(4), Dict(), 3], ids=str)
def test_a_space_that_cannot_be_had_is_refused(space):
    with pytest.raises(TargetError, match="give one of 'box'"):
        Spaces.of(space)
