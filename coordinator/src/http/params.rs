//! The parameters of a request: those of its query string, and the placeholders of its path.

use std::str::FromStr;
use std::time::Duration;

use serde_json::{Value, json};
use shoal_model::java::parse_boolean;
use shoal_model::units::{not_a_number, parse_time};
use shoal_model::{Error, Result};
use shoal_source::FetchSource;

/// When a name comes twice, the later value counts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    /// The parameters that [`Self::source_filter`] reads.
    pub const FETCH_SOURCE: &[&str] = &["_source", "_source_excludes", "_source_includes"];

    pub fn from_query(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().filter(|(name, _)| !name.is_empty()).collect())
    }

    pub fn of<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Those of `names` that are present.
    #[must_use]
    pub fn only(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|(name, _)| names.contains(&name.as_str())).cloned().collect())
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.0.push((name.to_owned(), value));
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(candidate, _)| candidate == name).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The comma-separated values; none if the parameter is absent or empty.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).unwrap_or_default().split(',').filter(|value| !value.is_empty()).collect()
    }

    /// A name without a value, as in `?pretty`, is true.
    pub fn bool(&self, name: &str) -> Result<Option<bool>> {
        self.get(name).map(|text| if text.is_empty() { Ok(true) } else { parse_boolean(text) }).transpose()
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.bool(name)?.unwrap_or(default))
    }

    pub fn int(&self, name: &str) -> Result<Option<i32>> {
        self.number(name, "int")
    }

    pub fn long(&self, name: &str) -> Result<Option<i64>> {
        self.number(name, "long")
    }

    /// A time value such as `30s`. `-1`, which means no limit, is [`Duration::MAX`].
    pub fn time(&self, name: &str) -> Result<Option<Duration>> {
        let parse = |text| Ok(parse_time(text, name)?.unwrap_or(Duration::MAX));
        self.get(name).map(parse).transpose()
    }

    /// What the parameters ask to see of each source, as the `_source` key of a body would say it.
    pub fn source_filter(&self) -> Option<Value> {
        let (includes, excludes) = (self.list("_source_includes"), self.list("_source_excludes"));
        let includes = match self.get("_source") {
            Some("false") => return Some(false.into()),
            None if includes.is_empty() && excludes.is_empty() => return None,
            Some(names) if names != "true" && includes.is_empty() => self.list("_source"),
            _ => includes,
        };
        Some(json!({ "includes": includes, "excludes": excludes }))
    }

    pub fn fetch_source(&self) -> Result<Option<FetchSource>> {
        self.source_filter().as_ref().map(FetchSource::from_json).transpose()
    }

    /// Refuses the first of `names` that is present, as something that Shoal lacks.
    pub fn refuse(&self, names: &[&str]) -> Result<()> {
        let present = names.iter().find(|name| self.has(name));
        present.map_or(Ok(()), |name| Err(Error::unsupported(format_args!("the parameter [{name}]"))))
    }

    fn number<T: FromStr>(&self, name: &str, type_name: &str) -> Result<Option<T>> {
        let Some(text) = self.get(name) else { return Ok(None) };
        text.parse().map(Some).map_err(|_| {
            Error::illegal_argument(format!("Failed to parse {type_name} parameter [{name}] with value [{text}]"))
                .caused_by(not_a_number(text))
        })
    }
}
