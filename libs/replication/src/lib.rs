//! A primary's view of its replicas, as a state machine with no I/O, clock or randomness.
//!
//! Every copy holds a gapless prefix of the primary's operations, so a number says how far it is. A [`Group`] is told
//! what happened, and is then asked what to send, what to ask of the master, and what may be acknowledged.
//!
//! What keeps an acknowledged write safe is one rule. A copy that the master may believe to be in sync is waited for,
//! from before it is proposed until the master has committed its removal.

mod group;
mod peer;
#[cfg(test)]
mod tests;

pub use group::{Due, Group, Request, Standing};
pub use peer::{Errand, Progress};
