//! A probe as Burn's users would listen: with a metric for each kind of item, and with the renderer.

use std::sync::{Arc, OnceLock};

use burn_core::tensor::TensorReadError;
use burn_std::ExecutionError;
use burn_train::metric::{Adaptor, Metric, MetricMetadata, MetricName, SerializedEntry};
use burn_train::renderer::MetricsRenderer;
use burn_train::{EpisodeSummary, Interrupter};
use rl_conformance_client::profile::Hook;
use rl_conformance_client::{Probe, Scripted, View};

use crate::agent::Context;
use crate::renderer::{renderer, Shown};

/// What a metric reads from an item.
#[derive(Default)]
pub struct Seen {
    deterministic: bool,
    episode: Option<(usize, f64)>,
}

impl Adaptor<Seen> for Context<()> {
    fn adapt(&self) -> Seen {
        Seen { deterministic: self.deterministic, episode: None }
    }
}

impl Adaptor<Seen> for EpisodeSummary {
    fn adapt(&self) -> Seen {
        Seen { deterministic: false, episode: Some((self.episode_length, self.cum_reward)) }
    }
}

/// A metric that reports each item of training as one hook.
#[derive(Clone)]
pub struct Listener {
    pub name: MetricName,
    pub hook: Hook,
    pub probe: Probe,
    pub interrupter: Interrupter,
    /// The error that it has failed with. Burn's type of error can hold only its text.
    pub error: Arc<OnceLock<Scripted>>,
}

impl Metric for Listener {
    type Input = Seen;

    fn name(&self) -> MetricName {
        self.name.clone()
    }

    fn update(&mut self, seen: &Seen, metadata: &MetricMetadata) -> Result<SerializedEntry, TensorReadError> {
        // A metric is given evaluation's items too, and is not told their split.
        if seen.deterministic || metadata.progress.unit.as_deref() == Some("episodes") {
            return self.compute();
        }
        let view = View {
            timesteps: Some(metadata.progress.items_processed as u64),
            episode_length: seen.episode.map(|(length, _)| length as u64),
            episode_return: seen.episode.map(|(_, reward)| reward),
            ..View::default()
        };
        match self.probe.hear(self.hook, &view) {
            Ok(script) if script.stop => self.interrupter.stop(None),
            Ok(_) => {}
            Err(error) => return Err(execution_error(self.error.get_or_init(|| error)).into()),
        }
        self.compute()
    }

    fn compute(&mut self) -> Result<SerializedEntry, TensorReadError> {
        Ok(SerializedEntry::not_available(None))
    }

    fn clear(&mut self) {}
}

/// The error with which a metric or an item can fail.
pub fn execution_error(error: &Scripted) -> ExecutionError {
    ExecutionError::WithContext { reason: error.to_string() }
}

/// A renderer that reports the start, the end and evaluations.
pub fn listening_renderer(probe: Option<Probe>) -> Box<dyn MetricsRenderer> {
    renderer(move |shown| {
        let hook = match shown {
            Shown::Start { .. } => Hook::TrainingStart,
            Shown::SplitStart { .. } => Hook::EvaluationStart,
            Shown::SplitEnd => Hook::EvaluationEnd,
            Shown::End => Hook::TrainingEnd,
            _ => return Ok(()),
        };
        if let Some(probe) = &probe {
            probe.hear(hook, &View::default())?;
        }
        Ok(())
    })
}
