//! From a document's JSON to its row, in one pass that also proves the JSON fit to be spliced into responses.

mod children;
mod faults;
mod guess;
mod keys;
mod new_fields;
mod output;
mod positions;
mod special;
mod suggestions;
mod walk;

use serde_json::Value;
use shoal_model::{Error, Result};

use crate::Mapping;
use crate::timestamp::Timestamp;
use children::Children;
use keys::{KeyOrder, KeyStack};
use new_fields::Update;
use positions::Positions;
use walk::Mode;

#[derive(Debug, PartialEq)]
pub enum Parsed {
    /// One row was appended.
    Row,
    /// Nothing was appended. The document is valid once this has been given to [`Mapping::add_dynamic`].
    NeedsFields(Value),
}

/// Refuses a query that could not be run under a mapping.
pub type QueryCheck = fn(&Mapping, &Value) -> Result<()>;

/// Keep one for many documents: it reuses its buffers, and learns the order of their keys.
pub struct DocumentParser<'m> {
    mapping: &'m Mapping,
    order: KeyOrder,
    keys: KeyStack,
    positions: Positions,
    children: Children,
    /// For strings that have escapes.
    unescaped: Vec<u8>,
    /// For the JSON of a stored value.
    stored: Vec<u8>,
    query_check: Option<QueryCheck>,
    timestamp: Option<Timestamp<'m>>,
    /// Of the last document.
    is_join_child: bool,
}

impl<'m> DocumentParser<'m> {
    pub fn new(mapping: &'m Mapping) -> Self {
        Self {
            mapping,
            order: KeyOrder::new(&mapping.layout),
            keys: KeyStack::default(),
            positions: Positions::new(&mapping.layout),
            children: Children::default(),
            unescaped: Vec::new(),
            stored: Vec::new(),
            query_check: None,
            timestamp: mapping.timestamp().ok().flatten(),
            is_join_child: false,
        }
    }

    /// Without this, any object is taken for a percolator's query.
    pub fn check_queries_with(&mut self, check: QueryCheck) {
        self.query_check = Some(check);
    }

    /// Appends to `rows` only when it gives [`Parsed::Row`].
    pub fn parse(&mut self, id: &str, source: &[u8], rows: &mut Vec<u8>) -> Result<Parsed> {
        match self.validate(id, source, rows)? {
            None => Ok(Parsed::Row),
            Some(update) => self.complete(update, id, source).map(Parsed::NeedsFields),
        }
    }

    /// Refuses the document that was parsed last if it needs a routing value and has none.
    pub fn check_routing(&self, routing: Option<&str>) -> Result<()> {
        match self.mapping.join().filter(|_| self.is_join_child && routing.is_none()) {
            Some(join) => Err(faults::unparsable(Error::illegal_argument(format!(
                "[routing] is missing for join field [{}]",
                join.name
            )))),
            None => Ok(()),
        }
    }

    /// Appends the row of a document that a primary has accepted, perhaps under an older mapping or wider limits. A
    /// value that this mapping has no place for stays out of the row.
    pub fn parse_accepted(&mut self, id: &str, source: &[u8], rows: &mut Vec<u8>) -> Result<()> {
        match self.validate(id, source, rows) {
            Ok(None) => Ok(()),
            _ => self.walk(id, source, rows, Mode::Tolerate).map(drop),
        }
    }

    #[inline]
    fn validate(&mut self, id: &str, source: &[u8], rows: &mut Vec<u8>) -> Result<Option<Update>> {
        let start = rows.len();
        let mut parsed = self.walk(id, source, rows, Mode::Validate);
        if let (Ok(None), Some(timestamp)) = (&parsed, self.timestamp) {
            parsed = timestamp.check(&rows[start..]).map(|()| None).map_err(faults::unparsable);
        }
        if !matches!(parsed, Ok(None)) {
            rows.truncate(start);
        }
        parsed
    }

    /// What a template defines may refuse the document or need more fields, so the document is read again under it.
    #[cold]
    fn complete(&self, mut update: Update, id: &str, source: &[u8]) -> Result<Value> {
        while !update.is_final {
            let draft = self.mapping.add_dynamic_under(&update.to_json(), self.mapping.defaults.clone())?;
            let mut parser = DocumentParser { query_check: self.query_check, ..DocumentParser::new(&draft) };
            let Some(later) = parser.validate(id, source, &mut Vec::new())? else { break };
            let known = update.properties.len();
            update.extend(later);
            if update.properties.len() == known {
                return Err(faults::unparsable(Error::illegal_argument(
                    "a dynamic template does not define the field that it matches",
                )));
            }
        }
        Ok(update.to_json())
    }
}
