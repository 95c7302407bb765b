//! One callback made of many. A list is a callback, so lists nest.

use crate::callback::{Callback, Context, Episode, Vote};
use crate::{abort, Result, Transition};

/// Passes each hook to each child, in order.
pub struct CallbackList(pub Vec<Box<dyn Callback>>);

impl Callback for CallbackList {
    fn on_setup(&mut self, context: &Context) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_setup(context))
    }

    fn on_training_start(&mut self, context: &Context) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_training_start(context))
    }

    fn on_rollout_start(&mut self, context: &Context) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_rollout_start(context))
    }

    fn on_episode_start(&mut self, context: &Context, env: usize) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_episode_start(context, env))
    }

    fn on_step(&mut self, context: &Context) -> Result<Vote> {
        // Collected first, so that the children after one that stops still hear the step.
        let votes: Vec<_> = self.0.iter_mut().map(|child| child.on_step(context)).collect::<Result<_>>()?;
        Ok(abort::decide(&votes))
    }

    fn on_episode_end(&mut self, context: &Context, episode: Episode) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_episode_end(context, episode))
    }

    fn on_rollout_end(&mut self, context: &Context, batch: &[Transition]) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_rollout_end(context, batch))
    }

    fn on_train_step(&mut self, context: &Context, batch: &[Transition]) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_train_step(context, batch))
    }

    fn on_training_end(&mut self, context: &Context) -> Result {
        // Each child gets its end hook, even after an earlier one has failed.
        let mut outcome = Ok(());
        for child in &mut self.0 {
            outcome = abort::finally(outcome, || child.on_training_end(context));
        }
        outcome
    }
}
