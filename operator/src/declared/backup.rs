//! What makes a repository and a snapshot policy agree with their `SearchRepository` and `SearchBackupSchedule`.

use hyper::Method;
use serde_json::{Value, json};

use super::{Call, Declared, Resource};
use crate::api::{Managed, SearchBackupSchedule, SearchRepository};
use crate::json::without_nulls;

impl Declared for SearchRepository {
    const COLLECTION: &str = "/_snapshot";

    fn find_in(&self, mut answer: Value) -> Option<Value> {
        answer.get_mut(self.name_in_cluster()).map(Value::take)
    }

    fn calls(&self, live: Option<&Value>, _: &Managed) -> Vec<Call> {
        let body = self.spec.location.repository();
        let call =
            |body| Call { what: "put the repository".into(), method: Method::PUT, path: self.path(), body: Some(body) };
        Vec::from_iter((live != Some(&body)).then(|| call(body)))
    }
}

impl Declared for SearchBackupSchedule {
    const COLLECTION: &str = "/_plugins/_sm/policies";

    fn find_in(&self, answer: Value) -> Option<Value> {
        Some(answer)
    }

    /// The cluster never spells a policy as it was written, so this is made whenever either has changed.
    fn calls(&self, live: Option<&Value>, _: &Managed) -> Vec<Call> {
        let spec = &self.spec;
        let cron = json!({"expression": spec.schedule, "timezone": spec.time_zone.as_deref().unwrap_or("UTC")});
        let deletion = spec.retention.as_ref().map(
            |it| json!({"condition": {"max_age": it.max_age, "max_count": it.max_count, "min_count": it.min_count}}),
        );
        let body = without_nulls(json!({
            "creation": {"schedule": {"cron": cron}},
            "deletion": deletion,
            "snapshot_config": {"repository": spec.repository, "indices": spec.indices.as_ref().map(|it| it.join(","))},
        }));
        let method = if live.is_some() { Method::PUT } else { Method::POST };
        vec![Call { what: "put the schedule".into(), method, path: self.versioned_path(live), body: Some(body) }]
    }
}
