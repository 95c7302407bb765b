//! One callback made of many. A list is a callback, so lists nest.

use crate::callback::{Callback, Context, Vote};
use crate::{abort, Result};

/// Passes each hook to each child, in order.
pub struct CallbackList(pub Vec<Box<dyn Callback>>);

impl Callback for CallbackList {
    fn on_setup(&mut self, context: &Context) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_setup(context))
    }

    fn on_training_start(&mut self, context: &Context) -> Result {
        self.0.iter_mut().try_for_each(|child| child.on_training_start(context))
    }

    fn on_step(&mut self, context: &Context) -> Result<Vote> {
        // Collected first, so that the children after one that stops still hear the step.
        let votes: Vec<_> = self.0.iter_mut().map(|child| child.on_step(context)).collect::<Result<_>>()?;
        Ok(abort::decide(&votes))
    }

    // TODO: pass on the other hooks of `Callback` too: rollouts, episodes and train steps.

    fn on_training_end(&mut self, context: &Context) -> Result {
        self.0
            .iter_mut()
            .fold(Ok(()), |so_far, child| abort::finally(so_far, || child.on_training_end(context)))
    }
}
