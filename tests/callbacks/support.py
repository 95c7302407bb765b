"""Running single checks of `check_callback`, which keeps each test short."""

import warnings
from importlib.util import find_spec
from typing import NamedTuple

from rl_conformance.testing import CallbackWarning, check_callback
from rl_conformance.testing.checks import _CHECKS
from tests.support import require

require(find_spec("stable_baselines3"), "Stable-Baselines3")

from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402

SB3 = "stable_baselines3"


class Quiet(BaseCallback):
    def _on_step(self):
        return True


class Verdict(NamedTuple):
    kind: str  # "passes", "warns" or "fails"
    text: str


def verdict(factory, *checks, target=SB3, variants=("PPO",), **options):
    """The outcome of `runs` and these checks."""
    if {"save-and-load", "earlier-output"} & {*checks}:  # these are skipped with it
        checks += ("second-run",)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            check_callback(factory, target, variants=variants, skip=_CHECKS.keys() - checks, **options)
        except AssertionError as failure:
            return Verdict("fails", str(failure))
    doubts = [str(warning.message) for warning in caught if warning.category is CallbackWarning]
    return Verdict("warns" if doubts else "passes", "".join(doubts))


def assert_verdict(found, kind, words=""):
    assert found.kind == kind, found.text
    assert words in found.text
