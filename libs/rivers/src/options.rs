//! Reading a river's definition. No error quotes a value, since a password may have been put in the wrong place.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};
use shoal_model::{Error, Result};

pub(crate) struct Options<'a> {
    name: &'static str,
    given: &'a Map<String, Value>,
    known: Vec<&'static str>,
}

impl<'a> Options<'a> {
    pub fn of(name: &'static str, value: &'a Value) -> Result<Self> {
        let given = value.as_object().ok_or_else(|| Error::illegal_argument(format!("[{name}] must be an object")))?;
        Ok(Self { name, given, known: Vec::new() })
    }

    pub fn fault(&self, key: &str, expected: &str) -> Error {
        Error::illegal_argument(format!("[{}.{key}] must be {expected}", self.name))
    }

    pub fn value(&mut self, key: &'static str) -> Option<&'a Value> {
        self.known.push(key);
        self.given.get(key).filter(|value| !value.is_null())
    }

    fn read<T>(&mut self, key: &'static str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Option<T>> {
        self.value(key).map(|value| read(value).ok_or_else(|| self.fault(key, expected))).transpose()
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        self.read(key, "a string that is not empty and has no NUL", plain_text)
    }

    pub fn required(&mut self, key: &'static str) -> Result<String> {
        self.text(key)?.ok_or_else(|| self.fault(key, "given"))
    }

    pub fn texts(&mut self, key: &'static str) -> Result<Option<Vec<String>>> {
        self.read(key, "a list of strings", |value| value.as_array()?.iter().map(plain_text).collect())
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> Result<bool> {
        Ok(self.read(key, "true or false", Value::as_bool)?.unwrap_or(default))
    }

    pub fn number(&mut self, key: &'static str, range: RangeInclusive<u16>, default: u16) -> Result<u16> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        let read = |value: &Value| u16::try_from(value.as_u64()?).ok().filter(|number| range.contains(number));
        Ok(self.read(key, &expected, read)?.unwrap_or(default))
    }

    /// Refuses the keys that nothing has asked for.
    pub fn finish(self) -> Result<()> {
        let Some(key) = self.given.keys().find(|key| !self.known.contains(&key.as_str())) else { return Ok(()) };
        let (name, known) = (self.name, self.known.join(", "));
        Err(Error::illegal_argument(format!("[{name}] has no option [{key}]; it takes [{known}]")))
    }
}

fn plain_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty() && !text.contains('\0')).map(str::to_owned)
}
