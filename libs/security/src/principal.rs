//! A caller whose identity is known.

use std::collections::BTreeSet;

use shoal_model::{ClusterState, Error, ErrorKind};

use crate::grants::Grants;
use crate::{Role, RoleMapping};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Password,
    ApiKey,
    /// A JSON Web Token. Its user is not the internal one of the same name.
    Bearer,
}

#[derive(Clone, Debug)]
pub struct Principal {
    pub name: String,
    pub proof: Proof,
    pub backend_roles: BTreeSet<String>,
    pub roles: BTreeSet<String>,
    /// The id of the one that it came with.
    pub(crate) api_key: Option<String>,
    /// Each must allow an action.
    grants: Vec<Grants>,
}

impl Principal {
    pub(crate) fn new(
        state: &ClusterState,
        name: String,
        proof: Proof,
        mut roles: BTreeSet<String>,
        backend_roles: BTreeSet<String>,
    ) -> Self {
        roles.extend(RoleMapping::roles_of(state, &name, &backend_roles));
        let grants = vec![Grants::of(&name, roles.iter().filter_map(|role| Role::named(state, role)))];
        Self { name, proof, backend_roles, roles, api_key: None, grants }
    }

    pub(crate) fn by_api_key(mut self, id: &str, limit: Option<Role>) -> Self {
        self.grants.extend(limit.map(|limit| Grants::of(&self.name, [limit])));
        Self { proof: Proof::ApiKey, api_key: Some(id.to_owned()), ..self }
    }

    /// Whose scrolls and tasks are this caller's.
    pub fn owner(&self) -> String {
        format!("{}/{}", if self.proof == Proof::Bearer { "bearer" } else { "internal" }, self.name)
    }

    pub fn allows_cluster(&self, action: &str) -> bool {
        self.grants.iter().all(|grants| grants.allows_cluster(action))
    }

    /// A name that is a pattern is allowed only if all that it can match is.
    pub fn allows_index(&self, action: &str, name: &str) -> bool {
        self.grants.iter().all(|grants| grants.allows_index(action, name))
    }

    pub fn allows_some_index(&self, action: &str) -> bool {
        self.grants.iter().all(|grants| grants.allows_some_index(action))
    }

    /// As OpenSearch describes a user.
    pub fn description(&self) -> String {
        let backend_roles = Vec::from_iter(self.backend_roles.iter().map(String::as_str)).join(", ");
        format!("User [name={}, backend_roles=[{backend_roles}], requestedTenant=null]", self.name)
    }

    pub fn refusal(&self, action: &str) -> Error {
        Error::new(ErrorKind::Security, format!("no permissions for [{action}] and {}", self.description()))
    }
}
