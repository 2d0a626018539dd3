//! The audit log. It has no bodies, query strings or headers, since those may hold secrets.

use std::net::IpAddr;

use hyper::http::request::Parts;
use shoal_model::Error;

use super::gate::User;
use super::{Authority, Needs};

/// The target of its lines, which are written whatever the log's level.
pub const AUDIT_LOG: &str = "shoal_audit";

fn text(address: Option<IpAddr>) -> String {
    address.map(|address| address.to_string()).unwrap_or_default()
}

pub(super) fn failed_login(head: &Parts, address: Option<IpAddr>, why: &Error) {
    let user = why.details().get("user").and_then(|user| user.as_str());
    let (method, path, reason) = (head.method.as_str(), head.uri.path(), why.reason());
    tracing::info!(target: AUDIT_LOG, event = "failed_login", user, address = text(address), method, path, reason);
}

pub(super) fn refusal(User { principal, address, .. }: &User, action: &str, index: Option<&str>) {
    let (user, address) = (&*principal.name, text(*address));
    tracing::info!(target: AUDIT_LOG, event = "missing_privileges", user, address, action, index);
}

/// Notes a request that was allowed, if it can change more than documents, however it ends.
pub(crate) struct Attempt<'a> {
    user: Option<User>,
    action: &'static str,
    head: &'a Parts,
    status: u16,
}

impl<'a> Attempt<'a> {
    /// The client left before the answer. The change may have been made all the same.
    const ABANDONED: u16 = 499;

    pub fn begin(authority: &Authority, needs: Needs, head: &'a Parts) -> Self {
        let action = needs.action();
        let is_routine = head.method.is_safe() || action.starts_with("indices:data/");
        Self { user: authority.user().filter(|_| !is_routine).cloned(), action, head, status: Self::ABANDONED }
    }

    pub fn end(mut self, status: u16) {
        self.status = status;
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let Self { ref user, action, head, status } = *self;
        if let Some(User { principal, address, .. }) = user.as_ref().filter(|_| status != 403) {
            let (user, address, method, path) =
                (&*principal.name, text(*address), head.method.as_str(), head.uri.path());
            tracing::info!(target: AUDIT_LOG, event = "granted", user, address, action, method, path, status);
        }
    }
}
