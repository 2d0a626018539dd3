//! From the selectors in a request to nodes.

use std::sync::Arc;

use shoal_model::{ClusterState, Node, NodeId};
use shoal_source::glob;

use crate::Coordinator;

impl Coordinator {
    /// With no selector, every node is meant.
    pub(crate) fn select_nodes(&self, state: &ClusterState, selectors: &[&str]) -> Vec<Arc<Node>> {
        let mut nodes: Vec<_> =
            state.nodes().filter(|node| selectors.is_empty() || self.selects(selectors, node)).cloned().collect();
        nodes.sort_unstable_by_key(|node| node.id);
        nodes
    }

    /// Each selector adds nodes or, as in `data:false`, takes some away, so the last that matches decides.
    pub(crate) fn selects(&self, selectors: &[impl AsRef<str>], node: &Node) -> bool {
        let (local, master) = (self.config.node.id, self.membership.master_id());
        selectors.iter().rev().find_map(|selector| verdict(selector.as_ref(), node, local, master)).unwrap_or(false)
    }
}

/// A selector is a role, an id, a pattern of names or hosts, or `attribute:value` with patterns.
fn verdict(selector: &str, node: &Node, local: NodeId, master: Option<NodeId>) -> Option<bool> {
    let has_attribute = |(key, value)| node.attributes.iter().any(|(k, v)| glob(key, k) && glob(value, v));
    let (has_role, is_wanted) = match (selector, selector.split_once(':')) {
        ("_all", _) => return Some(true),
        ("_local", _) => return (node.id == local).then_some(true),
        ("_master" | "_cluster_manager", _) => return (Some(node.id) == master).then_some(true),
        (_, Some(("data", is_wanted))) => (node.roles.data, is_wanted),
        (_, Some(("master" | "cluster_manager", is_wanted))) => (node.roles.master, is_wanted),
        (_, Some(("coordinating_only", is_wanted))) => (!node.roles.master && !node.roles.data, is_wanted),
        (_, pair) => {
            let is_named = [Some(&*node.name), node.host()].into_iter().flatten().any(|name| glob(selector, name));
            return (is_named || selector.parse() == Ok(node.id) || pair.is_some_and(has_attribute)).then_some(true);
        }
    };
    has_role.then_some(is_wanted != "false")
}
