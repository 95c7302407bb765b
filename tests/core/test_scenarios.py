"""The pool of scenarios, their saved form and the shrinker."""

import pytest
from msgspec.structs import replace

from rl_conformance import Feature, Hook, Limits, Profile
from rl_conformance.core.errors import InputError
from rl_conformance.core.serialization import to_json
from rl_conformance.generation import KINDS
from rl_conformance.generation.pool import pool
from rl_conformance.generation.shrink import shrink
from rl_conformance.scenario import saved
from rl_conformance.scenario.loop import Episode, LoopScenario, Run
from rl_conformance.scenario.nodes import (
    CheckpointNode,
    EvaluationNode,
    EveryNNode,
    Failure,
    ListNode,
    ProbeNode,
    Term,
)

EVERYTHING = Profile(
    name="all",
    hooks={hook: frozenset({"env", "group"}) for hook in Hook},
    features=frozenset(Feature),
    limits=Limits(max_groups=2),
)
LOOP = KINDS[LoopScenario]
A, B = ProbeNode(name="A"), ProbeNode(name="B")


@pytest.mark.parametrize("kind", KINDS.values(), ids=[kind.__name__ for kind in KINDS])
def test_each_scenario_survives_being_saved_and_has_a_description(kind):
    for scenario in pool(kind, EVERYTHING, "standard", 0):
        assert to_json(saved.load(saved.to_token(scenario))) == to_json(scenario)
        assert "\n" not in scenario.describe()


def test_depths_grow_from_one_corpus_and_deep_is_ten_times_standard():
    profile = replace(EVERYTHING, features=frozenset({Feature.LISTS, Feature.CONTINUE}))
    quick, standard, deep = (pool(LOOP, profile, depth, 0) for depth in ("quick", "standard", "deep"))
    assert standard[: len(quick)] == quick == deep[: len(quick)]
    assert len(quick) < len(standard)
    assert len(set(map(to_json, deep))) == 10 * len(standard)


def test_the_seed_and_nothing_else_decides_the_generated_scenarios():
    def drawn(seed, name):
        return list(map(to_json, pool(LOOP, replace(EVERYTHING, name=name), "standard", seed)))

    assert drawn(1, "one") == drawn(1, "other") != drawn(2, "one")


def test_limits_narrow_each_scenario():
    limits = Limits(max_envs=2, max_callbacks=1, max_updates=1, min_rollout=5, min_budget=3)
    scenarios = pool(LOOP, replace(EVERYTHING, limits=limits), "standard", 0)
    assert len(scenarios) > 30
    assert [len(each.callbacks) for each in scenarios if len(each.callbacks) != 1] == [0]
    for scenario in scenarios:
        assert scenario.envs <= 2
        assert (scenario.updates, scenario.groups) == (1, 1)
        assert scenario.rollout >= 5
        assert min(run.budget for run in scenario.runs) >= 3


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"envs": 5}, "max_envs"),
        ({"runs": (Run(mode="continue"),)}, "first run"),
        ({"groups": 2}, "no env"),
        ({"runs": (Run(), Run(mode="load"))}, "without a checkpoint"),
        ({"callbacks": (A, ListNode(children=(A,)))}, "one name"),
        ({"callbacks": (EvaluationNode(), EvaluationNode(name="F"))}, "two evaluations"),
        ({"callbacks": (EveryNNode(name="T", child=EvaluationNode()),)}, "child of another"),
        ({"callbacks": (CheckpointNode(), A)}, "not the last"),
        ({"callbacks": (replace(A, stop_value="numpy"),)}, "never returns"),
        ({"callbacks": (replace(A, stop_at=1, stop_value="none"),)}, "None does not stop"),
        ({"callbacks": (EveryNNode(name="T", child=replace(A, terms=(Term(key="k"),))),)}, "returns terms"),
        ({"callbacks": (replace(A, terms=(Term(key="k"), Term(key="k"))),)}, "twice"),
        ({"callbacks": (replace(A, terms=(Term(key="k", slope=1),), reuses_terms=True),)}, "reused"),
    ],
)
def test_an_invalid_scenario_names_its_obstacle(fields, words):
    assert words in LoopScenario(**fields).skip_reason(EVERYTHING)


def test_shrinking_keeps_only_what_the_failure_needs():
    stopper = ProbeNode(name="S", stop_at=4, failure=Failure(hook=Hook.STEP, at=9))
    large = LoopScenario(
        envs=4,
        rollout=4,
        updates=3,
        seed=2,
        episodes=(Episode(length=5, truncated=True), Episode(length=2)),
        callbacks=(
            A,
            ListNode(children=(EveryNNode(name="T", period=7, child=ListNode(children=(B, stopper))),)),
        ),
        runs=(Run(budget=27), Run(mode="restart", budget=8), Run(mode="continue", budget=12)),
    )

    def fails(scenario):
        return scenario.envs >= 2 and scenario.tags() >= {"stop", "continue"}

    assert shrink(large, EVERYTHING, fails, 200) == LoopScenario(
        envs=2,
        rollout=1,
        callbacks=(ProbeNode(name="S", stop_at=1),),
        runs=(Run(budget=0), Run(mode="continue", budget=0)),
    )


def test_shrinking_stays_within_its_budget_and_the_limits():
    tried = []
    profile = replace(EVERYTHING, limits=Limits(min_rollout=3))
    shrink(LoopScenario(rollout=9, envs=4, callbacks=(A, B)), profile, lambda s: tried.append(s) or True, 5)
    assert len(tried) == 5
    assert all(scenario.rollout >= 3 for scenario in tried)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'{"format": 2, "scenario": {"new": 1}}', "format 2"),
        (b'{"format": 1, "scenario": {"kind": "loop", "envs": 0}}', "envs"),
        (b"[" * 50_000, "cannot be read"),
    ],
    ids=["newer", "out of range", "deep"],
)
def test_a_bad_saved_scenario_gets_a_clear_error(text, words):
    with pytest.raises(InputError, match=words):
        saved.from_json(text)


def test_a_token_that_is_cut_short_or_garbled_gets_a_clear_error():
    token = saved.to_token(LoopScenario(envs=3))
    with pytest.raises(InputError, match="cut short"):
        saved.load(token[:-8])
    with pytest.raises(InputError, match="neither"):
        saved.load("not a token")
