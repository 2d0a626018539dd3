//! What makes a template agree with its `SearchIndexTemplate`.

use hyper::Method;
use serde_json::{Value, json};

use super::{Call, Declared};
use crate::api::{Managed, SearchIndexTemplate};
use crate::json::without_nulls;

impl Declared for SearchIndexTemplate {
    const COLLECTION: &str = "/_index_template";

    fn find_in(&self, mut answer: Value) -> Option<Value> {
        answer.pointer_mut("/index_templates/0/index_template").map(Value::take)
    }

    /// A template is replaced whole.
    fn calls(&self, live: Option<&Value>, _: &Managed) -> Vec<Call> {
        let mut body = json!({
            "index_patterns": self.spec.index_patterns,
            "priority": self.spec.priority,
            "composed_of": self.spec.composed_of,
            "template": without_nulls(json!(self.spec.definition)),
        });
        if let Some(stream) = &self.spec.data_stream {
            let name = stream.timestamp_field.as_deref().unwrap_or("@timestamp");
            body["data_stream"] = json!({"timestamp_field": {"name": name}});
        }
        let call =
            |body| Call { what: "put the template".into(), method: Method::PUT, path: self.path(), body: Some(body) };
        Vec::from_iter((live != Some(&body)).then(|| call(body)))
    }
}
