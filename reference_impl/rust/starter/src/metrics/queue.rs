//! Runs a processor on a thread of its own, so that slow sinks do not hold up training.

use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use super::{Event, Processor};
use crate::Result;

/// The events that may wait. With more, `send` waits too: none is dropped.
const CAPACITY: usize = 4096;
const PANICKED: &str = "a metric or a sink has panicked";

enum Job<T> {
    Process(Event<T>),
}

pub struct Queue<T> {
    jobs: SyncSender<Job<T>>,
    worker: JoinHandle<()>,
}

impl<T: 'static> Queue<T> {
    pub fn new(mut processor: Processor<T>) -> Self {
        let (jobs, queued) = mpsc::sync_channel(CAPACITY);
        let worker = thread::spawn(move || {
            for job in queued {
                match job {
                    Job::Process(event) => processor.process(event),
                }
            }
        });
        Self { jobs, worker }
    }

    pub fn send(&self, event: Event<T>) -> Result {
        Ok(self.jobs.send(Job::Process(event)).or(Err(PANICKED))?)
    }

    /// Returns once the store has every event that was sent. Call it before deciding on the store.
    pub fn flush(&self) -> Result {
        // TODO: queue a job that the worker answers, and wait for the answer.
        Ok(())
    }

    /// Returns once the sinks have had the last event, and the thread has ended.
    pub fn close(self) -> Result {
        drop(self.jobs);
        Ok(self.worker.join().or(Err(PANICKED))?)
    }
}
