"""What a target says of itself: capabilities, dialect and limits."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, field

from rl_conformance.core.serialization import Name, Record


class Hook(Name):
    """A moment at which a framework calls its callbacks. A framework may offer any subset."""

    SETUP = "setup"
    TRAINING_START = "training_start"
    ROLLOUT_START = "rollout_start"
    EPISODE_START = "episode_start"
    STEP = "step"
    EPISODE_END = "episode_end"
    ROLLOUT_END = "rollout_end"
    TRAIN_STEP = "train_step"
    TRAIN_END = "train_end"
    EVALUATION_END = "evaluation_end"
    STATE_SAVE = "state_save"
    STATE_LOAD = "state_load"
    TRAINING_END = "training_end"


class Feature(Name):
    """Something that a framework can do, or that its adapter lets the witness see."""

    LISTS = "lists"  # callbacks nest in lists
    CONTINUE = "continue"  # a second run counts on from the first
    RESTART = "restart"  # a second run counts from 0
    RUN_CALLBACKS = "run_callbacks"  # each run is given its own callbacks
    WARMUP = "warmup"  # steps can be taken before learning starts
    FRAME_SKIP = "frame_skip"  # the trainer takes a frame skip
    OPTIONS = "options"  # the adapter can switch on less usual options of the algorithm
    GUARDED_CLEANUP = "guarded_cleanup"  # an exception in training_end harms no other callback's clean-up
    ARRAY_BOOLEANS = "array_booleans"  # a hook can return NumPy's or torch's false; set for Python targets
    WEIGHTS = "weights"  # the witness hears when weights change
    UPDATES = "updates"  # the witness hears of each update
    GRADIENTS = "gradients"  # and of its gradient, unclipped
    SEEDED = "seeded"  # one seed gives one run
    LOSS_TERMS = "loss_terms"  # train_step returns named loss terms
    EVERY_N = "every_n"  # a trigger fires a child periodically
    EVALUATION = "evaluation"  # periodic evaluation, for a number of episodes
    EVALUATION_FRAMES = "evaluation_frames"  # or for a number of frames
    EVALUATION_FRAME_SKIP = "evaluation_frame_skip"  # the score is divided by a frame skip
    AFTER_EVALUATION = "after_evaluation"  # a child fires after each evaluation
    ON_BEST = "on_best"  # a child fires on a new best score
    EPISODE_STOPPER = "episode_stopper"  # a stock callback stops after a number of episodes
    THRESHOLD_STOPPER = "threshold_stopper"  # one stops when an evaluation reaches a mean return
    PLATEAU_STOPPER = "plateau_stopper"  # one stops when evaluations no longer improve
    SCORE = "score"  # the witness hears the reported score
    POLICY_MODE = "policy_mode"  # the witness hears whether the policy is in training mode
    LOG_KEYS = "log_keys"  # evaluation reports the keys that are asked for
    RECORDING = "recording"  # evaluation dumps a recording
    CHECKPOINTS = "checkpoints"  # periodic checkpoints
    LOAD = "load"  # a new trainer resumes from a checkpoint
    OPTIMIZER_STATE = "optimizer_state"  # the witness hears a digest of the optimizers' state
    LEARNER = "learner"  # a learner object that is called with a batch
    EVENTS = "events"  # a metric event processor


Value = Literal[
    "timesteps",
    "calls",
    "updates",
    "iteration",
    "progress",
    "rollout_steps",
    "observations",
    "actions",
    "rewards",
    "dones",
    "truncations",
    "final_observations",
    "env",
    "episode_length",
    "episode_return",
    "batch",
    "memory",
    "group",
    "losses",
    "step_losses",
    "summary",
    "rollouts",
    "state",
    "parent",
    "score",
    "start_values",
    "has_trainer",
    "has_env",
    "has_logger",
]
"""The values that a hook can offer. `rl_conformance.trace.view.View` says what each means."""

Positive = Annotated[int, Meta(ge=1)]
Count = Annotated[int, Meta(ge=0)]


class Cadence(Record, frozen=True, kw_only=True):
    """When something with a period of N fires.

    Attributes:
        unit: What N counts: step hooks (`calls`), `timesteps` or collected `batches`.
        rule: Fire when the count is a multiple of N (`modulo`), has reached or passed one (`crossing`),
            or has grown by at least N (`since_last`) or by more than N (`beyond_last`) since it last fired.
        checked: Whether the rule is tried after each `step` or after each `iteration`.
        first: Fire first `after_period`; `also_at_once`, at the first chance; or `from_zero`, which is at
            the first chance and every N from there.
        at_end: Whether it also fires when a run ends, unless it just has.
    """

    unit: Literal["calls", "timesteps", "batches"] = "timesteps"
    rule: Literal["modulo", "crossing", "since_last", "beyond_last"] = "crossing"
    checked: Literal["step", "iteration"] = "step"
    first: Literal["after_period", "also_at_once", "from_zero"] = "after_period"
    at_end: bool = False


class Dialect(Record, frozen=True, kw_only=True):
    """Which of the legitimate designs a framework chose. The suite verifies each claim.

    Attributes:
        step_unit: One step hook for each `vector` step, or for each `transition`.
        counters: Whether the timestep counter `include`s the data at hand in the hook that delivers it.
        budget: `exact` to the vector step, or it `rounds_up` or `rounds_down` to whole rollouts.
        rollouts: A `fixed` number of vector steps, or `variable`, such as whole episodes.
        autoreset: An ended env is reset `before_hook`, `after_hook`, or in place of its `next_step`.
        groups: Env i belongs to group i % groups (`by_env`), or each env has agents of each (`by_agent`).
        frame_skip: Whether skipped frames are `counted` as timesteps.
        restart_calls: Whether a restart leaves a callback's call count `kept` or `zeroed`.
        stop_channel: A callback stops a run by a false `return`, a `flag` or method, or an `exception`;
            with `none`, it cannot.
        stop_hook: The hook in which it asks.
        none_means: What returning None says, where the channel is `return`.
        stop_latency: Stepping ends `at_once`, at the `end_of_rollout` (without its updates), at the
            `end_of_iteration` (with them), or is `bounded` by `stop_steps` more vector steps.
        stop_steps: See `stop_latency`.
        later_siblings: Whether callbacks after the one that stops still `hear` that hook, or are `skipped`.
        rollout_end_after_stop: Whether the rollout that a stop cuts short gets its rollout_end.
        loss_effect: Returned terms are `trained` on, or only `reported`.
        equal_keys: Of terms with one key the `last` or `first` wins, or they `sum`, or it is an `error`;
            in a `chain`, each callback is handed the terms so far and returns them with its own.
        score: An evaluation reports the mean `episode_return` or the `mean_step_reward`.
        every_n: The cadence of the periodic trigger.
        evaluation: The cadence of evaluation.
        checkpoints: The cadence of checkpoints.
        delivery: Metric events reach their sinks `synchronous`ly, or are `queued` to another thread.
    """

    step_unit: Literal["vector", "transition"] = "vector"
    counters: Literal["include", "exclude"] = "include"
    budget: Literal["exact", "rounds_up", "rounds_down"] = "rounds_up"
    rollouts: Literal["fixed", "variable"] = "fixed"
    autoreset: Literal["before_hook", "after_hook", "next_step"] = "before_hook"
    groups: Literal["by_env", "by_agent"] = "by_env"
    frame_skip: Literal["counted", "ignored"] = "ignored"
    restart_calls: Literal["kept", "zeroed"] = "kept"
    stop_channel: Literal["return", "flag", "exception", "none"] = "return"
    stop_hook: Literal["step", "episode_end", "rollout_end", "train_end"] = "step"
    none_means: Literal["go_on", "stop"] = "go_on"
    stop_latency: Literal["at_once", "end_of_rollout", "end_of_iteration", "bounded"] = "at_once"
    stop_steps: Annotated[int, Meta(ge=0, le=16)] = 0
    later_siblings: Literal["hear", "skipped"] = "hear"
    rollout_end_after_stop: Literal["skipped", "fires"] = "skipped"
    loss_effect: Literal["trained", "reported"] = "trained"
    equal_keys: Literal["last", "first", "sum", "chain", "error"] = "last"
    score: Literal["episode_return", "mean_step_reward"] = "episode_return"
    every_n: Cadence = Cadence()
    evaluation: Cadence = Cadence()
    checkpoints: Cadence = Cadence()
    delivery: Literal["synchronous", "queued"] = "synchronous"


class Limits(Record, frozen=True, kw_only=True):
    """Scenarios that the framework cannot take. They are never generated.

    Attributes:
        max_envs: The most envs in one trainer.
        max_groups: The most groups.
        max_callbacks: The most callbacks side by side.
        max_updates: The most updates in one round.
        min_rollout: The fewest vector steps in a rollout.
        min_budget: The smallest budget.
        whole_batch_periods: Whether a period in timesteps must be a multiple of envs x rollout.
    """

    max_envs: Positive = 4
    max_groups: Positive = 1
    max_callbacks: Positive = 6
    max_updates: Positive = 4
    min_rollout: Annotated[int, Meta(ge=1, le=16)] = 1
    min_budget: Annotated[int, Meta(ge=0, le=16)] = 0
    whole_batch_periods: bool = False


class Origin(Record, frozen=True, kw_only=True):
    """The algorithm of a bundled framework that a variant is, or derives from. Known failures name it."""

    framework: str
    version: str
    variant: str


class Profile(Record, frozen=True, kw_only=True):
    """One variant of a target, such as one algorithm.

    Attributes:
        name: The variant's name in node ids and reports.
        hooks: The hooks that exist, each with the values that a callback can see there.
        features: What else exists.
        dialect: The design choices.
        limits: The scenarios to leave out.
        own_terms: The names under which the algorithm reports its own loss terms.
        origins: Set by bundled adapters: the frameworks whose known failures apply.
    """

    name: Annotated[str, Meta(min_length=1, max_length=200)]
    hooks: dict[Hook, frozenset[Value]] = field(default_factory=dict)
    features: frozenset[Feature] = frozenset()
    dialect: Dialect = Dialect()
    limits: Limits = Limits()
    own_terms: tuple[str, ...] = ()
    origins: tuple[Origin, ...] = ()

    def offers(self, hook: Hook, value: Value) -> bool:
        """Whether a callback can see `value` in `hook`."""
        return value in self.hooks.get(hook, ())

    @property
    def can_stop(self) -> bool:
        """Whether a callback has a way to end the run."""
        return self.dialect.stop_channel != "none" and Hook(self.dialect.stop_hook) in self.hooks


_PREREQUISITES: Mapping[Feature, Feature | Hook] = {
    Feature.GRADIENTS: Feature.UPDATES,
    Feature.LOSS_TERMS: Hook.TRAIN_STEP,
    Feature.GUARDED_CLEANUP: Hook.TRAINING_END,
    Feature.EVERY_N: Hook.STEP,
    Feature.EVALUATION_FRAMES: Feature.EVALUATION,
    Feature.EVALUATION_FRAME_SKIP: Feature.EVALUATION,
    Feature.AFTER_EVALUATION: Feature.EVALUATION,
    Feature.ON_BEST: Feature.EVALUATION,
    Feature.THRESHOLD_STOPPER: Feature.ON_BEST,
    Feature.PLATEAU_STOPPER: Feature.AFTER_EVALUATION,
    Feature.SCORE: Feature.EVALUATION,
    Feature.LOG_KEYS: Feature.EVALUATION,
    Feature.RECORDING: Feature.EVALUATION,
    Feature.LOAD: Feature.CHECKPOINTS,
}


def contradiction(profile: Profile) -> str | None:
    """Why no framework can be as the profile says, if that is so."""
    for feature, needed in _PREREQUISITES.items():
        if feature in profile.features and needed not in profile.features and needed not in profile.hooks:
            return f"it declares {feature} without {needed}"
    per_env = [Hook.EPISODE_START, Hook.EPISODE_END] + [Hook.STEP] * (
        profile.dialect.step_unit == "transition"
    )
    for hook in per_env:
        if hook in profile.hooks and profile.limits.max_envs > 1 and not profile.offers(hook, "env"):
            return f'{hook} does not offer "env", so max_envs must be 1'
    for hook in (Hook.TRAIN_STEP, Hook.TRAIN_END):
        if hook in profile.hooks and profile.limits.max_groups > 1 and not profile.offers(hook, "group"):
            return f'{hook} does not offer "group", so max_groups must be 1'
    return None
