//! The hooks that a trainer calls. An error from any of them ends the run.

use crate::counting::Counters;
use crate::locals::Locals;
use crate::{Result, Transition};

/// A callback's say in whether the run goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Vote {
    GoOn,
    Stop,
}

/// What each hook can see. It is the trainer's own, so no copy can go stale.
#[derive(Debug, Default)]
pub struct Context {
    pub counters: Counters,
    pub locals: Locals,
}

/// One env's episode so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Episode {
    pub env: usize,
    pub length: u64,
    pub total_reward: f64,
}

pub trait Callback {
    /// Before anything else in each run.
    fn on_setup(&mut self, _context: &Context) -> Result {
        Ok(())
    }

    fn on_training_start(&mut self, _context: &Context) -> Result {
        Ok(())
    }

    fn on_rollout_start(&mut self, _context: &Context) -> Result {
        Ok(())
    }

    fn on_episode_start(&mut self, _context: &Context, _env: usize) -> Result {
        Ok(())
    }

    /// After each env has made a step, and those whose episode ended have been reset.
    fn on_step(&mut self, _context: &Context) -> Result<Vote> {
        Ok(Vote::GoOn)
    }

    fn on_episode_end(&mut self, _context: &Context, _episode: Episode) -> Result {
        Ok(())
    }

    fn on_rollout_end(&mut self, _context: &Context, _batch: &[Transition]) -> Result {
        Ok(())
    }

    /// Before each update.
    fn on_train_step(&mut self, _context: &Context, _batch: &[Transition]) -> Result {
        Ok(())
    }

    /// Last, also after a stop or an error.
    fn on_training_end(&mut self, _context: &Context) -> Result {
        Ok(())
    }
}
