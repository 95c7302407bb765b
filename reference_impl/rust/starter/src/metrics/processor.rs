//! Turns events into metric updates and progress, on the caller's thread.

use super::{Event, Metric, Sinks};

pub struct Processor<T> {
    pub metrics: Vec<Box<dyn Metric<T>>>,
    pub sinks: Sinks,
}

impl<T> Processor<T> {
    /// Does all that one event calls for.
    pub fn process(&mut self, event: Event<T>) {
        match event {
            Event::Start { total, label } => {
                // TODO: first register each metric with the store and the renderer.
                self.sinks.show(|display| display.start(total, &label));
            }
            Event::Item(_item) => {
                // TODO: read it, and give the store and the renderer the value of each metric that takes it.
                // Tell `on_failure` of an item or a metric that fails; the other metrics go on.
                // Show progress on training's env steps and validation's episode ends, then the event's kind.
            }
            Event::ValidationStart { .. } | Event::ValidationEnd => {
                // TODO: show that the validation opens, or closes.
            }
            Event::End { summary } => self.sinks.show(|display| display.end(summary.as_deref())),
        }
    }
}
