//! Errors: those that a scenario asks for, and telling them from the library's own.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{error, fmt, iter};

const MAX_ERROR_CHARS: usize = 1000;

/// Any error of the library's.
pub type Error = Box<dyn error::Error + Send + Sync>;

/// What an adapter's methods return.
pub type Result<T> = std::result::Result<T, Error>;

/// An error that the suite asked for. Hand it to the library as a callback's or a metric's own error.
///
/// It has reached the caller if it is what the adapter returns, or a `source` of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scripted(pub(crate) Cause);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The answer to this call was to fail.
    Call(u64),
    /// The run is a runaway, or its scenario is over.
    Halt,
    Metric(String),
    Unreadable,
}

impl Scripted {
    /// Unwinds with this error. For a library whose hooks cannot return one.
    pub fn panic(self) -> ! {
        panic::resume_unwind(Box::new(self))
    }
}

impl fmt::Display for Scripted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.0 {
            Cause::Halt => "the conformance suite has ended this scenario",
            _ => "failed on purpose, for the conformance suite",
        })
    }
}

impl error::Error for Scripted {}

/// The adapter cannot work. That is an error, and no verdict on the library.
#[derive(Debug)]
pub(crate) struct Fault {
    pub cause: String,
    pub fix: &'static str,
}

/// How a call into the library ended, if not well.
pub(crate) struct Failure {
    pub cause: Option<Cause>,
    pub text: String,
}

/// Calls into the library, and takes its errors and its panics alike.
pub(crate) fn guarded<T>(call: impl FnOnce() -> Result<T>) -> std::result::Result<T, Failure> {
    let error = match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error,
        Err(payload) => from_panic(payload),
    };
    let outermost: &(dyn error::Error + 'static) = error.as_ref();
    let scripted = iter::successors(Some(outermost), |error| error.source())
        .find_map(|error| error.downcast_ref::<Scripted>());
    Err(Failure {
        cause: scripted.map(|scripted| scripted.0.clone()),
        text: error.to_string().chars().take(MAX_ERROR_CHARS).collect(),
    })
}

fn from_panic(payload: Box<dyn Any + Send>) -> Error {
    // Where a hook cannot return its error, it may unwind with it.
    let payload = match payload.downcast::<Error>() {
        Ok(error) => return *error,
        Err(other) => other,
    };
    match payload.downcast::<Scripted>() {
        Ok(scripted) => scripted,
        Err(other) => {
            let owned = other.downcast_ref::<String>().map(String::as_str);
            let message = owned.or_else(|| other.downcast_ref::<&str>().copied());
            format!("a panic: {}", message.unwrap_or("without a message")).into()
        }
    }
}
