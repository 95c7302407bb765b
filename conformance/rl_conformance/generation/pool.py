"""The scenarios that one variant is judged on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec.structs import replace

from rl_conformance.core.serialization import json_decoder, to_json
from rl_conformance.generation.kind import Kind
from rl_conformance.profile import Profile
from rl_conformance.scenario import Scenario

Depth = Literal["quick", "standard", "deep"]
_DEEP_FACTOR = 10
_ROUNDS = 8


def pool(kind: Kind, profile: Profile, depth: Depth, seed: int) -> list[Scenario]:
    """The smoke scenario, the corpus, and then as many generated scenarios as the depth calls for."""
    fixed = [kind.smoke(profile), *kind.corpus(profile)]
    scenarios = dict.fromkeys(scenario for scenario in fixed if scenario.skip_reason(profile) is None)
    if depth == "quick":
        return list(scenarios)
    wanted = (len(scenarios) + kind.generated) * (_DEEP_FACTOR if depth == "deep" else 1)
    # Variants that differ only by name share one draw.
    shape = to_json(replace(profile, name="-", origins=()))
    for attempt in range(_ROUNDS):
        if (missing := wanted - len(scenarios)) > 0:
            scenarios |= dict.fromkeys(_draw(kind, shape, seed * _ROUNDS + attempt, missing * 5 // 4 + 2))
    return list(scenarios)[:wanted]


@lru_cache(maxsize=32)
def _draw(kind: Kind, shape: bytes, seed: int, count: int) -> list[Scenario]:
    profile = json_decoder(Profile).decode(shape)
    drawn: list[Scenario] = []
    with _no_trace_on_disk():
        import hypothesis

        @hypothesis.seed(seed)
        @hypothesis.settings(
            # Not the user's own profile: it would change which scenarios run.
            hypothesis.settings.get_profile("default"),
            max_examples=count,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            verbosity=hypothesis.Verbosity.quiet,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(kind.strategy(profile))
        def collect(scenario: Scenario) -> None:
            if scenario.skip_reason(profile) is None:
                drawn.append(scenario)

        collect()
    return drawn


@contextmanager
def _no_trace_on_disk() -> Iterator[None]:
    """Hypothesis keeps caches in `.hypothesis` even without a database."""
    with TemporaryDirectory(prefix="rl-conformance-") as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from hypothesis import configuration

        former = vars(configuration).get("__hypothesis_home_directory")
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(former)
