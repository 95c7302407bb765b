//! The suite's envs, as Burn's.

use burn_rl::{Environment, EnvironmentInit, StepResult};
use rl_conformance_client::{Env, Observation, Rig};

use crate::agent::Numbers;

/// Burn's envs cannot fail, so an error of the suite's env is a panic on the env's thread.
pub struct Remote {
    env: Env,
    observation: Observation,
}

impl Environment for Remote {
    type State = Numbers;
    type Action = Numbers;

    const MAX_STEPS: usize = usize::MAX;

    fn state(&self) -> Numbers {
        Numbers(vec![self.observation[1].into()])
    }

    fn step(&mut self, action: Numbers) -> StepResult<Numbers> {
        let step = self.env.step(action.0[0]).unwrap_or_else(|error| error.panic());
        self.observation = step.observation;
        StepResult {
            next_state: self.state(),
            reward: step.reward,
            done: step.terminated,
            truncated: step.truncated,
        }
    }

    fn reset(&mut self) {
        self.observation = self.env.reset().unwrap_or_else(|error| error.panic());
    }
}

/// Burn makes all envs with one initializer, and does not say what each is for. But it trains on those that
/// copies make, and evaluates on the original's.
pub struct Initializer {
    rig: Rig,
    original: bool,
}

impl Initializer {
    pub fn new(rig: &Rig) -> Self {
        Self { rig: rig.clone(), original: true }
    }
}

impl Clone for Initializer {
    fn clone(&self) -> Self {
        Self { rig: self.rig.clone(), original: false }
    }
}

impl EnvironmentInit<Remote> for Initializer {
    fn init(&self) -> Remote {
        let env = if self.original { self.rig.evaluation_env(0) } else { self.rig.env(0) };
        Remote { env, observation: Observation::default() }
    }
}
