//! Turns events into metric updates and progress, on the caller's thread.

use super::{Event, Failure, Item, Kind, Metric, Sinks, Split};

pub struct Processor<T> {
    pub metrics: Vec<Box<dyn Metric<T>>>,
    pub sinks: Sinks,
}

impl<T> Processor<T> {
    /// Does all that one event calls for.
    pub fn process(&mut self, event: Event<T>) {
        match event {
            Event::Start { total, label } => {
                for metric in &self.metrics {
                    self.sinks.store.register(metric.name());
                    self.sinks.renderer.register(metric.name());
                }
                self.sinks.show(|display| display.start(total, &label));
            }
            Event::Item(item) => self.process_item(item),
            Event::ValidationStart { total } => self.sinks.show(|display| display.open_validation(total)),
            Event::ValidationEnd => self.sinks.show(|display| display.close_validation()),
            Event::End { summary } => self.sinks.show(|display| display.end(summary.as_deref())),
        }
    }

    fn process_item(&mut self, Item { split, kind, progress, read }: Item<T>) {
        let sinks = &mut self.sinks;
        let data = match read() {
            Ok(data) => data,
            Err(error) => return (sinks.on_failure)(Failure { split, metric: None, error }),
        };
        for metric in self.metrics.iter_mut().filter(|metric| metric.takes(split, kind)) {
            match metric.measure(&data) {
                Ok(value) => {
                    sinks.store.update(split, metric.name(), &value);
                    sinks.renderer.update(split, metric.name(), &value);
                }
                Err(error) => (sinks.on_failure)(Failure { split, metric: Some(metric.name()), error }),
            }
        }
        // These are the units of the two totals.
        if matches!((split, kind), (Split::Train, Kind::EnvStep) | (Split::Valid, Kind::EpisodeEnd)) {
            sinks.show(|display| display.progress(split, progress));
        }
        sinks.show(|display| display.event(kind));
    }
}
