"""Fixed scenarios in which each two things that a profile offers meet, since that is where bugs hide."""

from collections.abc import Collection, Iterable, Iterator
from itertools import combinations

from rl_conformance.generation.corpus import MIXED_EPISODES
from rl_conformance.generation.fitting import fit
from rl_conformance.profile import Feature, Hook, Profile
from rl_conformance.scenario.loop import MODE_FEATURES, Episode, LoopScenario, Run
from rl_conformance.scenario.nodes import (
    CheckpointNode,
    EvaluationNode,
    EveryNNode,
    Failure,
    ListNode,
    Node,
    ProbeNode,
    Term,
    walk,
)

THINGS = (
    *("later-stop", "stop", "failure", "terms"),
    *("continue", "restart", "load"),
    *("period-1", "checkpoint", "evaluation", "children", "every_n", "listener", "siblings", "list"),
    *("several-envs", "several-groups", "several-updates", "long-epochs", "rollout-1"),
    *("truncation", "warmup", "frame-skip", "options"),
)
Pair = frozenset[str]
_SCRIPTS = frozenset({"later-stop", "stop", "failure"})  # each would keep the others from showing
_MOST_THINGS = 8  # more would make fewer scenarios, and a known failure in one would hide more
_PERIODIC = (EveryNNode, EvaluationNode, CheckpointNode)


def crossings(profile: Profile, corpus: Iterable[LoopScenario]) -> Iterator[LoopScenario]:
    """Scenarios for the pairs that the corpus lacks. Each takes in further things while that covers more."""
    missing = possible_pairs(profile).difference(*map(pairs_in, corpus))
    for first in map(frozenset, combinations(THINGS, 2)):
        if first not in missing:
            continue
        chosen, best = set(first), _built(first, profile)
        assert best is not None
        for thing in THINGS:
            if len(chosen) < _MOST_THINGS and any(frozenset({thing, other}) in missing for other in chosen):
                wider = _built({*chosen, thing}, profile)
                if wider and pairs_in(wider) & missing > pairs_in(best) & missing:
                    chosen, best = {*chosen, thing}, wider
        missing -= pairs_in(best)
        yield best


def possible_pairs(profile: Profile) -> set[Pair]:
    """The pairs that can meet in a scenario of this profile."""
    offered = [
        thing for thing in THINGS if (alone := _built({thing}, profile)) and thing in _things_in(alone)
    ]
    built = ((pair, _built(pair, profile)) for pair in map(frozenset, combinations(offered, 2)))
    return {pair for pair, scenario in built if scenario and pair in pairs_in(scenario)}


def pairs_in(scenario: LoopScenario) -> set[Pair]:
    """The pairs that meet in a scenario. A later stop meets only the kind of run that it is asked for in."""
    pairs = set(map(frozenset, combinations(_things_in(scenario), 2)))
    stopped = {scenario.runs[probe.from_run].mode for probe in scenario.probes if probe.stop_at}
    return pairs - {frozenset({"later-stop", mode}) for mode in MODE_FEATURES if mode not in stopped}


def _things_in(scenario: LoopScenario) -> set[str]:
    places = list(walk(scenario.callbacks))
    listeners = [p.node for p in places if isinstance(p.node, ProbeNode) and not p.trigger]
    present = {
        "later-stop": any(probe.stop_at and probe.from_run for probe in listeners),
        "stop": any(probe.stop_at and not probe.from_run for probe in listeners),
        "period-1": {p.node.period for p in places if isinstance(p.node, _PERIODIC)} == {1},
        "children": any(isinstance(p.node, ProbeNode) and p.slot in ("on_best", "after") for p in places),
        "listener": listeners,
        "siblings": listeners[1:],
        "rollout-1": scenario.rollout == 1,
        "truncation": any(episode.truncated for episode in scenario.episodes),
        "frame-skip": scenario.frame_skip > 1,
    }
    tagged = scenario.tags().intersection(THINGS).difference(present)
    return {*tagged, *(thing for thing, there in present.items() if there)}


def _built(things: Collection[str], profile: Profile) -> LoopScenario | None:
    """A small scenario with these things and what they need; None if the profile cannot run it."""
    if len(_SCRIPTS.intersection(things)) > 1:
        return None
    wanted = _with_prerequisites(set(things), profile)
    envs = 2 if "several-envs" in wanted else 1
    # Room for a stop to show, whatever the hook and the latency.
    room = (8 + profile.dialect.stop_steps) * envs
    later = [Run(mode=mode, budget=4 * envs) for mode in MODE_FEATURES if mode in wanted]
    if "later-stop" in wanted and later:
        later[-1] = Run(mode=later[-1].mode, budget=room)
    runs = (Run(budget=room if "stop" in wanted else (4 if later else 6) * envs), *later)
    scenario = LoopScenario(
        envs=envs,
        rollout=1 if "rollout-1" in wanted else 2,
        epoch=2 if "long-epochs" in wanted else 1,
        updates=2 if "several-updates" in wanted else 1,
        groups=2 if "several-groups" in wanted else 1,
        warmup=3 * envs if "warmup" in wanted else 0,
        frame_skip=2 if "frame-skip" in wanted else 1,
        options="options" in wanted,
        episodes=MIXED_EPISODES if "truncation" in wanted else (Episode(),),
        callbacks=tuple(_callbacks(wanted, profile, envs, len(later))),
        runs=runs,
    )
    scenario = fit(scenario, profile)
    return scenario if scenario.skip_reason(profile) is None else None


def _with_prerequisites(things: set[str], profile: Profile) -> set[str]:
    def one_of(choices: dict[str, Feature]) -> None:
        if not things & choices.keys():
            things.update([name for name, feature in choices.items() if feature in profile.features][:1])

    needs = {"load": "checkpoint", "children": "evaluation"}
    if profile.dialect.groups == "by_env":
        needs["several-groups"] = "several-envs"
    if "later-stop" in things:
        one_of({str(mode): feature for mode, feature in MODE_FEATURES.items()})
    things.update(needed for thing, needed in needs.items() if thing in things)
    if "period-1" in things:
        one_of(
            {"checkpoint": Feature.CHECKPOINTS, "evaluation": Feature.EVALUATION, "every_n": Feature.EVERY_N}
        )
    return things


def _callbacks(things: set[str], profile: Profile, envs: int, last_run: int) -> Iterator[Node]:
    period = 1 if "period-1" in things else 2 * envs
    if "evaluation" in things:
        has = profile.features if "children" in things else ()
        yield EvaluationNode(
            period=period,
            levels=(1, 3, 2, 4, 5, 6),
            on_best=ProbeNode(name="F") if Feature.ON_BEST in has else None,
            after=ProbeNode(name="G") if Feature.AFTER_EVALUATION in has else None,
        )
    if "every_n" in things:
        yield EveryNNode(name="T", period=1 if "period-1" in things else 3, child=ProbeNode(name="C"))
    if "siblings" in things:
        yield ProbeNode(name="B")
    probe = _scripted(things, profile, last_run)
    yield ListNode(children=(probe,)) if "list" in things else probe
    if "checkpoint" in things:
        yield CheckpointNode(period=period)


def _scripted(things: set[str], profile: Profile, last_run: int) -> ProbeNode:
    terms = (Term(key="note_a"),) if "terms" in things else ()
    if "failure" in things:  # in the last run, since no other follows an exception
        usual = (Hook.STEP, Hook.TRAIN_STEP, Hook.ROLLOUT_END, Hook.EPISODE_END, *profile.hooks)
        hook = next((hook for hook in usual if hook in profile.hooks), Hook.STEP)
        failure = Failure(hook=hook, at=3 if hook is Hook.STEP else 1)
        return ProbeNode(name="A", terms=terms, failure=failure, from_run=last_run)
    if things & {"stop", "later-stop"}:  # late enough for what is periodic to have fired
        stop_at = {"step": 3, "training_start": 1, "episode_end": 1}.get(profile.dialect.stop_hook, 2)
        return ProbeNode(
            name="A", terms=terms, stop_at=stop_at, from_run=last_run if "later-stop" in things else 0
        )
    return ProbeNode(name="A", terms=terms)
