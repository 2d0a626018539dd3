//! What a set of roles allows. An action has OpenSearch's name for it, and a group stands for patterns of those.

use shoal_model::glob;

use crate::Role;

const READ: &[&str] = &["indices:data/read*", "indices:admin/mappings/fields/get*", "indices:admin/resolve/index"];
const WRITE: &[&str] = &["indices:data/write*", "indices:admin/mapping/put"];
const MONITOR: &[&str] = &["indices:monitor/*"];

/// The patterns that a name in a role stands for. There is none if it is unknown.
pub(crate) fn expand(name: &str) -> Vec<&str> {
    let patterns: &[&[&str]] = match name {
        "unlimited" => &[&["*"]],
        "cluster_all" => &[&["cluster:*"]],
        "cluster_monitor" => &[&["cluster:monitor/*"]],
        // OpenSearch asks for these before it looks at the items of a request. Shoal looks only at the items.
        "cluster_composite_ops" | "cluster_composite_ops_ro" => &[&["indices:data/read/scroll*"]],
        "cluster_manage_index_templates" => {
            &[&["indices:admin/template/*", "indices:admin/index_template/*", "cluster:admin/component_template/*"]]
        }
        "cluster_manage_pipelines" => &[&["cluster:admin/ingest/pipeline/*"]],
        "manage_rivers" => &[&["cluster:admin/river/*", "cluster:monitor/river/*"]],
        "manage_snapshots" => &[&["cluster:admin/snapshot/*", "cluster:admin/repository/*"]],
        "indices_all" => &[&["indices:*"]],
        "indices_monitor" => &[MONITOR],
        "manage" => &[MONITOR, &["indices:admin/*"]],
        "manage_aliases" => &[&["indices:admin/aliases*"]],
        "manage_data_streams" => &[&["indices:admin/data_stream/*", "indices:monitor/data_stream/stats"]],
        "manage_point_in_time" => &[&["indices:data/read/point_in_time/*"]],
        "create_index" => &[&["indices:admin/create", "indices:admin/mapping/put"]],
        "data_access" => &[&["indices:data/*"], READ, WRITE],
        "crud" => &[READ, WRITE],
        "read" => &[READ],
        "write" => &[WRITE],
        "get" => &[&["indices:data/read/get*", "indices:data/read/mget*"]],
        "search" => &[&["indices:data/read/search*", "indices:data/read/msearch*", "indices:admin/resolve/index"]],
        "index" => &[&["indices:data/write/index*", "indices:data/write/update*", "indices:admin/mapping/put"]],
        "delete" => &[&["indices:data/write/delete*"]],
        _ if name == "*" || name.contains(':') => return vec![name],
        _ => &[],
    };
    patterns.concat()
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Grants {
    cluster: Vec<String>,
    indices: Vec<IndexGrant>,
}

#[derive(Clone, Debug)]
struct IndexGrant {
    actions: Vec<String>,
    names: Vec<String>,
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, text))
}

impl Grants {
    pub fn of(user: &str, roles: impl IntoIterator<Item = Role>) -> Self {
        let expanded = |names: &[String]| names.iter().flat_map(|name| expand(name)).map(str::to_owned).collect();
        // A token may name its user anything, and a name must not become a wildcard. No index has a space in its name.
        let personal = |pattern: &String| pattern.replace("${user.name}", &user.replace('*', " "));
        let mut grants = Self::default();
        for role in roles {
            grants.cluster.append(&mut expanded(&role.cluster_permissions));
            grants.indices.extend(role.index_permissions.iter().map(|it| IndexGrant {
                actions: expanded(&it.allowed_actions),
                names: it.index_patterns.iter().map(personal).collect(),
            }));
        }
        grants
    }

    pub fn allows_cluster(&self, action: &str) -> bool {
        any_matches(&self.cluster, action)
    }

    /// A name that is a pattern is allowed only if all that it can match is.
    pub fn allows_index(&self, action: &str, name: &str) -> bool {
        self.indices.iter().any(|grant| any_matches(&grant.names, name) && any_matches(&grant.actions, action))
    }

    pub fn allows_some_index(&self, action: &str) -> bool {
        self.indices.iter().any(|grant| any_matches(&grant.actions, action))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn actions_and_names_are_granted_in_their_pairs() {
        let role = Role::parse(json!({"cluster_permissions": ["cluster_monitor"], "index_permissions": [
            {"index_patterns": ["logs-*"], "allowed_actions": ["read"]},
            {"index_patterns": ["home-${user.name}"], "allowed_actions": ["crud"]},
        ]}))
        .unwrap();
        let (search, write) = ("indices:data/read/search", "indices:data/write/index");
        let grants = Grants::of("ann", [role.clone()]);
        let asked = [(search, "logs-1"), (search, "logs-a*"), (write, "home-ann"), (write, "logs-1"), (search, "*")];
        assert_eq!(asked.map(|(action, name)| grants.allows_index(action, name)), [true, true, true, false, false]);
        assert!(grants.allows_cluster("cluster:monitor/health") && !grants.allows_cluster("cluster:admin/reroute"));
        assert!(!Grants::of("*", [role]).allows_index(search, "home-ann"));
    }
}
