//! What chooses actions and is updated.

use crate::{Observation, Transition};

pub trait Learner {
    fn act(&mut self, observation: &Observation) -> usize;
    fn update(&mut self, batch: &[Transition]);
}

/// Estimates each action's mean reward, and mostly takes the best. It ignores the observation.
pub struct Bandit {
    pub values: Vec<f64>,
    random: u64,
}

impl Bandit {
    const RATE: f64 = 0.1;
    const EXPLORE_ONE_IN: usize = 4;

    pub fn new(actions: usize, seed: u64) -> Self {
        Self { values: vec![0.0; actions], random: seed }
    }

    /// A linear congruential generator, whose high bits are the good ones.
    fn draw(&mut self, below: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 33) as usize % below
    }
}

impl Learner for Bandit {
    fn act(&mut self, _observation: &Observation) -> usize {
        if self.draw(Self::EXPLORE_ONE_IN) == 0 {
            return self.draw(self.values.len());
        }
        (0..self.values.len()).max_by(|&a, &b| self.values[a].total_cmp(&self.values[b])).unwrap_or(0)
    }

    fn update(&mut self, batch: &[Transition]) {
        for transition in batch {
            let value = &mut self.values[transition.action];
            *value += Self::RATE * (transition.outcome.reward - *value);
        }
    }
}
