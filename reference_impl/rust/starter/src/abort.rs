//! How a run ends early: by a vote, or by an error.

use crate::callback::Vote;
use crate::Result;

/// One vote to stop wins, from any position.
pub fn decide(_votes: &[Vote]) -> Vote {
    // TODO: look at the votes.
    Vote::GoOn
}

/// Cleans up whether or not there was an error so far. The first error is the one to return.
pub fn finally(so_far: Result, clean_up: impl FnOnce() -> Result) -> Result {
    // TODO: clean up after an error too. The end hook is where callbacks close their files.
    so_far?;
    clean_up()
}
