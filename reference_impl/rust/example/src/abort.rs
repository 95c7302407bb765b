//! How a run ends early: by a vote, or by an error.

use crate::callback::Vote;
use crate::Result;

/// One vote to stop wins, from any position.
pub fn decide(votes: &[Vote]) -> Vote {
    if votes.contains(&Vote::Stop) {
        Vote::Stop
    } else {
        Vote::GoOn
    }
}

/// Cleans up whether or not there was an error so far. The first error is the one to return.
pub fn finally(so_far: Result, clean_up: impl FnOnce() -> Result) -> Result {
    let cleaned = clean_up();
    so_far.and(cleaned)
}
