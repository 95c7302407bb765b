"""A lag is refused where nothing tells which env step a hook is about."""

import pytest
from msgspec.structs import replace

from rl_conformance import Hook
from rl_conformance.profile import contradiction
from tests.designs.framework import DesignAdapter


@pytest.mark.parametrize(
    ("hooks", "rollouts", "refusal"),
    [
        ([Hook.STEP, Hook.EPISODE_END], "variable", None),
        ([Hook.ROLLOUT_END], "fixed", None),
        ([Hook.ROLLOUT_END], "variable", "a lag needs a step hook"),
        ([Hook.ROLLOUT_END, Hook.EPISODE_END], "fixed", "with a lag, episode hooks need a step hook"),
    ],
)
def test_a_lag_needs_a_way_to_place_steps(hooks, rollouts, refusal):
    profile = DesignAdapter().profile
    dialect = replace(profile.dialect, lag=2, rollouts=rollouts, stop_channel="none")
    offered = dict.fromkeys(hooks, frozenset({"env"}))
    found = contradiction(replace(profile, hooks=offered, features=frozenset(), dialect=dialect))
    assert (found or "").startswith(refusal) if refusal else found is None
