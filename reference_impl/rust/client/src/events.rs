//! Playing a scenario for a metric event processor through an adapter.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use crate::error::{guarded, Cause, Failure};
use crate::locator::Locator;
use crate::stage::Stage;
use crate::{Item, ItemEvent, MetricProbe, Result, SinkProbe, Split};

/// Translates between the suite and a library's metric event processor.
pub trait EventsAdapter {
    /// The library's processor.
    type Processor;

    /// A processor with the rig's metrics, whose sinks report to the rig's probes.
    fn build(&self, rig: EventsRig) -> Result<Self::Processor>;

    /// Hands one event to the processor.
    fn send(&self, processor: &mut Self::Processor, event: Event) -> Result<()>;

    /// Does what the library does before it decides on stored metrics, as for early stopping.
    fn flush(&self, processor: &mut Self::Processor) -> Result<()>;

    /// Raises the library's stop flag, if the processor knows of one.
    fn interrupt(&self, _processor: &mut Self::Processor) {}

    /// Does what the library does with its processor before a run returns, be that only to drop it.
    fn finish(&self, processor: Self::Processor) -> Result<()>;
}

/// An event to translate and send.
#[derive(Clone, Debug)]
pub enum Event {
    /// Training starts, with `total` env steps.
    Start {
        total: u64,
        label: String,
    },
    Item(Split, Item),
    /// A validation of `total` episodes starts.
    ValidationStart {
        total: u64,
    },
    ValidationEnd,
    End {
        summary: Option<String>,
    },
}

/// What a processor is built from.
#[derive(Clone)]
pub struct EventsRig {
    pub metrics: Vec<MetricProbe>,
    pub store: SinkProbe,
    pub renderer: SinkProbe,
    /// `None` if the scenario has no progress logger.
    pub logger: Option<SinkProbe>,
    stage: Arc<Stage>,
}

impl EventsRig {
    /// The processor has reported that a metric failed or, without one, that an item cannot be read.
    pub fn failure(&self, split: Option<Split>, metric: Option<&str>) {
        report(&self.stage, split, metric);
    }
}

#[derive(Deserialize)]
pub(crate) struct Scenario {
    metrics: Vec<MetricProbe>,
    steps: Vec<Step>,
    total: u64,
    label: String,
    summary: Option<String>,
    logger: bool,
    stopped: bool,
    slow: bool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Step {
    Item(Item),
    Validation { total: u64, items: Vec<Item> },
    Flush,
}

pub(crate) fn play<A: EventsAdapter>(adapter: &A, scenario: &Scenario, locate: bool) {
    let stage = Stage::new(locate.then(Locator::new::<A, A::Processor>));
    let error = send_all(adapter, scenario, &stage).err().map(|failure| failure.text);
    stage.note(json!({"type": "stream_finished", "error": error}));
    stage.close();
}

type Sent = std::result::Result<(), Failure>;

fn send_all<A: EventsAdapter>(adapter: &A, scenario: &Scenario, stage: &Arc<Stage>) -> Sent {
    let sink = |name, slow| SinkProbe { stage: stage.clone(), name, slow };
    let rig = EventsRig {
        metrics: scenario.metrics.clone(),
        store: sink("store", scenario.slow),
        renderer: sink("renderer", false),
        logger: scenario.logger.then(|| sink("logger", false)),
        stage: stage.clone(),
    };
    let mut sender = Sender { adapter, stage, processor: guarded(|| adapter.build(rig))?, items: 0 };
    sender.send(Event::Start { total: scenario.total, label: scenario.label.clone() })?;
    let mut env_steps = 0;
    for step in &scenario.steps {
        match step {
            Step::Item(item) => sender.send_item(Split::Train, item, &mut env_steps)?,
            Step::Validation { total, items } => {
                let mut episodes = 0;
                sender.send(Event::ValidationStart { total: *total })?;
                items.iter().try_for_each(|item| sender.send_item(Split::Valid, item, &mut episodes))?;
                sender.send(Event::ValidationEnd)?;
            }
            Step::Flush => {
                attempt(stage, || adapter.flush(&mut sender.processor))?;
                stage.note(json!({"type": "stream_flushed"}));
            }
        }
    }
    if scenario.stopped {
        adapter.interrupt(&mut sender.processor);
    }
    sender.send(Event::End { summary: scenario.summary.clone() })?;
    attempt(stage, || adapter.finish(sender.processor))
}

struct Sender<'a, A: EventsAdapter> {
    adapter: &'a A,
    stage: &'a Stage,
    processor: A::Processor,
    items: u32,
}

impl<A: EventsAdapter> Sender<'_, A> {
    fn send_item(&mut self, split: Split, item: &Item, progress: &mut u64) -> Sent {
        let counted = if split == Split::Train { ItemEvent::EnvStep } else { ItemEvent::EpisodeEnd };
        *progress += u64::from(item.event == counted && !item.unreadable);
        self.items += 1;
        let mut item = item.clone();
        (item.number, item.progress) = (self.items, *progress);
        self.send(Event::Item(split, item))
    }

    fn send(&mut self, event: Event) -> Sent {
        let (split, name, item) = match &event {
            Event::Start { .. } => (Split::Train, json!("start"), None),
            Event::Item(split, item) => (*split, json!(item.event), Some(item.number)),
            Event::ValidationStart { .. } => (Split::Valid, json!("start"), None),
            Event::ValidationEnd => (Split::Valid, json!("end"), None),
            Event::End { .. } => (Split::Train, json!("end"), None),
        };
        self.stage.note(json!({"type": "stream_sent", "split": split, "event": name, "item": item}));
        attempt(self.stage, || self.adapter.send(&mut self.processor, event))
    }
}

/// Letting a scripted failure through is a report of sorts, though one that names no split.
fn attempt(stage: &Stage, call: impl FnOnce() -> Result<()>) -> Sent {
    match guarded(call) {
        Err(Failure { cause: Some(Cause::Metric(metric)), .. }) => report(stage, None, Some(&metric)),
        Err(Failure { cause: Some(Cause::Unreadable), .. }) => report(stage, None, None),
        other => return other,
    }
    Ok(())
}

fn report(stage: &Stage, split: Option<Split>, metric: Option<&str>) {
    stage.note(json!({"type": "stream_failure", "split": split, "metric": metric, "site": stage.site()}));
}
