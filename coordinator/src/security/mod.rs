//! Who may make which request.
//!
//! [`gate`] finds out who the caller is. Each route [`needs`] a privilege, and its handler runs under a [`permit`],
//! which every name is held against as it is resolved. So an index that is reached indirectly is checked all the same.

mod api;
mod audit;
mod browsers;
mod gate;
mod keys;
mod needs;
pub(crate) mod permit;

pub use audit::AUDIT_LOG;
pub(crate) use audit::Attempt;
pub use gate::SecurityOptions;
pub(crate) use gate::{Authority, Gate};
pub use needs::Needs;
pub(crate) use needs::actions;

pub(crate) fn routes() -> Vec<crate::http::Route> {
    api::routes().into_iter().chain(keys::routes()).collect()
}
