//! A node's bounded thread pools, its memory budget, and what its process uses.

mod budget;
mod cancel;
mod lane;
mod memory_limit;
mod metrics;
mod pool;
mod pressure;
pub mod vitals;

pub use budget::{Budget, Reservation};
pub use cancel::{Cancel, CancelOnDrop};
pub use lane::Lane;
pub use metrics::count_rejection;
pub use pool::{Pool, PoolKind, PoolSettings, STACK_BYTES, Task, panicked, simulate_elsewhere};
pub use pressure::{Admitted, Pressure};
