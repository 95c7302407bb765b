"""The values that a hook can offer, each declared once: its type, its meaning and where it is judged.

The harness converts a framework's value by that type.
"""

from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, get_type_hints

from rl_conformance.core.serialization import Real, Record
from rl_conformance.profile.hooks import Hook


def _in(*hooks: Hook) -> frozenset[Hook]:
    return frozenset(hooks)


_ANY = _in(*Hook)
_IN_A_RUN = _ANY - {Hook.SETUP, Hook.STATE_LOAD}
_STEP = _in(Hook.STEP)
_STEP_OR_AFTER = _in(Hook.STEP, Hook.ROLLOUT_END)


class Stamp(NamedTuple):
    """An observation of the witness's env. It says where it comes from, so stale data gives itself away.

    A training env counts its steps and episodes over the whole scenario. Evaluation env i calls itself
    -1 - i and counts steps within the episode, so that a policy that does not explore repeats itself.
    """

    env: float
    step: float
    episode: float
    group: float

    @property
    def moment(self) -> tuple[float, float, float]:
        """The stamp without its group: agents of all groups share it."""
        return self.env, self.step, self.episode

    def __str__(self) -> str:
        return f"(env {self.env:g}, step {self.step:g}, episode {self.episode:g})"


class Transition(Record, frozen=True, kw_only=True, omit_defaults=True):
    """An entry of a batch or a replay memory. All but `observation` may be left out.

    Attributes:
        observation: The one acted on.
        next_observation: Where that led.
        action: The action, on the env's scale.
        reward: The reward.
        terminated: Whether the learner takes it for an end after which no value follows.
    """

    observation: Stamp
    next_observation: Stamp | None = None
    action: Real | None = None
    reward: Real | None = None
    terminated: bool | None = None


class View(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What a callback saw in one hook. A value is None where the callback could not see it.

    The per-env values have one entry for each env, or for each of `envs` where that is given. They have
    a single one where the step unit is a transition.

    Attributes:
        timesteps: The timestep counter, in the dialect's `timestep_unit`.
        calls: The callback's own count of its step hooks.
        updates: The counter of updates over all groups, in the dialect's `update_unit`.
        iteration: The rollouts that this run finished before the one under way.
        progress: The share of the run's budget that is done, from 0 to 1.
        rollout_steps: The vector steps in this rollout.
        observations: Per env, the observation that the last step gave.
        actions: Per env, the action of that step. At evaluation_end, the action of each entry of `batch`.
        rewards: Per env, its reward.
        dones: Per env, whether it ended an episode, either way.
        truncations: Per env, whether it truncated one.
        final_observations: Per env, the last observation of the episode that it ended.
        env: The env that an episode hook, or a step hook for one transition, is about.
        episode_length: The length of the episode that ended.
        episode_return: Its return.
        batch: The rollout's transitions at rollout_end, the minibatch's at train_step, and the
            evaluation's at evaluation_end.
        memory: All transitions in the replay memory.
        group: The group that a train hook is about.
        losses: In a chain, the terms that train_step is handed.
        step_losses: At train_end, the merged terms of each step of the round.
        summary: At train_end, the round's summary of those terms.
        rollouts: At evaluation_end, the rewards of each episode.
        state: At state_load, the number that the probe was given to save.
        parent: The name of the trigger that is the callback's parent.
        score: The score, as the dialect defines it, of the evaluation that the hook is about or that is the
            callback's parent.
        start_values: Values that training_start offered, by name, as they read now.
        has_trainer: Whether the callback's trainer is the running one.
        has_env: Whether its env is that trainer's.
        has_logger: Whether its logger is that trainer's.
        envs: The envs that the per-env values are about, where a step hook reports only some of them.
        epoch: The epochs before the one under way, so 0 in the first.
    """

    timesteps: Annotated[int | None, _IN_A_RUN] = None
    calls: Annotated[int | None, _IN_A_RUN] = None
    updates: Annotated[int | None, _IN_A_RUN] = None
    iteration: Annotated[int | None, _in(Hook.ROLLOUT_START, Hook.STEP)] = None
    progress: Annotated[Real | None, _IN_A_RUN] = None
    rollout_steps: Annotated[int | None, _in(Hook.ROLLOUT_END)] = None
    observations: Annotated[tuple[Stamp, ...] | None, _STEP_OR_AFTER] = None
    actions: Annotated[tuple[Real, ...] | None, _in(Hook.STEP, Hook.EVALUATION_END)] = None
    rewards: Annotated[tuple[Real, ...] | None, _STEP_OR_AFTER] = None
    dones: Annotated[tuple[bool, ...] | None, _STEP_OR_AFTER] = None
    truncations: Annotated[tuple[bool, ...] | None, _STEP] = None
    final_observations: Annotated[tuple[Stamp | None, ...] | None, _STEP] = None
    env: Annotated[int | None, _in(Hook.EPISODE_START, Hook.STEP, Hook.EPISODE_END)] = None
    episode_length: Annotated[int | None, _in(Hook.EPISODE_END)] = None
    episode_return: Annotated[Real | None, _in(Hook.EPISODE_END)] = None
    batch: Annotated[
        tuple[Transition, ...] | None, _in(Hook.ROLLOUT_END, Hook.TRAIN_STEP, Hook.EVALUATION_END)
    ] = None
    memory: Annotated[tuple[Transition, ...] | None, _in(Hook.ROLLOUT_END)] = None
    group: Annotated[str | None, _in(Hook.TRAIN_STEP, Hook.TRAIN_END)] = None
    losses: Annotated[dict[str, Real] | None, _in(Hook.TRAIN_STEP)] = None
    step_losses: Annotated[tuple[dict[str, Real], ...] | None, _in(Hook.TRAIN_END)] = None
    summary: Annotated[dict[str, Real] | None, _in(Hook.TRAIN_END)] = None
    rollouts: Annotated[tuple[tuple[Real, ...], ...] | None, _in(Hook.EVALUATION_END)] = None
    state: Annotated[int | None, _in(Hook.STATE_LOAD)] = None
    parent: Annotated[str | None, _STEP] = None
    score: Annotated[Real | None, _in(Hook.STEP, Hook.EVALUATION_END, Hook.NEW_BEST)] = None
    start_values: Annotated[dict[str, str] | None, _IN_A_RUN] = None
    has_trainer: Annotated[bool | None, _ANY] = None
    has_env: Annotated[bool | None, _ANY] = None
    has_logger: Annotated[bool | None, _ANY] = None
    envs: Annotated[tuple[int, ...] | None, _STEP_OR_AFTER] = None
    epoch: Annotated[int | None, _IN_A_RUN] = None


JUDGED_IN: dict[str, frozenset[Hook]] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(View, include_extras=True).items()
}
"""Where each value is worth declaring. An adapter may well pass all that it has in each hook."""

if TYPE_CHECKING:
    Value = str
else:
    Value = Literal[View.__struct_fields__]
