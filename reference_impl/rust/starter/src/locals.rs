//! The values of the run under way.

use crate::{Observation, Transition};

#[derive(Debug, Default)]
pub struct Locals {
    /// The timesteps that this run is to take.
    pub budget: u64,
    /// Those that it has taken.
    pub taken: u64,
    /// The rollouts that it has finished.
    pub iteration: u64,
    /// The vector steps in this rollout.
    pub rollout_steps: u64,
    /// Each env's latest transition in this run.
    pub step: Vec<Transition>,
    /// What each env acts on next: after an episode's end, the first observation of the next.
    pub observations: Vec<Observation>,
}

impl Locals {
    /// Nothing of an earlier run may show.
    pub fn begin_run(&mut self, budget: u64) {
        // TODO: forget the rest of the last run too.
        (self.budget, self.taken, self.iteration) = (budget, 0, 0);
    }

    /// Called before any hook hears of the step.
    pub fn show_step(&mut self, _step: &[Transition], _observations: Vec<Observation>) {
        // TODO: keep both.
    }

    /// The share of the budget that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        (self.taken as f64 / self.budget.max(1) as f64).min(1.0)
    }
}
