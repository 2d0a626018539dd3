//! What makes a user and a role agree with their `SearchUser` and `SearchRole`.

use anyhow::Result;
use hyper::Method;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Resource as _, ResourceExt};
use serde_json::{Value, json};

use super::{Call, Declared, Resource};
use crate::api::{IndexPermission, Managed, Password, Retention, SearchRole, SearchUser};
use crate::context::{Context, plainly};
use crate::credentials::{PASSWORD_KEY, random_text, text_in};
use crate::json::first_difference;

/// A password cannot be read back, so a user has an attribute that says which version of the Secret it was set from.
const VERSION_ATTRIBUTE: &str = "shoal.dev/password-version";

impl Declared for SearchRole {
    const COLLECTION: &str = "/_plugins/_security/api/roles";

    fn find_in(&self, mut answer: Value) -> Option<Value> {
        answer.get_mut(self.name_in_cluster()).map(Value::take)
    }

    fn calls(&self, live: Option<&Value>, _: &Managed) -> Vec<Call> {
        let permission =
            |it: &IndexPermission| json!({"index_patterns": it.index_patterns, "allowed_actions": it.allowed_actions});
        let permissions: Value = self.spec.index_permissions.iter().map(permission).collect();
        let body = json!({"cluster_permissions": self.spec.cluster_permissions, "index_permissions": permissions});
        put_unless_met("put the role", self.path(), body, live)
    }
}

impl Declared for SearchUser {
    const COLLECTION: &str = "/_plugins/_security/api/internalusers";

    async fn load(mut self, context: &Context) -> Result<Self> {
        let (api, name) = (context.beside::<Secret>(&self), self.spec.secret_name.clone());
        let name = name.unwrap_or_else(|| format!("{}-password", self.name_any()));
        let secret = match api.get_opt(&name).await? {
            Some(secret) => secret,
            None => {
                let owner = self.controller_owner_ref(&()).filter(|_| self.deletion_policy() == Retention::Delete);
                let secret = json!({
                    "metadata": {"name": name, "ownerReferences": Vec::from_iter(owner)},
                    "stringData": {"username": self.name_in_cluster(), PASSWORD_KEY: random_text()?},
                });
                api.create(&PostParams::default(), &serde_json::from_value(secret)?).await.map_err(plainly)?
            }
        };
        let version = secret.resource_version().unwrap_or_default();
        let lacking = || anyhow::anyhow!("the Secret {name} has no key [{PASSWORD_KEY}]");
        self.spec.password = Some(Password { text: text_in(&secret, PASSWORD_KEY).ok_or_else(lacking)?, version });
        Ok(self)
    }

    fn password(&self) -> Option<&Password> {
        self.spec.password.as_ref()
    }

    fn find_in(&self, mut answer: Value) -> Option<Value> {
        answer.get_mut(self.name_in_cluster()).map(Value::take)
    }

    fn calls(&self, live: Option<&Value>, _: &Managed) -> Vec<Call> {
        let roles: std::collections::BTreeSet<_> = self.spec.roles.iter().collect();
        let attributes = json!({VERSION_ATTRIBUTE: self.password().map(|password| &password.version)});
        let body = json!({"opendistro_security_roles": roles, "backend_roles": [], "attributes": attributes});
        put_unless_met("put the user", self.path(), body, live)
    }
}

fn put_unless_met(what: &str, path: String, body: Value, live: Option<&Value>) -> Vec<Call> {
    let is_met = live.is_some_and(|live| first_difference(&body, live).is_none());
    Vec::from_iter((!is_met).then(|| Call { what: what.into(), method: Method::PUT, path, body: Some(body) }))
}
