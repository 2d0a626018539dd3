//! Object storage: S3, GCS, Azure or a directory.
//!
//! A [`Bucket`] is a prefix in one of these. Each request is retried until a deadline, after which it fails with
//! [`ErrorKind::Repository`](shoal_model::ErrorKind::Repository). A write that fails may still have happened.

mod access;
mod bucket;
mod conditional;
mod directory;
mod faults;
mod metrics;
mod open;
#[cfg(test)]
mod provider_tests;
mod retry;
#[cfg(test)]
mod tests;
mod upload;

pub use access::Access;
pub use bucket::{Bucket, Listed};
pub use conditional::Version;
pub use faults::{Fault, Faults};
pub use retry::{Operation, Patience};
pub use upload::Upload;
