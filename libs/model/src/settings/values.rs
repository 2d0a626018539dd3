//! Reading checked settings as the types that they stand for.

use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;

use super::flat::FlatSettings;
use super::kind::{parse_number, text_of};
use crate::Result;
use crate::units::{parse_bytes, parse_time};

/// Reads each setting's explicit value, or else its default.
pub(super) struct Values<'a> {
    pub explicit: &'a FlatSettings,
    /// What the names in `explicit` start with, and those that are asked for lack.
    pub prefix: &'static str,
    pub default_of: fn(&str) -> Option<&'static str>,
}

impl Values<'_> {
    pub fn explicit(&self, name: &str) -> Option<&Value> {
        self.explicit.get(&format!("{}{name}", self.prefix))
    }

    pub fn text(&self, name: &str) -> String {
        self.explicit(name).map_or_else(|| (self.default_of)(name).unwrap_or_default().to_owned(), text_of)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        parse_number(name, &self.text(name))
    }

    /// `None` for `-1`.
    pub fn limit(&self, name: &str) -> Result<Option<u32>> {
        Ok(self.number::<i64>(name)?.try_into().ok())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        crate::java::parse_boolean(&self.text(name))
    }

    pub fn time(&self, name: &str) -> Result<Option<Duration>> {
        parse_time(&self.text(name), name)
    }

    pub fn bytes(&self, name: &str) -> Result<u64> {
        Ok(parse_bytes(&self.text(name), name)?.unwrap_or(u64::MAX))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        match self.explicit(name) {
            Some(Value::Array(items)) => items.iter().map(text_of).collect(),
            _ => self.text(name).split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect(),
        }
    }

    /// The lists that are set under `group`, by the rest of their names. An empty one counts as not set.
    pub fn lists_under(&self, group: &str) -> Vec<(String, Vec<String>)> {
        let start = format!("{}{group}", self.prefix);
        let keys = self.explicit.range(start.clone()..).map_while(|(name, _)| name.strip_prefix(&start));
        let lists = keys.map(|key| (key.to_owned(), self.list(&format!("{group}{key}"))));
        lists.filter(|(_, list)| !list.is_empty()).collect()
    }
}
