//! The engine on a simulated disk, beside a simple model.

mod changes;
mod copies;
mod faults;
mod model;
mod random;
mod rig;
mod tiers;
