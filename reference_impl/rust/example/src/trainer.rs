//! The training loop. Start reading at [`Trainer::learn`].

use crate::callback::{Callback, Context, Episode, Vote};
use crate::learner::Learner;
use crate::{abort, Env, Observation, Result, Transition};

pub struct Options {
    /// Vector steps in one rollout.
    pub rollout: u64,
    /// Updates after each rollout.
    pub updates: u64,
}

pub struct Trainer {
    runners: Vec<Runner>,
    learner: Box<dyn Learner>,
    callback: Box<dyn Callback>,
    options: Options,
    context: Context,
}

impl Trainer {
    /// # Panics
    /// If there is no env or a rollout has no step, since no run could then end.
    pub fn new(
        envs: Vec<Box<dyn Env>>,
        learner: Box<dyn Learner>,
        callback: Box<dyn Callback>,
        options: Options,
    ) -> Self {
        assert!(!envs.is_empty() && options.rollout > 0, "a rollout needs an env and a step");
        let runners = envs.into_iter().map(|env| Runner { env, observation: None, episode: None }).collect();
        Self { runners, learner, callback, options, context: Context::default() }
    }

    /// Trains for `budget` more timesteps, rounded up to a whole rollout.
    pub fn learn(&mut self, budget: u64) -> Result {
        self.context.locals.begin_run(budget);
        self.callback.on_setup(&self.context)?;
        let result = self.run();
        abort::finally(result, || self.callback.on_training_end(&self.context))
    }

    /// Has the next run count from 0, in new episodes. What was learned stays.
    pub fn restart(&mut self) {
        self.context.counters.restart();
        for runner in &mut self.runners {
            (runner.observation, runner.episode) = (None, None);
        }
    }

    fn run(&mut self) -> Result {
        self.callback.on_training_start(&self.context)?;
        while self.context.locals.taken < self.context.locals.budget {
            let mut batch = Vec::new();
            self.context.locals.rollout_steps = 0;
            self.callback.on_rollout_start(&self.context)?;
            for _ in 0..self.options.rollout {
                if self.step(&mut batch)? == Vote::Stop {
                    return Ok(());
                }
            }
            self.callback.on_rollout_end(&self.context, &batch)?;
            for _ in 0..self.options.updates {
                self.callback.on_train_step(&self.context, &batch)?;
                self.learner.update(&batch);
                self.context.counters.count_update();
            }
            self.context.locals.iteration += 1;
        }
        Ok(())
    }

    fn step(&mut self, batch: &mut Vec<Transition>) -> Result<Vote> {
        for (env, runner) in self.runners.iter_mut().enumerate() {
            runner.observe()?;
            if runner.episode.is_none() {
                runner.episode = Some(Episode { env, ..Episode::default() });
                self.callback.on_episode_start(&self.context, env)?;
            }
        }
        let (mut step, mut observations, mut ended) = (Vec::new(), Vec::new(), Vec::new());
        for runner in &mut self.runners {
            let transition = runner.step(self.learner.as_mut())?;
            if transition.outcome.done() {
                ended.extend(runner.episode.take());
            }
            step.push(transition);
            observations.push(runner.observe()?);
        }

        self.context.counters.count_step(&step);
        self.context.locals.taken += step.len() as u64;
        self.context.locals.rollout_steps += 1;
        self.context.locals.show_step(&step, observations);
        batch.append(&mut step);

        let vote = self.callback.on_step(&self.context)?;
        for episode in ended {
            self.callback.on_episode_end(&self.context, episode)?;
        }
        Ok(vote)
    }
}

/// One env and its episode under way, which outlives a run.
struct Runner {
    env: Box<dyn Env>,
    observation: Option<Observation>,
    episode: Option<Episode>,
}

impl Runner {
    /// What to act on next. The env is reset if there is nothing.
    fn observe(&mut self) -> Result<Observation> {
        match self.observation {
            Some(observation) => Ok(observation),
            None => Ok(*self.observation.insert(self.env.reset()?)),
        }
    }

    fn step(&mut self, learner: &mut dyn Learner) -> Result<Transition> {
        let observation = self.observe()?;
        let action = learner.act(&observation);
        let outcome = self.env.step(action)?;
        self.observation = (!outcome.done()).then_some(outcome.observation);
        if let Some(episode) = &mut self.episode {
            episode.length += 1;
            episode.total_reward += outcome.reward;
        }
        Ok(Transition { observation, action, outcome })
    }
}
