//! Reads the options of one object, and refuses those that are left.

use std::ops::RangeInclusive;

use serde_json::Value;
use shoal_dsl::json::{self, Object};
use shoal_model::{Error, Result};

pub(crate) struct Options<'a> {
    owner: &'a str,
    members: &'a Object,
    read: Vec<&'static str>,
}

impl<'a> Options<'a> {
    pub fn new(owner: &'a str, json: &'a Value) -> Result<Self> {
        Ok(Self { owner, members: json::object(owner, json)?, read: Vec::new() })
    }

    pub fn get(&mut self, key: &'static str) -> Option<&'a Value> {
        self.read.push(key);
        self.members.get(key).filter(|value| !value.is_null())
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        self.get(key).map(|value| json::string(key, value)).transpose()
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> Result<bool> {
        self.get(key).map_or(Ok(default), |value| json::boolean(key, value))
    }

    pub fn count(&mut self, key: &'static str, default: usize, allowed: RangeInclusive<usize>) -> Result<usize> {
        let Some(value) = self.get(key) else { return Ok(default) };
        usize::try_from(json::integer(key, value)?).ok().filter(|count| allowed.contains(count)).ok_or_else(|| {
            Error::illegal_argument(format!("{key} must be between {} and {}", allowed.start(), allowed.end()))
        })
    }

    pub fn real(&mut self, key: &'static str, default: f64, allowed: RangeInclusive<f64>) -> Result<f64> {
        let number = self.get(key).map_or(Ok(default), |value| json::double(key, value))?;
        if allowed.contains(&number) {
            Ok(number)
        } else {
            Err(Error::illegal_argument(format!("{key} cannot be [{number}]")))
        }
    }

    /// One of some words, of which the first is the default.
    pub fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Result<T> {
        let Some(given) = self.text(key)? else { return Ok(choices[0].1) };
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given));
        found.map(|(_, choice)| *choice).ok_or_else(|| Error::illegal_argument(format!("Illegal {key} [{given}]")))
    }

    pub fn finish<T>(self, read: T) -> Result<T> {
        match self.members.keys().find(|key| !self.read.contains(&key.as_str())) {
            Some(key) => Err(Error::parsing(format!("suggester[{}] doesn't support field [{key}]", self.owner))),
            None => Ok(read),
        }
    }
}
