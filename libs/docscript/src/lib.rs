//! Runs scripts on the documents of a segment: `doc[...]` reads its columns, and `params._source` its row store.

mod values;

use shoal_mapping::Mapping;
use shoal_model::{Error, Result};
use shoal_resources::Budget;
use shoal_rows::FieldId;
use shoal_script::{Compiled, Document, Runner, Value};
use shoal_segment::{DocId, Segment, StoreReader};
use values::Values;

/// Takes documents in any order, and is fastest when they ascend.
pub struct DocScript<'a> {
    runner: Runner,
    document: SegmentDocument<'a>,
}

struct SegmentDocument<'a> {
    mapping: &'a Mapping,
    index_name: &'a str,
    segment: &'a Segment,
    budget: Budget,
    doc: DocId,
    /// Those that the script has read so far.
    fields: Vec<(Box<str>, Values<'a>)>,
    store: StoreReader<'a>,
    /// The last one that was parsed.
    source: Option<(DocId, Value)>,
}

impl<'a> DocScript<'a> {
    pub fn open(script: &Compiled, mapping: &'a Mapping, index_name: &'a str, segment: &'a Segment) -> Result<Self> {
        let (budget, store) = (script.budget().clone(), segment.store());
        let document =
            SegmentDocument { mapping, index_name, segment, budget, doc: 0, fields: Vec::new(), store, source: None };
        Ok(Self { runner: script.runner()?, document })
    }

    pub fn set(&mut self, variable: &str, value: Value) {
        self.runner.set(variable, value);
    }

    #[inline]
    pub fn run(&mut self, doc: DocId, score: f32) -> Result<Value> {
        self.document.doc = doc;
        self.runner.run_on(&mut self.document, score)
    }

    pub fn matches(&mut self, doc: DocId) -> Result<bool> {
        Ok(self.run(doc, 0.0)?.as_bool() == Some(true))
    }

    #[inline]
    pub fn number(&mut self, doc: DocId, score: f32) -> Result<f64> {
        self.run(doc, score)?.to_double()
    }
}

fn parse(json: &[u8]) -> Result<Value> {
    let json = serde_json::from_slice(json)
        .map_err(|error| Error::illegal_argument(format!("cannot read the document: {error}")))?;
    Ok(Value::from_json(&json))
}

fn unmapped(name: &str) -> Error {
    Error::illegal_argument(format!("No field found for [{name}] in mapping"))
}

impl Document for SegmentDocument<'_> {
    fn has_field(&self, name: &str) -> bool {
        name == "_index" || self.mapping.field(name).is_some()
    }

    fn field(&mut self, name: &str) -> Result<usize> {
        if let Some(known) = self.fields.iter().position(|(known, _)| **known == *name) {
            return Ok(known);
        }
        let values = match self.mapping.field(name) {
            _ if name == "_index" => Values::constant(self.index_name),
            Some(field) => Values::open(field, self.segment, &self.budget)?,
            None => return Err(unmapped(name)),
        };
        self.fields.push((name.into(), values));
        Ok(self.fields.len() - 1)
    }

    #[inline]
    fn count(&mut self, field: usize) -> usize {
        self.fields[field].1.count(self.doc)
    }

    #[inline]
    fn value(&mut self, field: usize, index: usize) -> Option<Value> {
        self.fields[field].1.get(self.doc, index)
    }

    fn source(&mut self) -> Result<Value> {
        if let Some((_, source)) = self.source.as_ref().filter(|(doc, _)| *doc == self.doc) {
            return Ok(source.clone());
        }
        let stored = self.store.get(self.doc)?.source;
        let source = match self.mapping.visible_source(stored)?.filter(|json| !json.is_empty()) {
            Some(json) => {
                let _parsing = self.budget.try_reserve(json.len() * shoal_script::BYTES_PER_JSON_BYTE, "script")?;
                parse(&json)?
            }
            None => Value::new_map(),
        };
        Ok(self.source.insert((self.doc, source)).1.clone())
    }

    fn stored(&mut self, name: &str) -> Result<Vec<Value>> {
        let field = self.mapping.field(name).ok_or_else(|| unmapped(name))?;
        if field.id == FieldId::ID || field.id == FieldId::ROUTING {
            let term = self.segment.keyword(field.id, self.doc)?;
            return Ok(Vec::from_iter(term.map(|term| String::from_utf8_lossy(&term).as_ref().into())));
        }
        self.store.get(self.doc)?.fields().filter(|(id, _)| *id == field.id).map(|(_, json)| parse(json)).collect()
    }

    fn identity(&mut self) -> Result<u64> {
        let id = self.segment.keyword(FieldId::ID, self.doc)?.unwrap_or_default();
        Ok(xxhash_rust::xxh3::xxh3_64(&[self.index_name.as_bytes(), &id].concat()))
    }
}
