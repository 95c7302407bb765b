//! The least agent that Burn can train. Its one weight is the number of updates that it has had.
//!
//! It knows nothing of the suite, so that the tests of the findings can use it too.

use std::fs;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::Arc;

use burn_core::store::RecordError;
use burn_core::tensor::{Device, Int, Tensor};
use burn_rl::{
    Batchable, LearnerTransitionBatch, Policy, PolicyLearner, PolicyState, RLTrainOutput, SliceAccess,
    ToAction, ToObservation,
};
use burn_std::{Bytes, ExecutionError};
use burn_train::checkpoint::{Checkpoint, CheckpointerError};
use burn_train::ItemLazy;

/// A batch of numbers: observations, actions, or a single one of either.
#[derive(Clone, Debug)]
pub struct Numbers(pub Vec<f64>);

impl Batchable for Numbers {
    fn batch(parts: Vec<Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }

    fn unbatch(self) -> Vec<Self> {
        self.0.into_iter().map(|number| Self(vec![number])).collect()
    }
}

impl SliceAccess for Numbers {
    fn zeros_like(_sample: &Self, capacity: usize, _device: &Device) -> Self {
        Self(vec![0.0; capacity])
    }

    fn select(self, _dim: usize, indices: Tensor<1, Int>) -> Self {
        Self(indices.into_data().iter::<i64>().map(|index| self.0[index as usize]).collect())
    }

    fn slice_assign_inplace(&mut self, index: usize, value: Self) {
        self.0[index] = value.0[0];
    }
}

impl ToObservation<Numbers> for Numbers {
    fn to_observation(&self, _device: &Device) -> Numbers {
        self.clone()
    }
}

impl ToAction<Numbers> for Numbers {
    fn to_action(&self, _device: &Device) -> Numbers {
        self.clone()
    }
}

/// The policy's state, and its record in a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weight(pub u32);

impl PolicyState for Weight {
    type Record = Self;

    fn into_record(self) -> Self {
        self
    }

    fn load_record(&self, record: Self) -> Self {
        record
    }
}

impl Checkpoint for Weight {
    fn save(self, path: PathBuf) -> Result<(), CheckpointerError> {
        fs::write(path, self.0.to_le_bytes()).map_err(CheckpointerError::IOError)
    }

    fn load(path: PathBuf) -> Result<Self, CheckpointerError> {
        let bytes = fs::read(path).map_err(CheckpointerError::IOError)?;
        Self::checkpoint_from_bytes(Bytes::from_bytes_vec(bytes)).map_err(CheckpointerError::Record)
    }

    fn checkpoint_from_bytes(bytes: Bytes) -> Result<Self, RecordError> {
        let bytes = <[u8; 4]>::try_from(&bytes[..]).map_err(|error| RecordError::Io(error.to_string()))?;
        Ok(Self(u32::from_le_bytes(bytes)))
    }

    fn checkpoint_into_bytes(self) -> Result<Bytes, RecordError> {
        Ok(Bytes::from_bytes_vec(self.0.to_le_bytes().to_vec()))
    }
}

/// What Burn carries from an action or an update to the metrics. `T` is whatever else is to get there.
#[derive(Clone, Debug, Default)]
pub struct Context<T> {
    /// Whether the action was chosen without exploring.
    pub deterministic: bool,
    pub cargo: T,
}

impl<T: ItemLazy> ItemLazy for Context<T> {
    fn sync(self) -> Result<Self, ExecutionError> {
        Ok(Self { cargo: self.cargo.sync()?, ..self })
    }
}

/// Acts by its weight. When it explores, it never repeats an action.
#[derive(Clone)]
pub struct Actor<T> {
    weight: Weight,
    explored: u32,
    cargo: PhantomData<T>,
}

impl<T: Clone + Default> Policy for Actor<T> {
    type Observation = Numbers;
    type ActionDistribution = Numbers;
    type Action = Numbers;
    type ActionContext = Context<T>;
    type PolicyState = Weight;

    fn forward(&mut self, observations: Numbers) -> Numbers {
        Numbers(vec![f64::from(self.weight.0 + self.explored) / 1024.0; observations.0.len()])
    }

    fn action(&mut self, observations: Numbers, deterministic: bool) -> (Numbers, Vec<Context<T>>) {
        self.explored = if deterministic { 0 } else { self.explored + 1 };
        let contexts = vec![Context { deterministic, cargo: T::default() }; observations.0.len()];
        (self.forward(observations), contexts)
    }

    fn update(&mut self, weight: Weight) {
        self.weight = weight;
    }

    fn state(&self) -> Weight {
        self.weight
    }

    fn to_device(self, _device: &Device) -> Self {
        self
    }

    fn load_record(self, weight: Weight) -> Self {
        Self { weight, ..self }
    }
}

/// What Burn has the learner do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Train,
    Record,
}

/// Adds 1 to its weight in each update. It has no state beside its policy's.
pub struct Learner<T = ()> {
    pub weight: Arc<AtomicU32>,
    observer: Box<dyn Fn(Call) + Send>,
    cargo: PhantomData<T>,
}

impl<T> Learner<T> {
    /// The observer hears of each call as it begins.
    pub fn new(observer: impl Fn(Call) + Send + 'static) -> Self {
        Self { weight: Arc::default(), observer: Box::new(observer), cargo: PhantomData }
    }
}

impl<T: Clone + Default> PolicyLearner for Learner<T> {
    type TrainContext = Context<T>;
    type InnerPolicy = Actor<T>;
    type Record = ();

    fn train(&mut self, _batch: LearnerTransitionBatch<Actor<T>>) -> RLTrainOutput<Context<T>, Weight> {
        (self.observer)(Call::Train);
        self.weight.fetch_add(1, Ordering::SeqCst);
        RLTrainOutput { policy: self.policy().state(), item: Context::default() }
    }

    fn policy(&self) -> Actor<T> {
        Actor { weight: Weight(self.weight.load(Ordering::SeqCst)), explored: 0, cargo: PhantomData }
    }

    fn update_policy(&mut self, policy: Actor<T>) {
        self.weight.store(policy.weight.0, Ordering::SeqCst);
    }

    fn record(&self) {
        (self.observer)(Call::Record);
    }

    fn load_record(self, (): ()) -> Self {
        self
    }

    fn device(&self) -> Device {
        Device::default()
    }
}
