//! What a library says of itself. `docs/schemas/README.md` gives the meaning of each name.
//!
//! Only what this client can play is here: there are no loss terms, triggers, evaluations or checkpoints.

use std::collections::BTreeMap;

use serde::Serialize;

macro_rules! names {
    ($($(#[$attribute:meta])* $name:ident { $($(#[$mark:meta])* $member:ident),+ })+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$mark])* $member),+ }
    )+};
}

/// The first member of each choice is its default.
macro_rules! choices {
    ($($(#[$attribute:meta])* $name:ident { $first:ident, $($member:ident),+ })+) => {
        names! { $($(#[$attribute])* #[derive(Default)] $name { #[default] $first, $($member),+ })+ }
    };
}

names! {
    /// A moment at which a library calls its callbacks. It may offer any subset.
    Hook {
        Setup, TrainingStart, RolloutStart, EpisodeStart, Step, EpisodeEnd, RolloutEnd, TrainStep, TrainEnd,
        TrainingEnd
    }
    /// A field of [`View`](crate::View) that a hook offers.
    Value {
        Timesteps, Calls, Updates, Iteration, Progress, RolloutSteps, Observations, Actions, Rewards, Dones,
        Truncations, FinalObservations, Env, EpisodeLength, EpisodeReturn, Batch, Memory, Group, StartValues
    }
    /// Something that the library can do, or that its adapter lets the suite see.
    Feature { Lists, Continue, Restart, Warmup, FrameSkip, Options, Weights, Updates, Seeded, Events }
}

choices! {
    /// What one step hook stands for.
    StepUnit { Vector, Transition }
    /// Whether the timestep counter includes the data at hand, in the hook that delivers it.
    Counters { Include, Exclude }
    /// How the budget is met: in whole rollouts, or exactly to the vector step.
    Budget { RoundsUp, RoundsDown, Exact }
    /// Whether a rollout has a fixed number of vector steps.
    Rollouts { Fixed, Variable }
    /// When an env whose episode has ended is reset.
    Autoreset { BeforeHook, AfterHook, NextStep }
    /// Whether each env belongs to one group, or has agents of each.
    Groups { ByEnv, ByAgent }
    /// Whether skipped frames count as timesteps.
    FrameSkip { Ignored, Counted }
    /// What a restart does to a callback's own call count.
    RestartCalls { Kept, Zeroed }
    /// How a callback stops a run.
    StopChannel { Return, Flag, Exception, None }
    /// The hook in which it asks.
    StopHook { Step, EpisodeEnd, RolloutEnd, TrainEnd }
    /// When stepping ends. `Bounded` is within [`Dialect::stop_steps`] more vector steps.
    StopLatency { AtOnce, EndOfRollout, EndOfIteration, Bounded }
    /// Whether the callbacks after one that stops still hear that hook.
    LaterSiblings { Hear, Skipped }
    /// Whether the rollout that a stop cuts short gets its end hook.
    RolloutEndAfterStop { Skipped, Fires }
    /// Whether metric events reach their sinks at once, or on another thread.
    Delivery { Synchronous, Queued }
}

/// Which of the legitimate designs the library chose. The suite verifies each claim.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Dialect {
    pub step_unit: StepUnit,
    pub counters: Counters,
    pub budget: Budget,
    pub rollouts: Rollouts,
    pub autoreset: Autoreset,
    pub groups: Groups,
    pub frame_skip: FrameSkip,
    pub restart_calls: RestartCalls,
    pub stop_channel: StopChannel,
    pub stop_hook: StopHook,
    pub stop_latency: StopLatency,
    pub stop_steps: u8,
    pub later_siblings: LaterSiblings,
    pub rollout_end_after_stop: RolloutEndAfterStop,
    pub delivery: Delivery,
}

/// Scenarios that the library cannot take. They are never generated.
#[derive(Clone, Debug, Serialize)]
pub struct Limits {
    pub max_envs: usize,
    pub max_groups: usize,
    /// Side by side.
    pub max_callbacks: usize,
    /// In one round.
    pub max_updates: u64,
    /// In vector steps.
    pub min_rollout: u64,
    pub min_budget: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_envs: 4, max_groups: 1, max_callbacks: 6, max_updates: 4, min_rollout: 1, min_budget: 0 }
    }
}

/// Declare only what the library has. The other contracts are skipped, each with what it needs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Profile {
    /// The variant's name in node ids and reports.
    pub name: String,
    /// The hooks that exist, each with the values that a callback can see there.
    pub hooks: BTreeMap<Hook, Vec<Value>>,
    pub features: Vec<Feature>,
    pub dialect: Dialect,
    pub limits: Limits,
}
