//! The suite's items, metrics and sinks, as Burn's.

use std::sync::{Arc, Mutex};

use burn_core::tensor::TensorReadError;
use burn_std::ExecutionError;
use burn_train::logger::MetricLogger;
use burn_train::metric::store::{self, EpochSummary, MetricsUpdate};
use burn_train::metric::{
    Adaptor, Metric, MetricDefinition, MetricEntry, MetricId, MetricMetadata, MetricName, Numeric,
    NumericEntry, SerializedEntry,
};
use burn_train::renderer::MetricState;
use burn_train::{EpisodeSummary, ItemLazy};
use rl_conformance_client::{Data, Item, ItemEvent, Measurement, MetricProbe, SinkProbe, Split};

use crate::agent::Context;
use crate::callback::execution_error;
use crate::renderer::Shown;

/// The items of the episode ends that have been sent.
pub type Episodes = Arc<Mutex<Vec<Data>>>;

/// An item on its way to the metrics.
#[derive(Clone, Default)]
pub enum Cargo {
    #[default]
    Empty,
    Lazy(Item),
    Read(Data),
    /// An index into [`Episodes`].
    Episode(usize),
}

impl ItemLazy for Cargo {
    fn sync(self) -> Result<Self, ExecutionError> {
        match self {
            Self::Lazy(item) => item.read().map(Self::Read).map_err(|error| execution_error(&error)),
            other => Ok(other),
        }
    }
}

impl Adaptor<Cargo> for Context<Cargo> {
    fn adapt(&self) -> Cargo {
        self.cargo.clone()
    }
}

impl Adaptor<Cargo> for EpisodeSummary {
    fn adapt(&self) -> Cargo {
        Cargo::Episode(self.episode_length)
    }
}

/// One of the scenario's metrics.
#[derive(Clone)]
pub struct Measure {
    probe: MetricProbe,
    episodes: Episodes,
    number: f64,
    text: String,
}

impl Measure {
    pub fn new(probe: &MetricProbe, episodes: &Episodes) -> Self {
        Self { probe: probe.clone(), episodes: episodes.clone(), number: f64::NAN, text: String::new() }
    }
}

impl Metric for Measure {
    type Input = Cargo;

    fn name(&self) -> MetricName {
        self.probe.name.clone().into()
    }

    fn update(&mut self, cargo: &Cargo, _: &MetricMetadata) -> Result<SerializedEntry, TensorReadError> {
        let measured = match cargo {
            Cargo::Read(data) => self.probe.measure(data),
            Cargo::Episode(index) => self.probe.measure(&self.episodes.lock().unwrap()[*index]),
            Cargo::Empty | Cargo::Lazy(_) => panic!("a metric was given an item that was not synchronised"),
        };
        match measured.map_err(|error| execution_error(&error))? {
            Measurement::Number(number) => (self.number, self.text) = (number, number.to_string()),
            Measurement::Text(text) => self.text = text,
        }
        self.compute()
    }

    fn compute(&mut self) -> Result<SerializedEntry, TensorReadError> {
        Ok(SerializedEntry::new(self.text.clone(), self.text.clone()))
    }

    fn clear(&mut self) {}
}

impl Numeric for Measure {
    fn value(&self) -> Option<NumericEntry> {
        Some(NumericEntry::Value(self.number))
    }

    fn running_value(&self) -> Option<NumericEntry> {
        None
    }

    fn final_value(&self) -> NumericEntry {
        NumericEntry::Final(self.number)
    }
}

/// The store's logger, or what stands behind the renderer.
pub struct Sink {
    probe: SinkProbe,
    /// An id is made from a name, and does not give it back.
    names: Vec<String>,
}

impl Sink {
    pub fn new(probe: &SinkProbe, metrics: &[MetricProbe]) -> Self {
        Self { probe: probe.clone(), names: metrics.iter().map(|metric| metric.name.clone()).collect() }
    }

    pub fn show(&self, shown: Shown) {
        match shown {
            Shown::Definition(definition) => self.probe.register(&definition.name),
            Shown::Start { total, label } => self.probe.start(total.map(|total| total as u64), label),
            Shown::Update(split, MetricState::Generic(entry)) => self.update(&split, entry, None),
            Shown::Update(split, MetricState::Numeric(entry, number)) => self.update(&split, entry, number),
            Shown::Event(name) => self.probe.event(match name.as_str() {
                "TrainStep" => ItemEvent::TrainStep,
                "EnvStep" => ItemEvent::EnvStep,
                "EpisodeEnd" => ItemEvent::EpisodeEnd,
                other => panic!("the adapter does not know the event {other}"),
            }),
            Shown::Progress(done) => self.probe.progress(done as u64, None),
            Shown::SplitStart { total } => self.probe.open_validation(Some(total as u64)),
            Shown::SplitEnd => self.probe.close_validation(),
            Shown::End => self.probe.end(None),
        }
    }

    fn update(&self, split: &store::Split, entry: MetricEntry, number: Option<NumericEntry>) {
        let name = self.names.iter().find(|&name| MetricId::new(name.clone().into()) == entry.metric_id);
        let value = match number {
            Some(number) => Measurement::Number(number.current()),
            None => Measurement::Text(entry.serialized_entry.serialized),
        };
        self.probe.update(split_of(split), name.map_or("an unknown metric", String::as_str), &value);
    }
}

impl MetricLogger for Sink {
    fn log(&mut self, update: MetricsUpdate, _epoch: usize, split: &store::Split) {
        for entry in update.entries {
            self.update(split, entry, None);
        }
        for numeric in update.entries_numeric {
            self.update(split, numeric.entry, numeric.numeric_entry);
        }
    }

    fn log_metric_definition(&mut self, definition: MetricDefinition) {
        self.probe.register(&definition.name);
    }

    fn read_numeric(&mut self, _: &str, _: usize, _: &store::Split) -> Result<Vec<NumericEntry>, String> {
        Ok(Vec::new())
    }

    fn log_epoch_summary(&mut self, _summary: EpochSummary) {}
}

pub fn split_of(split: &store::Split) -> Split {
    match split {
        store::Split::Train => Split::Train,
        store::Split::Valid => Split::Valid,
        store::Split::Test(_) => panic!("an RL run has no test split"),
    }
}
