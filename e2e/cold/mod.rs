//! Object storage, and the cold tier on it.

mod answers;
mod cluster;
mod faults;
mod restore;
mod rig;
mod s3;
