//! The counters that schedules, checkpoint names and plots hang on.

use crate::Transition;

#[derive(Debug, Default)]
pub struct Counters {
    /// Transitions made over all envs, those at hand included.
    pub timesteps: u64,
    /// Updates made. In a train step, the one to come is not yet counted.
    pub updates: u64,
}

impl Counters {
    /// `step` has one transition for each env.
    pub fn count_step(&mut self, step: &[Transition]) {
        self.timesteps += step.len() as u64;
    }

    pub fn count_update(&mut self) {
        self.updates += 1;
    }

    pub fn restart(&mut self) {
        *self = Self::default();
    }
}
