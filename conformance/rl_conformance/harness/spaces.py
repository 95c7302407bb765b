"""The witness's envs in other spaces: a stamp is written into any observation, and read from it again."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from numpy.typing import NDArray

from rl_conformance.core.errors import TargetError
from rl_conformance.harness.env import ACTIONS
from rl_conformance.harness.values import array

_BOUND = 1e6
_STAMP_LOWEST = (-32, 0, 0, 0)  # env, step, episode, group
_STAMP_LEVELS = (64, 2**14, 2**14, 4)
_WIDTH = len(_STAMP_LEVELS)
_FLOAT_LEVELS = 2**12  # float32 tells these apart between any usual bounds


def vector() -> Box:
    """The space that holds a stamp as it is."""
    return Box(-_BOUND, _BOUND, (_WIDTH,), np.float32)


OBSERVATIONS: Mapping[str, Callable[[], Space[Any]]] = {
    "box": vector,
    "dict": lambda: Dict({"observation": vector()}),
    "goal": lambda: Dict({key: vector() for key in ("observation", "achieved_goal", "desired_goal")}),
    "image": lambda: Box(0, 255, (3, 36, 36), np.uint8),  # the least that the usual convolutions take
    "discrete": lambda: Discrete(16),
}
ACTION_SPACES: Mapping[str, Callable[[], Space[Any]]] = {
    "discrete": lambda: Discrete(ACTIONS),
    "box": lambda: Box(-1.0, 1.0, (1,), np.float32),
    "wide_box": lambda: Box(-1.0, 1.0, (4,), np.float32),
    "multi_discrete": lambda: MultiDiscrete([ACTIONS, ACTIONS]),
    "multi_binary": lambda: MultiBinary(ACTIONS),
    "dict": lambda: Dict({"discrete": Discrete(ACTIONS), "continuous": Box(-1.0, 1.0, (2,), np.float32)}),
    "tuple": lambda: Tuple([Discrete(ACTIONS), Box(-1.0, 1.0, (ACTIONS,), np.float32)]),
}


@dataclass(frozen=True)
class Spaces:
    """The form that an algorithm needs its envs in.

    Attributes:
        observations: Each part of it that has room holds the whole stamp.
        actions: The witness is told the first number of each action.
        info: Entries to add to each `info`.
    """

    observations: Space[Any] = field(default_factory=vector)
    actions: Space[Any] = field(default_factory=ACTION_SPACES["discrete"])
    info: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        observations: Space[Any] | str = "box",
        actions: Space[Any] | str = "discrete",
        info: Mapping[str, Any] | None = None,
    ) -> Spaces:
        """From Gymnasium's spaces, or from the names in `OBSERVATIONS` and `ACTION_SPACES`."""
        return cls(_space(observations, OBSERVATIONS), _space(actions, ACTION_SPACES), dict(info or {}))

    @property
    def continuous(self) -> bool:
        """Whether the number that the witness is told of an action is a real one."""
        return isinstance(_leaves(self.actions)[0][1], Box)

    @property
    def holds_stamps(self) -> bool:
        """Whether an observation has room for one."""
        return any(cells.has_room for cells in self._cells.values())

    @cached_property
    def is_plain(self) -> bool:
        """Whether the rig's envs have this form already."""
        return self == Spaces.of(actions="box" if self.continuous else "discrete")

    def wrap(self, env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
        """One of the rig's envs, made with `continuous=self.continuous`, in this form."""
        return env if self.is_plain else _InSpaces(env, self)

    def write(self, stamp: NDArray[Any]) -> Any:
        """The observation that stands for a stamp."""
        return _assemble(self.observations, lambda path: self._cells[path].write(stamp))

    def read(self, observations: Any, seen_in: Space[Any] | None = None) -> NDArray[Any] | None:
        """A row of four numbers for each of any number of observations, or None if they hold no stamps.

        Args:
            observations: One, or a batch with any leading axes.
            seen_in: Their space, where wrappers have stacked frames or moved the channels first.
        """
        shapes = {path: leaf.shape for path, leaf in _leaves(seen_in or self.observations)}
        for path, cells in self._cells.items():
            if cells.has_room and (shape := shapes.get(path)):
                try:
                    return cells.read(_part(observations, path).reshape(-1, *shape))
                except (LookupError, TypeError, ValueError):
                    continue
        return None

    def action_numbers(self, actions: Any, *, clipped: bool = True) -> NDArray[Any] | None:
        """What the witness is told of each action of a batch, or None if these are not of the space.

        In plain spaces it is told an action out of bounds as it is, unless the trainer has `clipped` it.
        """
        path, leaf = _leaves(self.actions)[0]
        try:
            numbers = _part(actions, path).reshape(-1, math.prod(leaf.shape or ()))[:, 0].astype(float)
        except (LookupError, TypeError, ValueError):
            return None
        if isinstance(leaf, Box) and (clipped or not self.is_plain):
            numbers = np.clip(numbers, leaf.low.flat[0], leaf.high.flat[0])
        return np.asarray(numbers)

    @cached_property
    def _cells(self) -> dict[_Path, _Cells]:
        """The parts of an observation. That of a goal env which is no goal is read first."""
        leaves = sorted(_leaves(self.observations), key=lambda leaf: leaf[0] != ("observation",))
        return {path: _Cells(leaf) for path, leaf in leaves}


_Path = tuple[Any, ...]


class _Cells:
    """A space without parts. It holds a stamp as it is if it can, and else as the digits of one number."""

    def __init__(self, space: Space[Any]) -> None:
        self._space, self._shape = space, space.shape or ()
        low, high = (np.ravel(bound).astype(float) for bound in _bounds(space))
        real = np.issubdtype(space.dtype, np.floating)
        wide = (low[:_WIDTH] <= -_BOUND).all() and (high[:_WIDTH] >= _BOUND).all()
        self._as_it_is = bool(real and wide and low.size >= _WIDTH)
        self._rest = np.clip(0, low, high)
        self._low = np.maximum(low, np.minimum(high, 0) - 1) if real else np.maximum(low, self._rest - 256)
        span = np.minimum(high - self._low, 2 if real else 2**20)
        self._step = span / (_FLOAT_LEVELS - 1) if real else np.ones_like(span)
        # Cells with one value hold nothing, and the first few of an image are enough.
        self._digits: list[tuple[int, int]] = []
        for cell in np.flatnonzero(span).tolist():
            if not self.has_room:
                self._digits.append((cell, _FLOAT_LEVELS if real else int(span[cell]) + 1))

    @property
    def has_room(self) -> bool:
        return self._as_it_is or math.prod(base for _, base in self._digits) >= math.prod(_STAMP_LEVELS)

    def write(self, stamp: NDArray[Any]) -> Any:
        cells = self._rest.copy()
        if self._as_it_is:
            cells[:_WIDTH] = stamp
        else:
            whole = np.rint(stamp).astype(int) - _STAMP_LOWEST
            # Without room for the stamp, an observation at least changes with each step.
            packed = np.ravel_multi_index(whole, _STAMP_LEVELS, mode="wrap") if self.has_room else whole.sum()
            number = int(packed)
            for cell, base in self._digits:
                number, digit = divmod(number, base)
                cells[cell] = self._low[cell] + digit * self._step[cell]
        return cells.reshape(self._shape).astype(self._space.dtype)[()]

    def read(self, seen: NDArray[Any]) -> NDArray[Any]:
        cells = _newest_frame(seen, self._shape).reshape(len(seen), self._rest.size).astype(float)
        if self._as_it_is:
            return cells[:, :_WIDTH]
        numbers = np.zeros(len(cells), np.int64)
        for cell, base in reversed(self._digits):
            digits = np.nan_to_num((cells[:, cell] - self._low[cell]) / self._step[cell])
            numbers = numbers * base + np.rint(digits.clip(0, base - 1)).astype(np.int64)
        whole = np.unravel_index(numbers % math.prod(_STAMP_LEVELS), _STAMP_LEVELS)
        return np.stack(whole, axis=1) + _STAMP_LOWEST


def _newest_frame(seen: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Undo a stack of frames, on an axis of its own or along another, and a move of the channels."""
    if seen.shape[1:] == shape:
        return seen
    if seen.ndim == len(shape) + 2:
        seen = seen[:, -1]
    for layout in (seen, np.moveaxis(seen, 1, -1)):
        changed = [(now, own) for now, own in zip(layout.shape[1:], shape, strict=True) if now != own]
        if len(changed) <= 1 and all(now % own == 0 for now, own in changed):
            return layout[(slice(None), *(slice(-own, None) for own in shape))]
    raise ValueError("These observations are of another space.")


class _InSpaces(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], spaces: Spaces) -> None:
        super().__init__(env)
        self._spaces = spaces
        self.observation_space, self.action_space = deepcopy((spaces.observations, spaces.actions))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        stamp, info = self.env.reset(seed=seed, options=options)
        return self._spaces.write(stamp), {**deepcopy(self._spaces.info), **info}

    def step(self, action: Any) -> Any:
        if (numbers := self._spaces.action_numbers(action)) is None:
            raise ValueError(f"The action {action!r} is not of the space {self.action_space}.")
        stamp, *outcome, info = self.env.step(numbers[:1])
        return self._spaces.write(stamp), *outcome, {**deepcopy(self._spaces.info), **info}

    def action_masks(self) -> NDArray[np.bool_]:
        """Each action is allowed. A binary one has an entry for 0 and one for 1."""
        choices = gymnasium.spaces.flatdim(self.action_space)
        return np.ones(2 * choices if isinstance(self.action_space, MultiBinary) else choices, np.bool_)

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> NDArray[np.float32]:
        """The reward that hindsight replay gives a transition with another goal."""
        return -np.asarray(np.any(achieved_goal != desired_goal, axis=-1), np.float32)


def _space(given: Space[Any] | str, named: Mapping[str, Callable[[], Space[Any]]]) -> Space[Any]:
    if isinstance(given, str) and given in named:
        return named[given]()
    leaves = _leaves(given) if isinstance(given, Space) else []
    if leaves and all(isinstance(leaf, Box | Discrete | MultiBinary | MultiDiscrete) for _, leaf in leaves):
        assert isinstance(given, Space)
        return given
    raise TargetError(
        f"The witness's envs cannot have the space {given!r}.",
        f"give one of {', '.join(map(repr, named))}; or Gymnasium's Box, Discrete, MultiBinary or "
        "MultiDiscrete, or a Dict or Tuple of those.",
    )


def _leaves(space: Space[Any], path: _Path = ()) -> list[tuple[_Path, Space[Any]]]:
    if isinstance(space, Dict | Tuple):
        parts = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
        return [leaf for key, part in parts for leaf in _leaves(part, (*path, key))]
    return [(path, space)]


def _assemble(space: Space[Any], leaf: Callable[[_Path], Any], path: _Path = ()) -> Any:
    if isinstance(space, Dict):
        return {key: _assemble(part, leaf, (*path, key)) for key, part in space.spaces.items()}
    if isinstance(space, Tuple):
        return tuple(_assemble(part, leaf, (*path, key)) for key, part in enumerate(space.spaces))
    return leaf(path)


def _part(value: Any, path: _Path) -> NDArray[Any]:
    for key in path:
        value = value[key]
    return array(value)


def _bounds(space: Any) -> tuple[Any, Any]:
    if isinstance(space, Box):
        return space.low, space.high
    if isinstance(space, MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    counts = space.n if isinstance(space, Discrete) else space.nvec
    start = getattr(space, "start", 0) + 0 * counts  # MultiDiscrete has none before Gymnasium 0.29
    return start, start + counts - 1
