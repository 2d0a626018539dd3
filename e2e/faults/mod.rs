//! What must hold when the process or its disk fails.

mod damage;
// Only Linux lets one process change the limits of another.
#[cfg(target_os = "linux")]
mod full_disk;
mod kill;
mod ledger;
