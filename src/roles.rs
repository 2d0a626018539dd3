//! What a role is given, whether it is alone in its process or not.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use shoal_coordinator::{Coordinator, CoordinatorConfig, RestOptions};
use shoal_metrics::catalog;
use shoal_model::{Node, NodeId, Result, Roles};
use shoal_resources::Budget;
use shoal_rpc::{Membership, Transport};

use crate::settings::Settings;

pub fn node(settings: &Settings, id: NodeId, roles: Roles, http_address: String) -> Node {
    let node = Node::new(id, &settings.node_name, roles);
    let cold_url = settings.cold.url.as_ref().map(|url| url.trim_end_matches('/').to_owned());
    Node { attributes: settings.attributes.clone(), http_address: Some(http_address), cold_url, ..node }
}

/// Once in a process.
pub fn budget(settings: &Settings) -> Budget {
    let budget = settings.memory_budget.map_or_else(Budget::of_this_process, Budget::new).keeping_room();
    budget.export_metrics();
    budget
}

/// What every role reports. Once in a process.
pub fn export_metrics(membership: &Arc<Membership>) {
    let (member, view) = (Arc::downgrade(membership), membership.view().clone());
    let has_master = move || member.upgrade().is_some_and(|member| member.master_id().is_some()).into();
    catalog::HAS_MASTER.sample(has_master);
    let version = catalog::CLUSTER_STATE_VERSION.register();
    let nodes = catalog::NODES.register();
    let shards = catalog::SHARDS.register();
    let unserved = catalog::SHARDS_WITHOUT_PRIMARY.register();
    shoal_metrics::before_scrape(move || {
        let state = view.current();
        let tally = state.tally();
        version.set(state.version.0 as i64);
        nodes.set(state.nodes().count() as i64);
        unserved.set(tally.lost_primaries as i64);
        for (label, count) in [
            ("active", tally.active),
            ("initializing", tally.initializing),
            ("relocating", tally.relocating),
            ("unassigned", tally.unassigned),
        ] {
            shards.with_label_values(&[label]).set(count as i64);
        }
    });
}

pub fn coordinator(
    settings: &Settings,
    budget: Budget,
    transport: Arc<dyn Transport>,
    membership: Arc<Membership>,
) -> Result<Arc<Coordinator>> {
    let config = CoordinatorConfig {
        node: membership.node().clone(),
        rest: RestOptions { security: settings.security.http.clone(), ..settings.rest.clone() },
        cluster_name: settings.cluster_name.clone(),
        publish_address: membership.node().http_address.clone().unwrap_or_default(),
        max_content_length: settings.max_content_length,
        budget,
    };
    Coordinator::new(config, transport, membership)
}

/// The one line on standard output. Nobody reading it is no reason not to serve.
pub fn announce(scheme: &str, http: SocketAddr, details: impl std::fmt::Display) {
    let _ = writeln!(io::stdout(), "Shoal {} is serving on {scheme}://{http} ({details})", env!("CARGO_PKG_VERSION"));
}
