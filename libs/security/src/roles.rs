//! Roles, in the form of OpenSearch's security plugin.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shoal_model::{ClusterState, Error, RecordKind, Result};

use crate::grants::expand;

pub const ROLES: RecordKind = RecordKind("security_role");
pub const BUILT_IN_ROLES: &[&str] = &["all_access", "manage_snapshots", "readall", "readall_and_monitor"];

/// Each request compares its names with these.
const MAX_PATTERNS: usize = 1000;
/// OpenSearch has these and Shoal does not. Tools send them empty.
const UNSUPPORTED: &[&str] = &["dls", "fls", "masked_fields", "tenant_permissions"];
/// They come with a role that was read.
const DERIVED: &[&str] = &["hidden", "reserved", "static"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub cluster_permissions: Vec<String>,
    pub index_permissions: Vec<IndexPermission>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexPermission {
    pub index_patterns: Vec<String>,
    pub allowed_actions: Vec<String>,
}

impl Role {
    pub fn parse(mut json: Value) -> Result<Self> {
        drop_absent(&mut json, UNSUPPORTED)?;
        let permissions = json.get_mut("index_permissions").and_then(Value::as_array_mut);
        permissions.into_iter().flatten().try_for_each(|permission| drop_absent(permission, UNSUPPORTED))?;
        let role: Self = serde_json::from_value(json).map_err(|why| Error::illegal_argument(why.to_string()))?;
        let actions = role.index_permissions.iter().flat_map(|permission| &permission.allowed_actions);
        let patterns = || role.index_permissions.iter().flat_map(|permission| &permission.index_patterns);
        if role.cluster_permissions.len() + actions.clone().count() + patterns().count() > MAX_PATTERNS {
            return Err(Error::illegal_argument(format!(
                "a role may have at most [{MAX_PATTERNS}] actions and patterns"
            )));
        }
        if let Some(unknown) = actions.chain(&role.cluster_permissions).find(|action| expand(action).is_empty()) {
            return Err(Error::illegal_argument(format!("[{unknown}] is neither an action nor an action group")));
        }
        // Each of these means something to OpenSearch, and would silently grant less or more here.
        let is_special = |pattern: &&String| {
            pattern.starts_with(['/', '-', '<'])
                || pattern.contains('?')
                || pattern.replace("${user.name}", "").contains("${")
        };
        match patterns().find(is_special) {
            Some(pattern) => Err(Error::unsupported(format_args!("the index pattern [{pattern}] in a role"))),
            None => Ok(role),
        }
    }

    pub fn named(state: &ClusterState, name: &str) -> Option<Self> {
        let (cluster, actions): (&[&str], &[&str]) = match name {
            "all_access" => (&["*"], &["*"]),
            "manage_snapshots" => (&["manage_snapshots"], &["create_index", "manage_aliases", "write"]),
            "readall" => (&["cluster_composite_ops_ro"], &["read"]),
            "readall_and_monitor" => (&["cluster_composite_ops_ro", "cluster_monitor"], &["read", "indices_monitor"]),
            _ => return state.record(ROLES, name)?.parse().ok(),
        };
        let everywhere = json!({"index_patterns": ["*"], "allowed_actions": actions});
        serde_json::from_value(json!({"cluster_permissions": cluster, "index_permissions": [everywhere]})).ok()
    }
}

/// Takes out of an object what is derived, and what Shoal lacks as long as that is empty.
pub(crate) fn drop_absent(json: &mut Value, unsupported: &[&str]) -> Result<()> {
    let Some(entries) = json.as_object_mut() else { return Ok(()) };
    for key in unsupported {
        let is_empty = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
        if entries.shift_remove(*key).is_some_and(|value| !is_empty(&value)) {
            return Err(Error::unsupported(format_args!("[{key}]")));
        }
    }
    entries.retain(|key, _| !DERIVED.contains(&key.as_str()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_not_be_enforced_is_refused() {
        let with = |more: Value| {
            let mut permission = json!({"index_patterns": ["a*"], "allowed_actions": ["read"], "dls": "", "fls": []});
            more.as_object().unwrap().iter().for_each(|(key, value)| permission[key] = value.clone());
            Role::parse(json!({"reserved": false, "tenant_permissions": [], "index_permissions": [permission]}))
        };
        assert_eq!(with(json!({})).unwrap().index_permissions[0].allowed_actions, ["read"]);
        for (more, named) in [
            (json!({"dls": "{\"term\": {\"a\": 1}}"}), "[dls]"),
            (json!({"masked_fields": ["a"]}), "[masked_fields]"),
            (json!({"allowed_actions": ["reed"]}), "[reed]"),
            (json!({"index_patterns": ["/a.*/"]}), "[/a.*/]"),
            (json!({"index_patterns": ["*", "-secret"]}), "[-secret]"),
            (json!({"index_patterns": ["${attr.internal.team}"]}), "attr"),
        ] {
            assert!(with(more).unwrap_err().reason().contains(named), "{named}");
        }
    }
}
