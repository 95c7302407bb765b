"""Finding out by trial what a subclass of an algorithm of Stable-Baselines3 needs."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from stable_baselines3.common.vec_env import VecEnv

from rl_conformance.adapters.constructors import construct
from rl_conformance.harness.env import WitnessEnv
from rl_conformance.trace.calls import EnvAnswer
from rl_conformance.trace.view import Stamp


class Needs(NamedTuple):
    """What the trial showed.

    Attributes:
        continuous: Whether it takes continuous actions.
        refused: Those of our arguments that its constructor fixes itself.
        normalizes: What it changes with a `VecNormalize` of its own: "observations" and "rewards".
        reloads: Whether its constructor takes what `load` calls it with.
    """

    continuous: bool
    refused: frozenset[str] = frozenset()
    normalizes: frozenset[str] = frozenset()
    reloads: bool = True


class _StillEnv(WitnessEnv):
    """It has the spaces of the witness's envs, and no witness."""

    def __init__(self, continuous: bool) -> None:
        super().__init__((0, 0), "training", 0, continuous)

    def _ask(self, call: Any, **fields: Any) -> EnvAnswer:
        return EnvAnswer(observation=Stamp(0, 0, 0, 0))


def try_out(
    algorithm: type[Any],
    vec_env: Callable[[list[Callable[[], Any]]], VecEnv],
    ours: Mapping[str, Any],
    theirs: Mapping[str, Any],
    action_kinds: tuple[bool, ...],
) -> Needs:
    """Build it with each kind of actions in turn. If none works, the smoke scenario will show the error."""
    for continuous in action_kinds:
        with contextlib.suppress(Exception), _aside():
            env = vec_env([partial(_StillEnv, continuous)])
            model, refused = construct(algorithm, {"env": env, **ours, **theirs}, ours.keys() - theirs.keys())
            wrapper = model.get_vec_normalize_env()
            flags = {"observations": wrapper and wrapper.norm_obs, "rewards": wrapper and wrapper.norm_reward}
            normalizes = frozenset(name for name, on in flags.items() if on)
            return Needs(continuous, frozenset(refused), normalizes, _reloads(algorithm, model, env))
    return Needs(action_kinds[0])


def _reloads(algorithm: type, model: Any, env: VecEnv) -> bool:
    try:
        algorithm(policy=model.policy_class, env=env, device="cpu", _init_setup_model=False)
    except Exception:
        return False
    return True


@contextlib.contextmanager
def _aside() -> Iterator[None]:
    """This runs in the user's folder, where a constructor's files do not belong."""
    here = os.getcwd()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(here)
