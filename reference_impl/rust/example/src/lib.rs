//! A tiny RL library: a training loop with callbacks, and a queued processor of metric events.
//!
//! `ordering`, `counting`, `abort` and `locals` each hold the logic that one family of contracts is about,
//! and `metrics` that of `events`.

pub mod abort;
pub mod callback;
pub mod counting;
pub mod learner;
pub mod locals;
pub mod metrics;
pub mod ordering;
pub mod trainer;

pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T = ()> = std::result::Result<T, Error>;
pub type Observation = [f32; 4];

/// What an env's step gives.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub observation: Observation,
    pub reward: f64,
    pub terminated: bool,
    pub truncated: bool,
}

impl Outcome {
    /// Whether the episode has ended, either way.
    pub fn done(&self) -> bool {
        self.terminated || self.truncated
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Transition {
    pub observation: Observation,
    pub action: usize,
    pub outcome: Outcome,
}

/// An env with discrete actions. The trainer resets it.
pub trait Env {
    fn reset(&mut self) -> Result<Observation>;
    fn step(&mut self, action: usize) -> Result<Outcome>;
}
