"""skrl has no callbacks: its users override the methods that a trainer calls on an agent."""

from typing import Any, ClassVar

from skrl.agents.torch import Agent

from rl_conformance.harness.probe import Probe
from rl_conformance.profile import Hook, Value

_CLOCK: frozenset[Value] = frozenset({"timesteps", "progress"})
ON_POLICY_HOOKS: dict[Hook, frozenset[Value]] = {
    Hook.SETUP: frozenset(),
    Hook.STEP: _CLOCK | {"observations", "actions", "rewards", "dones", "truncations"},
    Hook.TRAIN_END: _CLOCK,
    Hook.STATE_SAVE: frozenset({"timesteps"}),
}
# An off-policy agent learns after each interaction, so there the methods around one enclose a rollout.
OFF_POLICY_HOOKS = ON_POLICY_HOOKS | {
    Hook.ROLLOUT_START: _CLOCK,
    Hook.ROLLOUT_END: _CLOCK | {"memory"},
    Hook.ITERATION_END: _CLOCK,
}


class Listener(Agent):
    """Stands before an agent's class, as a user's subclass would."""

    probe: ClassVar[Probe]

    def init(self, **arguments: Any) -> None:
        super().init(**arguments)
        self.probe.hear(Hook.SETUP)

    def record_transition(self, **given: Any) -> None:
        self.probe.hear(
            Hook.STEP,
            **_counters(given["timestep"], given["timesteps"]),
            observations=given["next_observations"],
            actions=given["actions"],
            rewards=given["rewards"],
            dones=given["terminated"] | given["truncated"],
            truncations=given["truncated"],
        )
        super().record_transition(**given)

    def update(self, **clock: int) -> None:
        super().update(**clock)
        self.probe.hear(Hook.TRAIN_END, **_counters(**clock))

    def write_checkpoint(self, *, timestep: int, timesteps: int) -> None:
        # This method alone is given the number of steps made, where the others get the last one's index.
        self.probe.hear(Hook.STATE_SAVE, timesteps=timestep - 1)
        super().write_checkpoint(timestep=timestep, timesteps=timesteps)


class OffPolicyListener(Listener):
    """Also reports the methods around each interaction."""

    def pre_interaction(self, **clock: int) -> None:
        self.probe.hear(Hook.ROLLOUT_START, **_counters(**clock))
        super().pre_interaction(**clock)

    def post_interaction(self, **clock: int) -> None:
        self.probe.hear(Hook.ROLLOUT_END, **_counters(**clock), memory=_transitions(self.memory))
        super().post_interaction(**clock)
        self.probe.hear(Hook.ITERATION_END, **_counters(**clock))


def _counters(timestep: int, timesteps: int) -> dict[str, float]:
    return {"timesteps": timestep, "progress": timestep / timesteps}


def _transitions(memory: Any) -> dict[str, Any]:
    def column(name: str) -> Any:
        return memory.get_tensor_by_name(name).flatten(0, 1)[: len(memory)]

    outcomes = {"action": "actions", "reward": "rewards", "terminated": "terminated"}
    stored = memory.get_tensor_names()
    return {
        **{name: column(name) for name in ("observations", "next_observations")},
        **{name: column(key)[:, 0] for name, key in outcomes.items() if key in stored},
    }
