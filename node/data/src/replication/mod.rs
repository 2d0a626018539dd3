//! Carrying out what each primary's [`shoal_replication::Group`] asks for, and answering other nodes' primaries.

mod lanes;
mod primary;
mod replica;
mod reports;

pub use lanes::Lanes;
pub use primary::{Mark, Primary};
pub use reports::Reports;
