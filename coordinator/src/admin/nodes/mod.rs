//! What nodes of every role say about themselves.

mod aggregations;
mod ask;
mod hot_threads;
mod service;
mod stats;
mod usage;

use serde_json::{Value, json};
use shoal_model::Node;

pub(super) use self::aggregations::aggregations;
pub(crate) use self::ask::{Answers, ask_each};
pub(super) use self::ask::{Survey, survey};
pub(super) use self::stats::{space, volumes_total};
use super::cluster::role_names;
use crate::http::Route;

pub(super) fn routes() -> Vec<Route> {
    vec![hot_threads::route(), stats::route(), usage::route()]
}

/// How every answer about a node begins.
pub(crate) fn introduce(node: &Node) -> Value {
    json!({
        "name": node.name,
        "transport_address": node.transport_address(),
        "host": node.host(),
        "ip": node.host(),
        "roles": role_names(node),
        "attributes": node.attributes,
    })
}
