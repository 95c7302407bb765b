//! The handles that a trainer is built from: the suite's envs and probes.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use crate::profile::Hook;
use crate::stage::Stage;
use crate::wire::Real;
use crate::{Observation, Scenario, Scripted, View};

/// Hands out one scenario's envs, and lets the suite see what no hook shows.
#[derive(Clone)]
pub struct Rig {
    /// The settings to build the trainer with.
    pub scenario: Scenario,
    /// A path for this scenario's checkpoints and other files. It does not exist at first.
    pub folder: PathBuf,
    pub(crate) stage: Arc<Stage>,
}

impl Rig {
    /// A new env, with an index below [`Scenario::envs`].
    pub fn env(&self, index: usize) -> Env {
        Env { stage: self.stage.clone(), role: "training", index, instance: self.stage.new_id() }
    }

    /// A new env to evaluate on. For `Feature::Evaluation`.
    pub fn evaluation_env(&self, index: usize) -> Env {
        Env { role: "evaluation", ..self.env(index) }
    }

    /// Says how to read the numbers that updates change. For `Feature::Weights`.
    ///
    /// They are read before each message, so hold no lock that `read` needs while you call a handle.
    pub fn watch_weights(&self, read: impl Fn() -> Vec<f64> + Send + 'static) {
        self.stage.watch_weights(Box::new(read));
    }

    /// Call this as an update of one of [`Scenario::group_names`] begins. For `Feature::Updates`.
    pub fn note_update(&self, group: &str) {
        self.stage.note(json!({"type": "update", "group": group}));
    }

    /// Call this as the library saves a checkpoint, before it trains on. For `Feature::Checkpoints`.
    pub fn note_saved(&self) {
        self.stage.note(json!({"type": "saved", "weights": self.stage.weights()}));
    }
}

/// One of the suite's envs. It never resets by itself.
pub struct Env {
    stage: Arc<Stage>,
    role: &'static str,
    index: usize,
    instance: u64,
}

/// What a step gives.
#[derive(Clone, Copy, Debug, Deserialize)]
#[non_exhaustive]
pub struct Step {
    pub observation: Observation,
    pub reward: f64,
    pub terminated: bool,
    pub truncated: bool,
}

impl Env {
    /// A discrete action is 0, 1 or 2. A continuous one lies between -1 and 1.
    pub const ACTIONS: usize = 3;

    /// Starts an episode, and gives its first observation.
    pub fn reset(&mut self) -> Result<Observation, Scripted> {
        let call =
            json!({"type": "env_reset", "role": self.role, "env": self.index, "instance": self.instance});
        self.stage.ask(call).map(|first: Step| first.observation)
    }

    /// Takes a step.
    pub fn step(&mut self, action: f64) -> Result<Step, Scripted> {
        self.stage.ask(json!({
            "type": "env_step", "role": self.role, "env": self.index, "instance": self.instance,
            "action": Real(action),
        }))
    }
}

/// What a native callback reports to.
#[derive(Clone)]
pub struct Probe {
    pub(crate) stage: Arc<Stage>,
    pub(crate) name: String,
}

/// What a callback is to do in the hook that it has reported.
#[derive(Clone, Copy, Debug, Deserialize)]
#[non_exhaustive]
pub struct Script {
    /// Whether to ask the library to stop, through the dialect's stop channel.
    pub stop: bool,
}

impl Probe {
    /// Reports a hook, with what the callback sees in it. Where this fails, have the callback fail with it.
    pub fn hear(&self, hook: Hook, view: &View) -> Result<Script, Scripted> {
        self.stage.ask(json!({"type": "hook", "probe": self.name, "hook": hook, "view": view}))
    }
}
