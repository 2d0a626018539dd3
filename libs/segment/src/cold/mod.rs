//! Cold segments: the body is elsewhere, and a small stub stands in for the file.
//!
//! A cold segment has the readers of any other. Opening a column or a dictionary reads nothing; each of their blocks is
//! loaded when it is first touched, which blocks the thread. Those calls return no errors, so one that fails unwinds to
//! [`catch_unreadable`] instead, and no answer is ever made from missing bytes.

mod chunks;
mod paging;
mod reading;
mod stub;

pub use chunks::Chunks;
pub use paging::{ColdObject, ColdStore, Lease, Loader, Pages};
pub(crate) use paging::{Paging, Reach};
pub(crate) use reading::or_unwind;
pub use reading::{Reading, catch_unreadable};
pub use stub::Stub;
