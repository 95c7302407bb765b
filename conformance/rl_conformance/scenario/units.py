"""How the units of a dialect relate to each other in a scenario."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING

from rl_conformance.profile.dialect import Unit

if TYPE_CHECKING:
    from rl_conformance.scenario.loop import LoopScenario


def per_rollout(scenario: LoopScenario, unit: Unit) -> Fraction:
    """How many of a unit one rollout makes. Where that varies, as it does for episodes, this is a guess."""
    amounts: dict[Unit, int | Fraction] = {
        "timesteps": scenario.envs * scenario.rollout,
        "vector_steps": scenario.rollout,
        "episodes": Fraction(scenario.envs * scenario.rollout, 2),
        "rollouts": 1,
        "epochs": Fraction(1, scenario.epoch),
        "updates": scenario.updates * scenario.groups,
        "rounds": 1,
    }
    return Fraction(amounts[unit])


def convert(scenario: LoopScenario, amount: int, unit: Unit, wanted: Unit) -> Fraction:
    """An amount of one unit in another."""
    return amount * per_rollout(scenario, wanted) / per_rollout(scenario, unit)
