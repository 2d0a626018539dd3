//! Users, the roles that they are given, and their API keys.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shoal_model::{ClusterState, Error, RecordKind, Result, glob};

use crate::roles::drop_absent;
use crate::{Role, Secret};

pub const USERS: RecordKind = RecordKind("security_user");
/// By role.
pub const MAPPINGS: RecordKind = RecordKind("security_role_mapping");
/// By id.
pub const API_KEYS: RecordKind = RecordKind("security_api_key");
/// Its password is in the node's environment, and is stored nowhere.
pub const ADMIN: &str = "admin";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct User {
    pub hash: String,
    /// Tells it from an earlier user of the same name.
    pub created_millis: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub opendistro_security_roles: BTreeSet<String>,
    pub backend_roles: BTreeSet<String>,
    pub attributes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleMapping {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub users: Vec<String>,
    pub backend_roles: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiKey {
    pub name: String,
    pub owner: String,
    /// The owner's [`User::created_millis`].
    pub owner_created_millis: i64,
    pub hash: String,
    pub created_millis: i64,
    pub expires_millis: i64,
    /// The key may do only what both this and its owner may.
    pub limit: Option<Role>,
}

impl User {
    /// Reads what a client sends. The user has no hash yet.
    pub fn parse(mut json: Value) -> Result<(Self, Option<Secret>)> {
        drop_absent(&mut json, &["hash", "created_millis"])?;
        let password = match json.as_object_mut().and_then(|entries| entries.shift_remove("password")) {
            Some(Value::String(password)) => Some(Secret(password)),
            Some(_) => return Err(Error::illegal_argument("[password] must be a string")),
            None => None,
        };
        Ok((serde_json::from_value(json).map_err(|why| Error::illegal_argument(why.to_string()))?, password))
    }
}

impl RoleMapping {
    pub fn parse(mut json: Value) -> Result<Self> {
        drop_absent(&mut json, &["and_backend_roles", "hosts"])?;
        serde_json::from_value(json).map_err(|why| Error::illegal_argument(why.to_string()))
    }

    /// The roles that are mapped to a user, or to one of the user's backend roles.
    pub(crate) fn roles_of(state: &ClusterState, user: &str, backend_roles: &BTreeSet<String>) -> BTreeSet<String> {
        let lists = |mapping: &Value, key: &str, name: &str| {
            mapping[key].as_array().into_iter().flatten().filter_map(Value::as_str).any(|pattern| glob(pattern, name))
        };
        let applies = |mapping: &Value| {
            lists(mapping, "users", user) || backend_roles.iter().any(|role| lists(mapping, "backend_roles", role))
        };
        state.records(MAPPINGS, "").filter(|(_, it)| applies(&it.value)).map(|(role, _)| role.to_owned()).collect()
    }
}

impl ApiKey {
    /// An id, the hash to store, and the token for the client, which is what Elasticsearch's clients send.
    pub fn mint() -> (String, String, Secret) {
        let (Secret(id), secret) = (Secret::random(), Secret::random());
        let token = Secret(BASE64_STANDARD.encode(format!("{id}:{}", secret.0)));
        (id, secret.quick_hash(), token)
    }
}
