//! What a request for term vectors asks to see.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::Value;
use shoal_dsl::json::{Object, boolean, integer, object, string, strings};
use shoal_model::{Error, ErrorKind, Result};

pub struct VectorRequest {
    /// Names and patterns. Without any, the fields that are mapped with term vectors.
    pub(crate) fields: Option<Vec<String>>,
    pub(crate) positions: bool,
    pub(crate) offsets: bool,
    pub(crate) payloads: bool,
    pub(crate) term_statistics: bool,
    pub(crate) field_statistics: bool,
    pub(crate) analyzers: BTreeMap<String, String>,
    pub(crate) filter: Option<Filter>,
}

/// Keeps the terms with the best tf-idf among those within its bounds.
pub(crate) struct Filter {
    pub count: usize,
    pub term_freq: RangeInclusive<u64>,
    pub doc_freq: RangeInclusive<u64>,
    pub length: RangeInclusive<u64>,
}

fn unknown(key: &str) -> Error {
    Error::new(ErrorKind::Parse, format!("failed to parse term vectors request. unknown field [{key}]"))
}

impl VectorRequest {
    /// Takes the keys that are left once those that name the document are out.
    pub fn parse(json: &Object) -> Result<Self> {
        let mut request = Self {
            fields: None,
            positions: true,
            offsets: true,
            payloads: true,
            term_statistics: false,
            field_statistics: true,
            analyzers: BTreeMap::new(),
            filter: None,
        };
        for (key, value) in json {
            match key.as_str() {
                "fields" => request.fields = Some(strings(key, value)?).filter(|fields| !fields.is_empty()),
                "positions" => request.positions = boolean(key, value)?,
                "offsets" => request.offsets = boolean(key, value)?,
                "payloads" => request.payloads = boolean(key, value)?,
                "term_statistics" | "termStatistics" => request.term_statistics = boolean(key, value)?,
                "field_statistics" | "fieldStatistics" => request.field_statistics = boolean(key, value)?,
                "per_field_analyzer" | "perFieldAnalyzer" => {
                    for (field, name) in object(key, value)? {
                        request.analyzers.insert(field.clone(), string(field, name)?);
                    }
                }
                "filter" => request.filter = Some(Filter::parse(value)?),
                _ => return Err(unknown(key)),
            }
        }
        Ok(request)
    }
}

impl Filter {
    fn parse(json: &Value) -> Result<Self> {
        let mut rest = object("filter", json)?.clone();
        let mut take = |key: &str, default: u64| {
            rest.remove(key).map_or(Ok(default), |value| integer(key, &value).map(|number| number.max(0) as u64))
        };
        let filter = Self {
            count: take("max_num_terms", 25)? as usize,
            term_freq: take("min_term_freq", 0)?..=take("max_term_freq", u64::MAX)?,
            doc_freq: take("min_doc_freq", 0)?.max(1)..=take("max_doc_freq", u64::MAX)?,
            length: take("min_word_length", 0)?
                ..=Some(take("max_word_length", 0)?).filter(|most| *most > 0).unwrap_or(u64::MAX),
        };
        rest.keys().next().map_or(Ok(filter), |key| Err(unknown(key)))
    }
}
