//! What makes a lifecycle policy agree with its `SearchLifecyclePolicy`.

use hyper::Method;
use serde_json::{Value, json};

use super::{Call, Declared, Resource};
use crate::api::{Managed, SearchLifecyclePolicy};

impl Declared for SearchLifecyclePolicy {
    const COLLECTION: &str = "/_plugins/_ism/policies";

    fn find_in(&self, answer: Value) -> Option<Value> {
        Some(answer)
    }

    /// The cluster never spells a policy as it was written, so these are made whenever either has changed.
    fn calls(&self, live: Option<&Value>, _: &Managed) -> Vec<Call> {
        let id = self.name_in_cluster();
        vec![
            Call {
                what: "put the policy".into(),
                method: Method::PUT,
                path: self.versioned_path(live),
                body: Some(json!({"policy": self.spec.policy})),
            },
            Call {
                what: "move its indices to this version".into(),
                method: Method::POST,
                path: "/_plugins/_ism/change_policy/*".into(),
                body: Some(json!({"policy_id": id, "include": [{"policy_id": id}]})),
            },
        ]
    }
}
