"""Tianshou's training loops, and the profile of each."""

from typing import Any, Literal

import tianshou
from msgspec.structs import replace
from tianshou.algorithm.algorithm_base import OfflineAlgorithm, OffPolicyAlgorithm, OnPolicyAlgorithm
from tianshou.data import AsyncCollector

from rl_conformance.adapters.tianshou import hooks
from rl_conformance.core.errors import TargetError
from rl_conformance.profile import Cadence, Dialect, Feature, Limits, Origin, Profile

Loop = Literal["OffPolicy", "OnPolicy", "Episodes", "Offline", "Async"]

DIALECT = Dialect(
    budget="exact",
    budget_unit="epochs",
    update_unit="rounds",
    autoreset="after_hook",
    stop_hook="evaluation_end",
    evaluation=Cadence(unit="epochs", rule="modulo", at_start=True),
    checkpoints=Cadence(unit="epochs", rule="since_last"),
)
_TRAINING = "restart weights updates seeded checkpoints load optimizer_state"
FEATURES = frozenset(map(Feature, f"{_TRAINING} evaluation score custom_score policy_mode".split()))
_LIMITS = Limits(max_callbacks=1, max_epoch=3, max_evaluation_period=1)


def loop_of(algorithm_class: type[Any], collector_class: type[Any], by_episodes: bool) -> Loop:
    """The loop in which an algorithm runs. Known failures name it as their variant."""
    name = algorithm_class.__name__
    if not issubclass(algorithm_class, OffPolicyAlgorithm | OnPolicyAlgorithm | OfflineAlgorithm):
        raise TargetError(
            f"{name} is no OffPolicyAlgorithm, OnPolicyAlgorithm or OfflineAlgorithm.",
            "pass the algorithm first, and a trainer or a collector as `trainer_class` or `collector_class`.",
        )
    if by_episodes and not issubclass(algorithm_class, OnPolicyAlgorithm):
        raise TargetError(f"{name} is not on-policy, which `by_episodes` needs.", "leave that argument out.")
    if issubclass(algorithm_class, OfflineAlgorithm):  # some are off-policy algorithms as well
        return "Offline"
    if by_episodes:
        return "Episodes"
    if issubclass(collector_class, AsyncCollector):
        return "Async"
    return "OnPolicy" if issubclass(algorithm_class, OnPolicyAlgorithm) else "OffPolicy"


def profile_of(name: str, loop: Loop) -> Profile:
    """The profile of a variant that runs in this loop."""
    profile = Profile(
        name=name,
        hooks=hooks.ONLINE | hooks.OF_THE_COLLECTOR,
        features=FEATURES,
        dialect=DIALECT,
        limits=_LIMITS,
        origins=(Origin(framework="tianshou", version=tianshou.__version__, variant=loop),),
    )
    changes: dict[Loop, dict[str, Any]] = {
        "OffPolicy": {"features": FEATURES | {Feature.WARMUP, Feature.UNEVEN_ROLLOUTS}},
        # Advantages are normalised over the batch, which needs two of them.
        "OnPolicy": {
            "features": FEATURES | {Feature.UNEVEN_ROLLOUTS},
            "limits": replace(_LIMITS, min_rollout=2),
        },
        "Episodes": {
            "dialect": replace(DIALECT, rollouts="episodes"),
            "limits": replace(_LIMITS, max_epoch=1),
        },
        "Offline": {
            "hooks": hooks.OFFLINE,
            "dialect": replace(DIALECT, learns="offline"),
            "limits": replace(_LIMITS, max_envs=1, max_updates=1),
        },
        "Async": {"hooks": hooks.ONLINE},  # its constructor takes no hooks
    }
    return replace(profile, **changes[loop])
