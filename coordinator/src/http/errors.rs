//! The bodies of failed requests.

use serde_json::{Value, json};
use shoal_model::Error;

use super::Response;
use super::response::Content;

/// The error types that OpenSearch takes from Java or its libraries. The search for a root cause stops above them.
const FOREIGN_TYPES: &[&str] = &[
    "action_request_validation_exception",
    "corrupt_index_exception",
    "date_time_exception",
    "date_time_parse_exception",
    "i_o_exception",
    "illegal_argument_exception",
    "illegal_state_exception",
    "index_format_too_new_exception",
    "input_coercion_exception",
    "json_e_o_f_exception",
    "json_parse_exception",
    "named_object_not_found_exception",
    "not_x_content_exception",
    "number_format_exception",
    "rejected_execution_exception",
    "stream_constraints_exception",
    "too_many_clauses",
    "too_many_nested_clauses",
    "validation_exception",
    X_CONTENT_PARSE,
];
const X_CONTENT_PARSE: &str = "x_content_parse_exception";

#[derive(Debug)]
pub(super) enum Failure {
    /// The fault is in the HTTP around the request, and its answer is a status and a sentence.
    Http(u16, String),
    Api(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Api(error)
    }
}

impl Failure {
    pub fn into_response(self, error_trace: bool) -> Response {
        let (status, error) = match self {
            Self::Http(status, reason) => (status, reason.into()),
            Self::Api(error) => {
                let mut body = error_body(&error);
                if error_trace {
                    add_trace(&mut body, &error);
                }
                (error.status(), body)
            }
        };
        let mut response = Response::json(&json!({ "error": error, "status": status })).with_status(status);
        response.content = Content::Error;
        response
    }
}

/// The value of `"error"` in a failed request's answer: the error, led by its `root_cause`.
pub(crate) fn error_body(error: &Error) -> Value {
    let error = error.to_json();
    let mut body = json!({ "root_cause": root_causes(&error) });
    if let (Some(body), Value::Object(error)) = (body.as_object_mut(), error) {
        body.extend(error);
    }
    body
}

fn root_causes(error: &Value) -> Vec<Value> {
    match error["failed_shards"].as_array() {
        Some(shards) if !shards.is_empty() => shards.iter().map(|shard| root_cause(&shard["reason"])).collect(),
        Some(_) if error["caused_by"].is_null() => Vec::new(),
        _ => vec![root_cause(error)],
    }
}

fn root_cause(mut error: &Value) -> Value {
    let is = |error: &Value, name: &str| error["type"] == name;
    let native = |error: &Value| !FOREIGN_TYPES.iter().any(|name| is(error, name));
    while let Some(cause) = error.get("caused_by") {
        let descends = if is(error, X_CONTENT_PARSE) {
            native(cause) || is(cause, X_CONTENT_PARSE)
        } else {
            // What a script throws is a Java exception, of any name.
            native(error) && native(cause) && !is(error, "script_exception")
        };
        if !descends {
            break;
        }
        error = cause;
    }
    let mut root = error.clone();
    if let Some(root) = root.as_object_mut() {
        root.shift_remove("caused_by");
    }
    root
}

/// Errors are values here and have no stack, so the trace is the chain of causes.
fn add_trace(body: &mut Value, error: &Error) {
    let chain = std::iter::successors(Some(error), |error| error.cause());
    let lines: Vec<String> = chain.map(|error| format!("{}[{}]", error.kind().name(), error.reason())).collect();
    let trace = Value::from(lines.join("\nCaused by: "));
    for root in body["root_cause"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        root.insert("stack_trace".into(), trace.clone());
    }
    body["stack_trace"] = trace;
}
