//! What a template is filled in from.

use std::borrow::Cow;

use serde_json::Value;
use shoal_model::Result;

/// A cheap handle to a value. The default is the absent one.
pub trait Data: Clone + Default {
    /// A map's value, or a list's item or `size`.
    fn member(&self, name: &str) -> Option<Self>;

    /// `None` unless it is a list.
    fn items(&self) -> Option<Vec<Self>>;

    /// Whether a section is left out for it.
    fn is_blank(&self) -> bool;

    fn text(&self) -> Result<Cow<'_, str>>;

    /// `None` unless it is a list or a map.
    fn json(&self) -> Result<Option<String>>;
}

impl Data for Cow<'_, Value> {
    fn member(&self, name: &str) -> Option<Self> {
        match self {
            Cow::Borrowed(Value::Object(members)) => members.get(name).map(Cow::Borrowed),
            Cow::Borrowed(Value::Array(items)) if name == "size" => Some(Cow::Owned(items.len().into())),
            Cow::Borrowed(Value::Array(items)) => items.get(name.parse::<usize>().ok()?).map(Cow::Borrowed),
            _ => None,
        }
    }

    fn items(&self) -> Option<Vec<Self>> {
        if let Cow::Borrowed(Value::Array(items)) = self {
            Some(items.iter().map(Cow::Borrowed).collect())
        } else {
            None
        }
    }

    fn is_blank(&self) -> bool {
        self.is_null() || **self == false || **self == "" || self.as_array().is_some_and(Vec::is_empty)
    }

    fn text(&self) -> Result<Cow<'_, str>> {
        Ok(match &**self {
            Value::Null => "".into(),
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        })
    }

    fn json(&self) -> Result<Option<String>> {
        Ok((self.is_array() || self.is_object()).then(|| self.to_string()))
    }
}
