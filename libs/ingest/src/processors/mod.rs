//! The processors that only change a document. Each is a function from its options to a closure.

mod community_id;
mod convert;
mod csv;
mod date;
mod dissect;
mod fields;
mod fingerprint;
mod grok;
mod key_value;
mod lists;
pub(crate) mod routing;
mod text;
mod user_agent;

use shoal_model::{Error, Result};
use shoal_script::Value;

pub use self::grok::grok_patterns;
use crate::Document;
use crate::config::{Compiler, Config};

pub(crate) type Processor = Box<dyn Fn(&Document) -> Result<()> + Send + Sync>;

type Build = fn(&Config, &Compiler) -> Result<Processor>;

pub(crate) const ALL: &[(&str, Build)] = &[
    ("acl_routing", routing::acl),
    ("append", fields::append),
    ("bytes", text::bytes),
    ("community_id", community_id::community_id),
    ("convert", convert::convert),
    ("copy", fields::copy),
    ("csv", csv::csv),
    ("date", date::date),
    ("date_index_name", date::index_name),
    ("dissect", dissect::dissect),
    ("dot_expander", fields::expand_dots),
    ("fail", fields::fail),
    ("fingerprint", fingerprint::fingerprint),
    ("grok", grok::grok),
    ("gsub", text::substitute),
    ("hierarchical_routing", routing::hierarchical),
    ("html_strip", text::strip_html),
    ("join", lists::join),
    ("json", text::json),
    ("kv", key_value::key_value),
    ("lowercase", text::lowercase),
    ("remove", fields::remove),
    ("remove_by_pattern", fields::remove_by_pattern),
    ("rename", fields::rename),
    ("set", fields::set),
    ("sort", lists::sort),
    ("split", lists::split),
    ("temporal_routing", routing::temporal),
    ("trim", text::trim),
    ("uppercase", text::uppercase),
    ("urldecode", text::url_decode),
    ("user_agent", user_agent::user_agent),
];

/// How most processors end their complaint about a null.
const CANNOT_PROCESS: &str = "cannot process it.";

/// The options `field` and `ignore_missing`.
pub(crate) struct Input {
    pub field: String,
    ignores_missing: bool,
}

impl Input {
    pub fn read(config: &Config) -> Result<Self> {
        Ok(Self { field: config.string("field")?, ignores_missing: config.flag("ignore_missing", false)? })
    }

    /// For the processors that have no `ignore_missing`.
    fn required(config: &Config) -> Result<Self> {
        Ok(Self { field: config.string("field")?, ignores_missing: false })
    }

    fn target(&self, config: &Config) -> Result<String> {
        config.string_or("target_field", &self.field)
    }

    /// `None` if there is nothing to do.
    pub fn value(&self, document: &Document, cannot: &str) -> Result<Option<Value>> {
        match document.find_non_null(&self.field) {
            None if !self.ignores_missing => {
                document.get(&self.field)?;
                Err(Error::illegal_argument(format!("field [{}] is null, {cannot}", self.field)))
            }
            found => Ok(found),
        }
    }

    /// A processor that works on the field's text.
    fn with_text(
        self,
        cannot: &'static str,
        work: impl Fn(&Document, &str) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Processor> {
        Ok(Box::new(move |document| match self.value(document, cannot)? {
            Some(value) => work(document, as_text(&self.field, &value)?),
            None => Ok(()),
        }))
    }
}

fn wrong_type(field: &str, value: &Value, wanted: &str) -> Error {
    Error::illegal_argument(format!("field [{field}] of type [{}] cannot be cast to [{wanted}]", value.java_class()))
}

fn as_text<'v>(field: &str, value: &'v Value) -> Result<&'v str> {
    value.as_str().ok_or_else(|| wrong_type(field, value, "java.lang.String"))
}

pub(crate) fn as_list(field: &str, value: &Value) -> Result<Vec<Value>> {
    value.list_length().map(|_| value.items()).ok_or_else(|| wrong_type(field, value, "java.util.List"))
}

/// Changes each item of a list, or else the value itself.
fn each(document: &Document, value: &Value, change: impl Fn(&Value) -> Result<Value>) -> Result<Value> {
    if value.list_length().is_none() {
        return change(value);
    }
    let change = |item| document.allowance.check(0).and_then(|()| change(item));
    value.items().iter().map(change).collect::<Result<_>>().map(Value::list)
}

fn absent(field: &str) -> Error {
    Error::illegal_argument(format!("field [{field}] doesn't exist"))
}
