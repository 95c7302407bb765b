//! The program that `pytest --rl-conformance="exec:cargo run"` talks to. It declares what the library offers.

mod events;
mod training;

use std::process::ExitCode;

use rl_conformance_client::profile::{Delivery, Dialect, Feature, Hook, Profile, Value};
use rl_conformance_client::{serve, Variant};

fn main() -> ExitCode {
    let variant = Variant::new(profile()).with_loop(training::Adapter).with_events(events::Adapter);
    serve("tiny_rl", env!("CARGO_PKG_VERSION"), &[variant])
}

fn profile() -> Profile {
    use Value::*;
    let everywhere = [Timesteps, Updates, StartValues, Progress, Iteration];
    let offer = |more: &[Value]| [&everywhere, more].concat();
    let step = [RolloutSteps, Observations, Actions, Rewards, Dones, Truncations, FinalObservations];
    Profile {
        name: "Bandit".into(),
        hooks: [
            (Hook::Setup, offer(&[])),
            (Hook::TrainingStart, offer(&[])),
            (Hook::RolloutStart, offer(&[])),
            (Hook::EpisodeStart, offer(&[Env])),
            (Hook::Step, offer(&step)),
            (Hook::EpisodeEnd, offer(&[Env, EpisodeLength, EpisodeReturn])),
            (Hook::RolloutEnd, [offer(&step), vec![Batch]].concat()),
            (Hook::TrainStep, offer(&[Batch])),
            (Hook::TrainingEnd, offer(&[])),
        ]
        .into(),
        features: vec![
            Feature::Lists,
            Feature::Continue,
            Feature::Restart,
            Feature::Weights,
            Feature::Updates,
            Feature::Seeded,
            Feature::Events,
        ],
        dialect: Dialect { delivery: Delivery::Queued, ..Dialect::default() },
        ..Profile::default()
    }
}
