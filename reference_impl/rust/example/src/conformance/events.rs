//! Translates between the suite and the metric event processor.

use rl_conformance_client::{
    self as suite, Data, EventsAdapter, EventsRig, ItemEvent, Measurement, MetricProbe, SinkProbe,
};
use tiny_rl::metrics::{Display, Event, Holder, Item, Kind, Metric, Processor, Queue, Sinks, Split, Value};
use tiny_rl::Result;

pub struct Adapter;

impl EventsAdapter for Adapter {
    type Processor = Queue<Data>;

    fn build(&self, rig: EventsRig) -> Result<Queue<Data>> {
        let metrics = rig.metrics.iter().map(|probe| Box::new(ProbeMetric(probe.clone())) as _).collect();
        let sinks = Sinks {
            store: Box::new(ProbeSink(rig.store.clone())),
            renderer: Box::new(ProbeSink(rig.renderer.clone())),
            logger: rig.logger.clone().map(|probe| Box::new(ProbeSink(probe)) as _),
            on_failure: Box::new(move |failure| {
                rig.failure(Some(suite_split(failure.split)), failure.metric)
            }),
        };
        Ok(Queue::new(Processor { metrics, sinks }))
    }

    fn send(&self, queue: &mut Queue<Data>, event: suite::Event) -> Result {
        queue.send(match event {
            suite::Event::Start { total, label } => Event::Start { total, label },
            suite::Event::Item(split, item) => Event::Item(Item {
                split: if split == suite::Split::Train { Split::Train } else { Split::Valid },
                kind: match item.event {
                    ItemEvent::TrainStep => Kind::TrainStep,
                    ItemEvent::EnvStep => Kind::EnvStep,
                    ItemEvent::EpisodeEnd => Kind::EpisodeEnd,
                },
                progress: item.progress,
                read: Box::new(|| Ok(item.read()?)),
            }),
            suite::Event::ValidationStart { total } => Event::ValidationStart { total },
            suite::Event::ValidationEnd => Event::ValidationEnd,
            suite::Event::End { summary } => Event::End { summary },
        })
    }

    fn flush(&self, queue: &mut Queue<Data>) -> Result {
        queue.flush()
    }

    fn finish(&self, queue: Queue<Data>) -> Result {
        queue.close()
    }
}

struct ProbeMetric(MetricProbe);

impl Metric<Data> for ProbeMetric {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn takes(&self, split: Split, kind: Kind) -> bool {
        self.0.event == suite_event(kind) && self.0.splits().contains(&suite_split(split))
    }

    fn measure(&mut self, data: &Data) -> Result<Value> {
        Ok(match self.0.measure(data)? {
            Measurement::Number(number) => Value::Number(number),
            Measurement::Text(text) => Value::Text(text),
        })
    }
}

struct ProbeSink(SinkProbe);

impl Holder for ProbeSink {
    fn register(&mut self, metric: &str) {
        self.0.register(metric);
    }

    fn update(&mut self, split: Split, metric: &str, value: &Value) {
        let value = match value {
            Value::Number(number) => Measurement::Number(*number),
            Value::Text(text) => Measurement::Text(text.clone()),
        };
        self.0.update(suite_split(split), metric, &value);
    }
}

impl Display for ProbeSink {
    fn start(&mut self, total: u64, label: &str) {
        self.0.start(Some(total), Some(label));
    }

    fn event(&mut self, kind: Kind) {
        self.0.event(suite_event(kind));
    }

    fn progress(&mut self, split: Split, done: u64) {
        self.0.progress(done, Some(suite_split(split)));
    }

    fn open_validation(&mut self, total: u64) {
        self.0.open_validation(Some(total));
    }

    fn close_validation(&mut self) {
        self.0.close_validation();
    }

    fn end(&mut self, summary: Option<&str>) {
        self.0.end(summary);
    }
}

fn suite_split(split: Split) -> suite::Split {
    match split {
        Split::Train => suite::Split::Train,
        Split::Valid => suite::Split::Valid,
    }
}

fn suite_event(kind: Kind) -> ItemEvent {
    match kind {
        Kind::TrainStep => ItemEvent::TrainStep,
        Kind::EnvStep => ItemEvent::EnvStep,
        Kind::EpisodeEnd => ItemEvent::EpisodeEnd,
    }
}
