//! Playing a scenario for the training loop through an adapter.

use serde::Deserialize;
use serde_json::json;

use crate::error::{guarded, Cause, Failure, Fault};
use crate::locator::Locator;
use crate::stage::Stage;
use crate::{Probe, Result, Rig};

/// Translates between the suite and a library's training loop.
///
/// Keep the native callback and env in the adapter's module: a failure then names the library's line.
pub trait LoopAdapter {
    /// Whatever [`build`](Self::build) makes and [`train`](Self::train) runs.
    type Trainer;
    /// The library's type of callback.
    type Callback;

    /// A native callback that calls [`Probe::hear`] from each of its hooks.
    fn wrap(&self, probe: Probe) -> Self::Callback;

    /// The library's list of these callbacks. For `Feature::Lists`.
    fn wrap_list(&self, _children: Vec<Self::Callback>) -> Option<Self::Callback> {
        None
    }

    /// A tiny trainer with these callbacks, on the rig's envs and with the settings in [`Rig::scenario`].
    fn build(&self, rig: &Rig, callbacks: Vec<Self::Callback>) -> Result<Self::Trainer>;

    /// Calls the library's entry point once, for the run's budget and in its mode.
    fn train(&self, trainer: &mut Self::Trainer, run: Run) -> Result<()>;
}

/// The settings to build a trainer with.
#[derive(Clone, Debug, Deserialize)]
pub struct Scenario {
    /// The number of envs.
    pub envs: usize,
    /// Vector steps in one rollout; or episodes, where the dialect says so.
    pub rollout: u64,
    /// Rollouts in one epoch.
    #[serde(default = "one")]
    pub epoch: u64,
    /// Updates of each group after each rollout.
    pub updates: u64,
    /// Timesteps before learning starts.
    pub warmup: u64,
    /// The trainer's frame skip.
    pub frame_skip: u64,
    /// Whether to switch on the algorithm's less usual options.
    pub options: bool,
    /// For all of the trainer's randomness.
    pub seed: u64,
    groups: usize,
    callbacks: Vec<Node>,
    runs: Vec<Run>,
}

fn one() -> u64 {
    1
}

impl Scenario {
    /// What to call the groups. There is at least one.
    pub fn group_names(&self) -> &'static [&'static str] {
        &["red", "blue", "green"][..self.groups]
    }
}

/// One call of the library's entry point.
#[derive(Clone, Copy, Debug, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// How much to train on top of all that came before, in the design's budget unit.
    pub budget: u64,
    pub mode: RunMode,
}

/// The first run is fresh. A later one has the same trainer and callbacks count on, or count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunMode {
    Fresh,
    Continue,
    Restart,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Node {
    Probe { name: String },
    List { children: Vec<Node> },
}

/// Plays each run, up to one that does not return well.
pub(crate) fn play<A: LoopAdapter>(
    adapter: &A,
    scenario: Scenario,
    locate: bool,
) -> std::result::Result<(), Fault> {
    let rig = Rig { scenario, stage: Stage::new(locate.then(Locator::new::<A, A::Trainer>)) };
    let mut callbacks = natives(adapter, &rig, &rig.scenario.callbacks).ok_or_else(|| Fault {
        cause: "The adapter has no wrap_list, which Feature::Lists calls for.".into(),
        fix: "write the method, or take the feature out of the profile.",
    })?;
    let mut built = None;
    for &run in &rig.scenario.runs {
        rig.stage.note(json!({"type": "run_start"}));
        let result = guarded(|| {
            let trainer = match &mut built {
                Some(trainer) => trainer,
                None => built.insert(adapter.build(&rig, std::mem::take(&mut callbacks))?),
            };
            rig.stage.ready();
            adapter.train(trainer, run)
        });
        let (weights, raised) = rig.stage.end_run();
        let (outcome, error) = match &result {
            Ok(()) => ("returned", ""),
            Err(Failure { cause: Some(Cause::Halt), .. }) => ("halted", ""),
            Err(Failure { cause, .. }) if raised.is_some() && *cause == raised => ("propagated", ""),
            Err(Failure { text, .. }) => ("raised", text.as_str()),
        };
        rig.stage.note(json!({"type": "run_end", "outcome": outcome, "error": error, "weights": weights}));
        if result.is_err() {
            break;
        }
    }
    rig.stage.close();
    Ok(())
}

fn natives<A: LoopAdapter>(adapter: &A, rig: &Rig, nodes: &[Node]) -> Option<Vec<A::Callback>> {
    let native = |node: &Node| match node {
        Node::Probe { name } => Some(adapter.wrap(Probe { stage: rig.stage.clone(), name: name.clone() })),
        Node::List { children } => adapter.wrap_list(natives(adapter, rig, children)?),
    };
    nodes.iter().map(native).collect()
}
