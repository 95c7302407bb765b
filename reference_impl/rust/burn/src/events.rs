//! The adapter for the event processor that `RLTraining` builds.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use burn_core::data::dataloader::Progress;
use burn_train::metric::store::{self, Aggregate, Direction};
use burn_train::{
    AgentEvaluationEvent, EpisodeSummary, EvaluationItem, EventProcessorError, EventProcessorFailure,
    EventProcessorTraining, RLComponents, RLComponentsMarker, RLEvent, RLEventProcessorType, RLResult,
    RLStrategies, RLStrategy, RLTraining,
};
use rl_conformance_client::{Event, EventsAdapter, EventsRig, Item, ItemEvent, Result, Split};

use crate::agent::{Actor, Context, Learner};
use crate::env::Remote;
use crate::renderer::renderer;
use crate::sinks::{split_of, Cargo, Episodes, Measure, Sink};

type NoEnv = fn() -> Remote;
type Types = RLComponentsMarker<Remote, NoEnv, Learner<Cargo>>;

pub struct Adapter;

pub struct Processor {
    parts: RLComponents<Types>,
    episodes: Episodes,
    rig: EventsRig,
}

/// The processor's constructor is private, but a strategy is handed one. This strategy only keeps it.
#[derive(Default)]
struct Keeper(Cell<Option<RLComponents<Types>>>);

impl RLStrategy<Types> for Keeper {
    fn train(&self, learner: Learner<Cargo>, parts: RLComponents<Types>, _: NoEnv) -> RLResult<Actor<Cargo>> {
        self.0.set(Some(parts));
        let policy = burn_rl::PolicyLearner::policy(&learner);
        RLResult { policy, renderer: renderer(|_| Ok(())), interrupted: None, error: None }
    }

    fn train_loop(
        &self,
        _: RLComponents<Types>,
        _: &mut Learner<Cargo>,
        _: usize,
        _: NoEnv,
    ) -> (Actor<Cargo>, RLEventProcessorType<Types>) {
        unreachable!("only the default `train` calls this")
    }
}

impl EventsAdapter for Adapter {
    type Processor = Processor;

    fn build(&self, rig: EventsRig) -> Result<Processor> {
        let (keeper, episodes) = (Arc::new(Keeper::default()), Arc::new(Mutex::default()));
        let screen = Sink::new(&rig.renderer, &rig.metrics);
        let no_env: NoEnv = || unreachable!("the strategy makes no env");
        // With these two loggers, nothing is written to the folder.
        let mut training = RLTraining::new("", no_env)
            .with_application_logger(None)
            .with_metric_logger(Sink::new(&rig.store, &rig.metrics))
            .renderer(renderer(move |shown| {
                screen.show(shown);
                Ok(())
            }))
            .with_learning_strategy(RLStrategies::Custom(keeper.clone()));
        for probe in &rig.metrics {
            let metric = Measure::new(probe, &episodes);
            training = match (probe.event, probe.numeric) {
                (ItemEvent::TrainStep, true) => training.metric_train(metric),
                (ItemEvent::TrainStep, false) => training.text_metric_train(metric),
                (ItemEvent::EnvStep, true) => training.metric_agent(metric),
                (ItemEvent::EnvStep, false) => training.text_metric_agent(metric),
                (ItemEvent::EpisodeEnd, true) => training.metric_episode(metric),
                (ItemEvent::EpisodeEnd, false) => training.text_metric_episode(metric),
            };
        }
        training.launch(Learner::new(|_| {}));
        Ok(Processor { parts: keeper.0.take().ok_or("the strategy was not run")?, episodes, rig })
    }

    fn send(&self, processor: &mut Processor, event: Event) -> Result<()> {
        let Processor { parts: RLComponents { event_processor: burn, .. }, episodes, rig } = processor;
        let result = match event {
            Event::Start { total, label } => {
                burn.process_train(RLEvent::Start { total_items: total as usize, label: Some(label) })
            }
            Event::Item(split, item) => match (split, item.event) {
                (_, ItemEvent::TrainStep) => burn.process_train(RLEvent::TrainStep(step(item))),
                (Split::Train, ItemEvent::EnvStep) => burn.process_train(RLEvent::EnvStep(step(item))),
                (Split::Valid, ItemEvent::EnvStep) => {
                    burn.process_valid(AgentEvaluationEvent::EnvStep(step(item)))
                }
                (Split::Train, ItemEvent::EpisodeEnd) => {
                    burn.process_train(RLEvent::EpisodeEnd(episode(item, episodes)?))
                }
                (Split::Valid, ItemEvent::EpisodeEnd) => {
                    burn.process_valid(AgentEvaluationEvent::EpisodeEnd(episode(item, episodes)?))
                }
            },
            Event::ValidationStart { total } => {
                burn.process_valid(AgentEvaluationEvent::Start(total as usize))
            }
            Event::ValidationEnd => burn.process_valid(AgentEvaluationEvent::End),
            Event::End { .. } => burn.process_train(RLEvent::End(None)),
        };
        report(rig, result);
        Ok(())
    }

    /// As Burn's supervised loop does before a checkpoint: it flushes, and its strategy asks the store.
    fn flush(&self, Processor { parts, rig, .. }: &mut Processor) -> Result<()> {
        report(rig, parts.event_processor.flush());
        parts.event_store.find_epoch("", Aggregate::Mean, Direction::Highest, &store::Split::Valid);
        Ok(())
    }

    fn interrupt(&self, processor: &mut Processor) {
        processor.parts.interrupter.stop(None);
    }

    /// As `RLStrategy::train` does after it has sent the end.
    fn finish(&self, Processor { mut parts, rig, .. }: Processor) -> Result<()> {
        report(&rig, parts.event_processor.flush());
        parts.event_processor.renderer();
        Ok(())
    }
}

fn carried<T>(progress: u64, item: T) -> EvaluationItem<T> {
    EvaluationItem::new(item, Progress::new(progress as usize, progress as usize, None), None)
}

fn step(item: Item) -> EvaluationItem<Context<Cargo>> {
    carried(item.progress, Context { deterministic: false, cargo: Cargo::Lazy(item) })
}

/// An episode's summary is two numbers, so its length says where the item is kept.
fn episode(item: Item, episodes: &Episodes) -> Result<EvaluationItem<EpisodeSummary>> {
    let mut episodes = episodes.lock().unwrap();
    let summary = carried(item.progress, EpisodeSummary { episode_length: episodes.len(), cum_reward: 0.0 });
    episodes.push(item.read()?);
    Ok(summary)
}

/// The failures of earlier events come back from whichever call is next.
fn report(rig: &EventsRig, result: std::result::Result<(), EventProcessorError>) {
    for failure in result.err().into_iter().flat_map(EventProcessorError::into_failures) {
        match failure {
            EventProcessorFailure::Metric(error) => {
                rig.failure(Some(split_of(&error.split)), Some(&error.metric))
            }
            EventProcessorFailure::Sync { split, .. } => rig.failure(Some(split_of(&split)), None),
        }
    }
}
