//! The state behind one trainer's envs and probes, or one processor's sinks. Any thread may call it.

use std::collections::hash_map::DefaultHasher;
use std::hash::Hasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::Deserialize;
use serde_json::{json, Value};

use crate::error::{Cause, Scripted};
use crate::locator::Locator;
use crate::wire;

const LINGER: Duration = Duration::from_millis(250);

pub type Weights = Box<dyn Fn() -> Vec<f64> + Send>;

pub struct Stage {
    locator: Option<Locator>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    closed: bool,
    last_id: u64,
    /// The first failure that this run's scripts asked for.
    raised: Option<Cause>,
    weights: Option<Weights>,
    /// Known only while a trainer trains: a half-built one cannot be read.
    digest: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Answer<T> {
    #[serde(rename = "env", alias = "script")]
    Given(T),
    Raise,
    Halt,
}

impl Stage {
    pub fn new(locator: Option<Locator>) -> Arc<Self> {
        Arc::new(Self { locator, state: Mutex::default() })
    }

    /// Closes this stage, and gives one for the scenario's next trainer.
    pub fn succeed(self: &Arc<Self>) -> Arc<Self> {
        self.close();
        let state = State { last_id: self.lock().last_id, ..State::default() };
        Arc::new(Self { locator: self.locator.clone(), state: Mutex::new(state) })
    }

    /// The library's line that is calling, where the suite asked for that.
    pub fn site(&self) -> Option<String> {
        self.locator.as_ref()?.here()
    }

    /// A number that nothing else in this scenario has.
    pub fn new_id(&self) -> u64 {
        self.lock().new_id()
    }

    /// Makes a call, and fails where its answer says so.
    pub fn ask<T: DeserializeOwned>(&self, mut call: Value) -> Result<T, Scripted> {
        call["site"] = json!(self.site());
        let mut state = self.lock();
        if state.closed {
            return Err(Scripted(Cause::Halt));
        }
        state.look();
        let id = state.new_id();
        match wire::ask(id, call) {
            Answer::Given(answer) => Ok(answer),
            Answer::Halt => Err(Scripted(Cause::Halt)),
            Answer::Raise => {
                state.raised.get_or_insert(Cause::Call(id));
                Err(Scripted(Cause::Call(id)))
            }
        }
    }

    /// Sends a notice, after any change that came before it.
    pub fn note(&self, notice: Value) {
        let mut state = self.lock();
        if !state.closed {
            state.look();
            wire::send(notice);
        }
    }

    pub fn watch_weights(&self, weights: Weights) {
        self.lock().weights = Some(weights);
    }

    /// A digest of the weights, if they are watched.
    pub fn weights(&self) -> Option<String> {
        self.lock().read_weights()
    }

    /// Says that the trainer is about to train.
    pub fn ready(&self) {
        let mut state = self.lock();
        state.digest = state.read_weights();
        wire::send(json!({"type": "ready", "weights": state.digest}));
    }

    /// Ends a run. Gives the digest of its last weights, and the first failure that it asked for.
    pub fn end_run(&self) -> (Option<String>, Option<Cause>) {
        let mut state = self.lock();
        state.look();
        (state.digest.take(), state.raised.take())
    }

    /// Waits a moment for what a thread reports too late. After that, the handles lead nowhere.
    ///
    /// Drop the trainer or the processor first: only a thread that outlives it can then hold a handle.
    pub fn close(self: &Arc<Self>) {
        let weights = self.lock().weights.take(); // it may hold a handle too
        drop(weights);
        let deadline = Instant::now() + LINGER;
        while Arc::strong_count(self) > 1 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        self.lock().closed = true;
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn look(&mut self) {
        if self.digest.is_some() {
            let digest = self.read_weights();
            if digest != self.digest {
                wire::send(json!({"type": "weights", "digest": digest}));
                self.digest = digest;
            }
        }
    }

    fn read_weights(&self) -> Option<String> {
        let mut hasher = DefaultHasher::new();
        self.weights.as_ref()?().iter().for_each(|weight| hasher.write_u64(weight.to_bits()));
        Some(format!("{:016x}", hasher.finish()))
    }
}
