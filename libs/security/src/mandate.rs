//! A caller as lasting work remembers it. The work may do what its caller may at that moment, and no longer.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use shoal_model::{ClusterState, Error, ErrorKind, Result, chance};

use crate::authenticator::{internal_user, of_api_key};
use crate::{API_KEYS, Principal, Proof};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mandate {
    User {
        name: String,
        created_millis: i64,
    },
    ApiKey {
        name: String,
        id: String,
    },
    /// A token's claims outlast it. Their roles still come from the mappings.
    Bearer {
        name: String,
        backend_roles: BTreeSet<String>,
    },
}

impl Mandate {
    pub fn of(state: &ClusterState, caller: &Principal) -> Result<Self> {
        let name = caller.name.clone();
        Ok(match (&caller.api_key, caller.proof) {
            (Some(id), _) => Self::ApiKey { name, id: id.clone() },
            (None, Proof::Bearer) => Self::Bearer { name, backend_roles: caller.backend_roles.clone() },
            (None, _) => Self::User { created_millis: internal_user(state, &name)?.1, name },
        })
    }

    pub fn name(&self) -> &str {
        let (Self::User { name, .. } | Self::ApiKey { name, .. } | Self::Bearer { name, .. }) = self;
        name
    }

    pub fn principal(&self, state: &ClusterState) -> Result<Principal> {
        let gone = |what: &str| Error::new(ErrorKind::Security, format!("{what} [{}] no longer exists", self.name()));
        match self {
            Self::User { name, created_millis } => match internal_user(state, name) {
                Ok((principal, created)) if created == *created_millis => Ok(principal),
                _ => Err(gone("the user")),
            },
            Self::ApiKey { id, .. } => {
                let key = state.record(API_KEYS, id).ok_or_else(|| gone("the API key of"))?.parse()?;
                of_api_key(state, id, key, chance::wall_clock_millis()).map(|(principal, _)| principal)
            }
            Self::Bearer { name, backend_roles } => {
                Ok(Principal::new(state, name.clone(), Proof::Bearer, BTreeSet::new(), backend_roles.clone()))
            }
        }
    }
}
