//! A renderer that passes on each call which Burn's RL processor makes.

use std::error::Error;
use std::panic;

use burn_train::logger::{EvaluationProgressLogger, TrainingProgressLogger};
use burn_train::metric::store::Split;
use burn_train::metric::MetricDefinition;
use burn_train::renderer::{
    EvaluationName, MetricState, MetricsRenderer, MetricsRendererEvaluation, MetricsRendererTraining,
};
use burn_train::LearnerSummary;

type Failure = Box<dyn Error + Send + Sync>;

/// One call of a renderer's methods.
pub enum Shown<'a> {
    Definition(MetricDefinition),
    Start { total: Option<usize>, label: Option<&'a str> },
    Update(Split, MetricState),
    Event(String),
    Progress(usize),
    SplitStart { total: usize },
    SplitEnd,
    End,
}

/// A renderer that hands each call to the function.
///
/// Only its method for the end can return the function's error. The others panic with it.
pub fn renderer(
    show: impl Fn(Shown) -> Result<(), Failure> + Send + Sync + 'static,
) -> Box<dyn MetricsRenderer> {
    Box::new(Renderer(Box::new(show)))
}

type Show = dyn Fn(Shown) -> Result<(), Failure> + Send + Sync;

struct Renderer(Box<Show>);

impl Renderer {
    fn show(&self, shown: Shown) {
        self.0(shown).unwrap_or_else(|error| panic::resume_unwind(Box::new(error)));
    }
}

impl MetricsRenderer for Renderer {
    fn register_metric(&mut self, definition: MetricDefinition) {
        self.show(Shown::Definition(definition));
    }

    fn manual_close(&mut self) {}
}

impl MetricsRendererTraining for Renderer {
    fn update_train(&mut self, state: MetricState) {
        self.show(Shown::Update(Split::Train, state));
    }

    fn update_valid(&mut self, state: MetricState) {
        self.show(Shown::Update(Split::Valid, state));
    }

    fn on_train_end(&mut self, _summary: Option<LearnerSummary>) -> Result<(), Box<dyn Error>> {
        self.0(Shown::End).map_err(|error| error as _)
    }
}

impl TrainingProgressLogger for Renderer {
    fn start(&mut self, _epochs: usize, _first_epoch: usize, total: Option<usize>, label: Option<&str>) {
        self.show(Shown::Start { total, label });
    }

    fn start_split(&mut self, _split: &str, total: usize) {
        self.show(Shown::SplitStart { total });
    }

    fn update_split(&mut self, done: usize) {
        self.show(Shown::Progress(done));
    }

    fn end_split(&mut self) {
        self.show(Shown::SplitEnd);
    }

    fn log_event_training(&mut self, event: String) {
        self.show(Shown::Event(event));
    }

    fn update_epoch(&mut self, _epoch: usize) {}

    // `on_train_end` follows at once, and stands for the end.
    fn end(&mut self) {}
}

// These two are for `Evaluator`, which is no part of an RL run.
impl MetricsRendererEvaluation for Renderer {
    fn update_test(&mut self, _name: EvaluationName, _state: MetricState) {}
}

impl EvaluationProgressLogger for Renderer {
    fn start_global_progress(&mut self, _total: usize) {}
    fn start_test(&mut self, _name: &str, _total: usize) {}
    fn update_test_progress(&mut self, _done: usize) {}
    fn end_test(&mut self) {}
    fn end_global_progress(&mut self) {}
    fn log_event_evaluation(&mut self, _event: String) {}
}
