//! Takes the options of an object one by one, so that whatever is left over can be refused.

use serde_json::Value;
use shoal_model::{Error, Result};

use crate::json::{self, Object};

pub(crate) struct Reader<'a> {
    owner: &'a str,
    pub left: Vec<(&'a str, &'a Value)>,
}

impl<'a> Reader<'a> {
    pub fn new(owner: &'a str, object: &'a Object) -> Self {
        Self { owner, left: object.iter().map(|(key, value)| (key.as_str(), value)).collect() }
    }

    pub fn of(owner: &'a str, value: &'a Value) -> Result<Self> {
        Ok(Self::new(owner, json::object(owner, value)?))
    }

    /// A null counts as absent.
    pub fn raw(&mut self, key: &str) -> Option<&'a Value> {
        let at = self.left.iter().position(|(given, _)| *given == key)?;
        Some(self.left.remove(at).1).filter(|value| !value.is_null())
    }

    pub fn get<T>(&mut self, key: &str, read: impl FnOnce(&str, &'a Value) -> Result<T>) -> Result<Option<T>> {
        self.raw(key).map(|value| read(key, value)).transpose()
    }

    pub fn need<T>(&mut self, key: &str, read: impl FnOnce(&str, &'a Value) -> Result<T>) -> Result<T> {
        self.get(key, read)?.ok_or_else(|| Error::parsing(format!("[{}] requires '{key}' field", self.owner)))
    }

    pub fn flag(&mut self, key: &str, default: bool) -> Result<bool> {
        Ok(self.get(key, json::boolean)?.unwrap_or(default))
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.get(key, json::string)
    }

    /// One of some names, in any case.
    pub fn choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(given) = self.text(key)? else { return Ok(None) };
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given)) {
            Some(&(_, choice)) => Ok(Some(choice)),
            None => {
                let names = choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
                Err(Error::illegal_argument(format!("[{}] {key} must be one of [{names}], not [{given}]", self.owner)))
            }
        }
    }

    /// Once the options are taken, the one key left that names a field.
    pub fn field(&mut self) -> Result<(&'a str, &'a Value)> {
        let mut fields = self.left.extract_if(.., |(key, _)| !matches!(*key, "boost" | "_name"));
        match (fields.next(), fields.next()) {
            (Some(field), None) => Ok(field),
            (None, _) => Err(Error::parsing(format!("[{}] requires a field", self.owner))),
            (Some((first, _)), Some((second, _))) => Err(Error::parsing(format!(
                "[{}] query doesn't support multiple fields, found [{first}] and [{second}]",
                self.owner
            ))),
        }
    }

    pub fn finish(self) -> Result<()> {
        self.left.first().map_or(Ok(()), |(key, _)| Err(json::unknown_field(self.owner, key)))
    }
}

pub(crate) fn count(name: &str, value: &Value) -> Result<u32> {
    let number = json::integer(name, value)?;
    number.try_into().map_err(|_| Error::illegal_argument(format!("[{name}] must not be negative, but was [{number}]")))
}

pub(crate) fn as_given(_: &str, value: &Value) -> Result<Value> {
    Ok(value.clone())
}

pub(crate) fn script(_: &str, value: &Value) -> Result<shoal_model::Script> {
    shoal_model::Script::parse(value)
}
