//! Metric events, and the sinks that they feed: a store, a renderer and perhaps a progress logger.

mod processor;
mod queue;

pub use processor::Processor;
pub use queue::Queue;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    Train,
    Valid,
}

/// The events that carry an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    TrainStep,
    EnvStep,
    EpisodeEnd,
}

/// Data of type `T` that may still be on a device.
pub struct Item<T> {
    pub split: Split,
    pub kind: Kind,
    /// The env steps of training so far, or the episodes of this validation so far.
    pub progress: u64,
    /// Waits for the data. The processor calls it, so that training need not wait.
    pub read: Box<dyn FnOnce() -> Result<T> + Send>,
}

pub enum Event<T> {
    /// Training starts, with `total` env steps.
    Start {
        total: u64,
        label: String,
    },
    Item(Item<T>),
    /// A validation of `total` episodes starts.
    ValidationStart {
        total: u64,
    },
    ValidationEnd,
    End {
        summary: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    Text(String),
}

pub trait Metric<T>: Send {
    fn name(&self) -> &str;
    /// Whether it is updated by such items.
    fn takes(&self, split: Split, kind: Kind) -> bool;
    fn measure(&mut self, data: &T) -> Result<Value>;
}

/// Takes definitions and updates, as the store does.
pub trait Holder: Send {
    fn register(&mut self, metric: &str);
    fn update(&mut self, split: Split, metric: &str, value: &Value);
}

/// Hears how the run goes, as the progress logger does.
pub trait Display: Send {
    fn start(&mut self, total: u64, label: &str);
    fn event(&mut self, kind: Kind);
    fn progress(&mut self, split: Split, done: u64);
    fn open_validation(&mut self, total: u64);
    fn close_validation(&mut self);
    fn end(&mut self, summary: Option<&str>);
}

/// Shows both.
pub trait Renderer: Holder + Display {
    fn as_display(&mut self) -> &mut dyn Display;
}

impl<R: Holder + Display> Renderer for R {
    fn as_display(&mut self) -> &mut dyn Display {
        self
    }
}

/// A metric has failed; or, without one, reading an item has. The run goes on.
pub struct Failure<'a> {
    pub split: Split,
    pub metric: Option<&'a str>,
    pub error: Error,
}

/// All that a processor tells.
pub struct Sinks {
    pub store: Box<dyn Holder>,
    pub renderer: Box<dyn Renderer>,
    pub logger: Option<Box<dyn Display>>,
    pub on_failure: Box<dyn FnMut(Failure) + Send>,
}

impl Sinks {
    /// Tells the renderer, and the logger if there is one.
    pub fn show(&mut self, tell: impl Fn(&mut dyn Display)) {
        tell(self.renderer.as_display());
        if let Some(logger) = &mut self.logger {
            tell(logger.as_mut());
        }
    }
}
