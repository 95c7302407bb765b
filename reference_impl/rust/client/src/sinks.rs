//! The handles that an event processor is built from, and the items that it is sent.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{json, Value};

use crate::error::{Cause, Scripted};
use crate::stage::Stage;
use crate::wire::Real;

const FRACTION: f64 = 1.0 / 64.0;
const SLOW: Duration = Duration::from_millis(5);

/// Training or validation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Valid,
}

/// The events that carry an item. Validation has no train step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemEvent {
    TrainStep,
    EnvStep,
    EpisodeEnd,
}

/// What an event carries.
#[derive(Clone, Debug, Deserialize)]
pub struct Item {
    /// The event that carries it.
    pub event: ItemEvent,
    /// The env steps of training so far, or the episodes of this validation so far.
    #[serde(skip)]
    pub progress: u64,
    #[serde(skip)]
    pub(crate) number: u32,
    pub(crate) unreadable: bool,
    failing: Vec<String>,
}

/// An item that has been read. Metrics take it.
#[derive(Clone, Debug)]
pub struct Data(Item);

impl Item {
    /// Have the processor call this where it synchronises an item. It fails if the scenario says so.
    pub fn read(self) -> Result<Data, Scripted> {
        if self.unreadable {
            return Err(Scripted(Cause::Unreadable));
        }
        Ok(Data(self))
    }
}

/// What a metric gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Measurement {
    Number(f64),
    Text(String),
}

/// A metric to register.
#[derive(Clone, Debug, Deserialize)]
pub struct MetricProbe {
    pub name: String,
    /// The event whose items it takes.
    pub event: ItemEvent,
    /// Whether it gives numbers.
    pub numeric: bool,
    split: String,
}

impl MetricProbe {
    /// The splits to register it for.
    pub fn splits(&self) -> &'static [Split] {
        match self.split.as_str() {
            "train" => &[Split::Train],
            "valid" => &[Split::Valid],
            _ => &[Split::Train, Split::Valid],
        }
    }

    /// Its value for an item. It fails if the scenario says so.
    pub fn measure(&self, Data(item): &Data) -> Result<Measurement, Scripted> {
        if item.failing.contains(&self.name) {
            Err(Scripted(Cause::Metric(self.name.clone())))
        } else if self.numeric {
            Ok(Measurement::Number(f64::from(item.number) + FRACTION))
        } else {
            Ok(Measurement::Text(format!("item {}", item.number)))
        }
    }
}

/// Call these from a native sink, on any thread, with what the processor gave it.
#[derive(Clone)]
pub struct SinkProbe {
    pub(crate) stage: Arc<Stage>,
    pub(crate) name: &'static str,
    pub(crate) slow: bool,
}

impl SinkProbe {
    /// A metric's definition has come.
    pub fn register(&self, metric: &str) {
        self.note(json!({"type": "sink_register", "metric": metric}));
    }

    /// Training starts.
    pub fn start(&self, total: Option<u64>, label: Option<&str>) {
        self.note(json!({"type": "sink_start", "total": total, "label": label}));
    }

    /// One metric's update has come: its number if it has one, else its text.
    pub fn update(&self, split: Split, metric: &str, value: &Measurement) {
        if self.slow {
            thread::sleep(SLOW);
        }
        let mut notice = json!({"type": "sink_update", "split": split, "metric": metric});
        match value {
            Measurement::Number(number) => notice["number"] = json!(Real(*number)),
            Measurement::Text(text) => notice["text"] = json!(text),
        }
        self.note(notice);
    }

    /// The name of an event that carried an item has come.
    pub fn event(&self, event: ItemEvent) {
        self.note(json!({"type": "sink_event", "event": event}));
    }

    /// Progress has come. Leave the split out if the processor means whichever is open.
    pub fn progress(&self, done: u64, split: Option<Split>) {
        self.note(json!({"type": "sink_progress", "done": done, "split": split}));
    }

    /// A validation of `total` episodes starts.
    pub fn open_validation(&self, total: Option<u64>) {
        self.note(json!({"type": "sink_open", "total": total}));
    }

    /// The validation is over.
    pub fn close_validation(&self) {
        self.note(json!({"type": "sink_close"}));
    }

    /// Training is over.
    pub fn end(&self, summary: Option<&str>) {
        self.note(json!({"type": "sink_end", "summary": summary}));
    }

    fn note(&self, mut notice: Value) {
        notice["sink"] = json!(self.name);
        notice["site"] = json!(self.stage.site());
        self.stage.note(notice);
    }
}
