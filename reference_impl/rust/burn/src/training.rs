//! The adapter for `RLTraining` with its own off-policy loop.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::Arc;

use burn_train::checkpoint::KeepLastNCheckpoints;
use burn_train::logger::InMemoryMetricLogger;
use burn_train::{
    EventProcessorFailure, OffPolicyConfig, RLComponentsMarker, RLStrategies, RLTraining, TrainingError,
};
use rl_conformance_client::profile::Hook;
use rl_conformance_client::{Error, LoopAdapter, Probe, Result, Rig, Run, Scenario};

use crate::agent::{Call, Learner};
use crate::callback::{listening_renderer, Listener};
use crate::env::{Initializer, Remote};

const NEVER: u64 = 1_000_000;

pub struct Adapter {
    /// Whether the one callback is the renderer too.
    pub renders: bool,
}

pub struct Trainer {
    training: RLTraining<RLComponentsMarker<Remote, Initializer, Learner>>,
    learner: Learner,
    listeners: Vec<Listener>,
    /// The step in the name of the checkpoint that it goes on from.
    start: usize,
}

impl LoopAdapter for Adapter {
    /// `launch` uses a trainer up.
    type Trainer = Option<Trainer>;
    type Callback = Probe;

    fn wrap(&self, probe: Probe) -> Probe {
        probe
    }

    fn build(&self, rig: &Rig, probes: Vec<Probe>) -> Result<Self::Trainer> {
        let mut training = RLTraining::new(&rig.folder, Initializer::new(rig))
            .with_learning_strategy(RLStrategies::OffPolicyStrategy(config(&rig.scenario)))
            .with_application_logger(None)
            .with_metric_logger(InMemoryMetricLogger::new())
            .renderer(listening_renderer(probes.first().filter(|_| self.renders).cloned()));
        if rig.scenario.checkpoint_period().is_some() {
            training = training.with_checkpointer().with_checkpointing_strategy(KeepLastNCheckpoints::new(1));
        }
        let mut listeners = Vec::new();
        for (index, probe) in probes.iter().enumerate() {
            let [step, episode, update] =
                [Hook::Step, Hook::EpisodeEnd, Hook::TrainStep].map(|hook| Listener {
                    name: format!("{hook:?} {index}").into(),
                    hook,
                    probe: probe.clone(),
                    interrupter: training.interrupter(),
                    error: Arc::default(),
                });
            listeners.extend([step.clone(), episode.clone(), update.clone()]);
            training =
                training.text_metric_agent(step).text_metric_episode(episode).text_metric_train(update);
        }
        Ok(Some(Trainer { training, learner: watched_learner(rig), listeners, start: 0 }))
    }

    fn load(&self, rig: &Rig, probes: Vec<Probe>) -> Result<Option<Self::Trainer>> {
        let Some(start) = newest_checkpoint(&rig.folder.join("checkpoint"))? else { return Ok(None) };
        let resume = |new: Trainer| Trainer { training: new.training.checkpoint(start), start, ..new };
        Ok(Some(self.build(rig, probes)?.map(resume)))
    }

    fn train(&self, trainer: &mut Self::Trainer, run: Run) -> Result<()> {
        let Trainer { training, learner, listeners, start } = trainer.take().ok_or("a second launch")?;
        match training.num_steps(start + run.budget as usize).launch(learner).error {
            None => Ok(()),
            Some(error) => Err(own_error(&error, &listeners).unwrap_or_else(|| error.to_string().into())),
        }
    }
}

fn config(scenario: &Scenario) -> OffPolicyConfig {
    let evaluation = scenario.evaluation();
    let period = evaluation.map(|evaluation| evaluation.period).or(scenario.checkpoint_period());
    OffPolicyConfig::new()
        .with_train_interval(scenario.rollout as usize)
        .with_train_steps(scenario.updates as usize)
        .with_train_batch_size(1)
        .with_warmup_steps(scenario.warmup as usize)
        .with_eval_interval(period.unwrap_or(NEVER) as usize)
        .with_eval_episodes(evaluation.map_or(0, |evaluation| evaluation.episodes as usize))
}

fn watched_learner(rig: &Rig) -> Learner {
    let witness = rig.clone();
    let learner = Learner::new(move |call| match call {
        Call::Train => witness.note_update(witness.scenario.group_names()[0]),
        // Another thread writes the files, some time later. A load shows whether it did.
        Call::Record => witness.note_saved(),
    });
    let weight = learner.weight.clone();
    rig.watch_weights(move || vec![weight.load(Ordering::SeqCst).into()]);
    learner
}

fn newest_checkpoint(folder: &Path) -> Result<Option<usize>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    let step = |name: &str| name.strip_prefix("policy-")?.strip_suffix(".bpk")?.parse().ok();
    Ok(names.iter().filter_map(|name| step(name.to_str()?)).max())
}

/// The error of the metric that Burn names as the first to have failed.
fn own_error(error: &TrainingError, listeners: &[Listener]) -> Option<Error> {
    let TrainingError::EventProcessor(error) = error else { return None };
    let EventProcessorFailure::Metric(failure) = error.failures().first()? else { return None };
    let listener = listeners.iter().find(|listener| listener.name == failure.metric)?;
    Some(listener.error.get()?.clone().into())
}
