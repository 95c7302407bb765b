"""What a callback saw in one hook, in the suite's own vocabulary."""

from typing import NamedTuple

from rl_conformance.core.serialization import Real, Record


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


class Transition(Record, frozen=True, kw_only=True):
    """An entry of a batch or a replay memory: the observation acted on, and the next if it is stored."""

    observation: Stamp
    next_observation: Stamp | None = None


class View(Record, frozen=True, kw_only=True, omit_defaults=True):
    """A value is None where the callback could not see it.

    The per-env values have one entry for each env, or a single one where the step unit is a transition.

    Attributes:
        timesteps: The timestep counter.
        calls: The callback's own count of its step hooks.
        updates: The counter of updates, over all groups.
        iteration: The rollouts that this run finished before the one under way.
        progress: The share of the run's budget that is done, from 0 to 1.
        rollout_steps: The vector steps in this rollout.
        observations: Per env, the observation that the last step gave.
        actions: Per env, the action of that step.
        rewards: Per env, its reward.
        dones: Per env, whether it ended an episode, either way.
        truncations: Per env, whether it truncated one.
        final_observations: Per env, the last observation of the episode that it ended.
        env: The env that an episode hook, or a step hook for one transition, is about.
        episode_length: The length of the episode that ended.
        episode_return: Its return.
        batch: The rollout's transitions at rollout_end, the minibatch's at train_step.
        memory: All transitions in the replay memory.
        group: The group that a train hook is about.
        losses: In a chain, the terms that train_step is handed.
        step_losses: At train_end, the merged terms of each step of the round.
        summary: At train_end, the round's summary of those terms.
        rollouts: At evaluation_end, the rewards of each episode.
        state: At state_load, the number that the probe was given to save.
        parent: The name of the trigger that is the callback's parent.
        score: The score of the evaluation that is its parent, as the dialect defines it.
        start_values: Values that training_start offered, by name, as they read now.
        has_trainer: Whether the callback's trainer is the running one.
        has_env: Whether its env is that trainer's.
        has_logger: Whether its logger is that trainer's.
    """

    timesteps: int | None = None
    calls: int | None = None
    updates: int | None = None
    iteration: int | None = None
    progress: Real | None = None
    rollout_steps: int | None = None
    observations: tuple[Stamp, ...] | None = None
    actions: tuple[Real, ...] | None = None
    rewards: tuple[Real, ...] | None = None
    dones: tuple[bool, ...] | None = None
    truncations: tuple[bool, ...] | None = None
    final_observations: tuple[Stamp | None, ...] | None = None
    env: int | None = None
    episode_length: int | None = None
    episode_return: Real | None = None
    batch: tuple[Transition, ...] | None = None
    memory: tuple[Transition, ...] | None = None
    group: str | None = None
    losses: dict[str, Real] | None = None
    step_losses: tuple[dict[str, Real], ...] | None = None
    summary: dict[str, Real] | None = None
    rollouts: tuple[tuple[Real, ...], ...] | None = None
    state: int | None = None
    parent: str | None = None
    score: Real | None = None
    start_values: dict[str, str] | None = None
    has_trainer: bool | None = None
    has_env: bool | None = None
    has_logger: bool | None = None
