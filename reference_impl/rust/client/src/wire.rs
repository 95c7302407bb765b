//! The line to the suite: one JSON message a line, on standard input and output.

use std::io::{self, Write};
use std::process;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{json, Value};

use crate::error::Fault;

const VERSION: u32 = 1;

/// A number that may not be finite. `serde_json` would write such a one as null.
pub struct Real(pub f64);

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            number if number.is_finite() => serializer.serialize_f64(number),
            number if number.is_nan() => serializer.serialize_str("NaN"),
            number => serializer.serialize_str(if number > 0.0 { "Infinity" } else { "-Infinity" }),
        }
    }
}

#[derive(Deserialize)]
struct Envelope<T> {
    body: T,
}

/// Sends a message that needs no answer.
pub fn send(body: Value) {
    write(None, body);
}

/// Sends a call and waits for its answer. The stage's lock keeps threads apart.
pub fn ask<T: DeserializeOwned>(id: u64, body: Value) -> T {
    write(Some(id), body);
    receive()
}

/// The suite's next message. When there is none the process ends: the library could swallow an error.
pub fn receive<T: DeserializeOwned>() -> T {
    let mut line = String::new();
    if io::stdin().read_line(&mut line).unwrap_or(0) == 0 {
        process::exit(0);
    }
    match serde_json::from_str::<Envelope<T>>(&line) {
        Ok(envelope) => envelope.body,
        Err(error) => give_up(&Fault {
            cause: format!("The Rust client cannot read the suite's message: {error}."),
            fix: "take the client from this version of the suite: rl-conformance init rust NEW_FOLDER.",
        }),
    }
}

/// Tells the suite why the port cannot go on, and ends the process.
pub fn give_up(fault: &Fault) -> ! {
    send(json!({"type": "fault", "cause": fault.cause, "fix": fault.fix}));
    process::exit(1)
}

fn write(id: Option<u64>, body: Value) {
    // The first newline ends whatever the library has printed without one.
    let line = format!("\n{}\n", json!({"rlc": VERSION, "id": id, "body": body}));
    let mut output = io::stdout().lock();
    if output.write_all(line.as_bytes()).and_then(|()| output.flush()).is_err() {
        process::exit(0);
    }
}
