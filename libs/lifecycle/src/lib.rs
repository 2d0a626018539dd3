//! Lifecycle policies, in the form of OpenSearch's Index State Management, and how far an index has come in one.
//!
//! Both are records in the cluster state. Nothing here does I/O or reads a clock.

mod action;
mod condition;
mod policy;
mod progress;
mod stored;
#[cfg(test)]
mod tests;
mod values;

pub use action::{Action, Allocation, Operation, RolloverAction};
pub use condition::{Conditions, Facts, Schedule, Sizes};
pub use policy::{Policy, State, Transition};
pub use progress::{Managed, PolicyChange, Status};
pub use stored::{MANAGED, POLICIES, RETIRED, StoredPolicy, Version, adopt, forget};
