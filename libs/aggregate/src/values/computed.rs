//! Values that a script gives, and numbers that are read as text.

use std::cell::RefCell;
use std::rc::Rc;

use shoal_docscript::DocScript;
use shoal_mapping::{NumberCodec, ip};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::sortable;
use shoal_script::{Compiled, Value};
use shoal_search::ShardContext;
use shoal_segment::LiveSegment;

use super::{Dictionary, Interner, ScoreReader};
use crate::batch::Batch;
use crate::memory::Memory;

/// A script, ready for the documents of a batch.
pub struct Scripted<'a> {
    compiled: Compiled,
    context: &'a ShardContext<'a>,
    open: Option<DocScript<'a>>,
    reader: ScoreReader<'a>,
    scores: Vec<f32>,
}

impl<'a> Scripted<'a> {
    pub fn new(compiled: Compiled, context: &'a ShardContext<'a>, reader: ScoreReader<'a>) -> Self {
        Self { compiled, context, open: None, reader, scores: Vec::new() }
    }

    pub fn enter(&mut self, live: &'a LiveSegment) -> Result<()> {
        self.open =
            Some(DocScript::open(&self.compiled, self.context.mapping, &self.context.index.name, &live.segment)?);
        self.reader.enter(live)
    }

    pub fn start(&mut self, batch: Batch) -> Result<()> {
        self.reader.read(batch, &mut self.scores)
    }

    /// For an entry of the batch that was started last.
    pub fn run(&mut self, batch: Batch, entry: usize, variable: Option<(&str, Value)>) -> Result<Value> {
        let Some(script) = &mut self.open else { return Ok(Value::Null) };
        if let Some((name, value)) = variable {
            script.set(name, value);
        }
        script.run(batch.doc(entry), self.scores[entry])
    }
}

/// What the field holds whose values are changed one by one.
#[derive(Clone, Copy)]
pub enum Raw {
    Text,
    Addresses,
    Numbers(NumberCodec),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Text,
    Addresses,
    Long,
    Double,
}

pub struct Computed<'a> {
    /// Without one, a value only changes its type.
    pub script: Option<Scripted<'a>>,
    /// None if there is no field, and the script runs once for each document.
    pub raw: Option<Raw>,
    pub raw_terms: Dictionary<'a>,
    pub output: Output,
    pub terms: Rc<RefCell<Interner>>,
}

impl Computed<'_> {
    /// Appends the values of one entry, ascending. `raw` are those that it has in the field.
    pub fn read(
        &mut self,
        batch: Batch,
        entry: usize,
        raw: impl Iterator<Item = u64>,
        values: &mut Vec<u64>,
        memory: &mut Memory,
    ) -> Result<()> {
        let start = values.len();
        let Some(kind) = self.raw else {
            let result = self.script.as_mut().map_or(Ok(Value::Null), |script| script.run(batch, entry, None))?;
            for item in result.items().iter().filter(|item| !item.is_null()) {
                let value = self.encode(item, memory)?;
                memory.push(values, value)?;
            }
            values[start..].sort_unstable();
            return Ok(());
        };
        for raw in raw {
            let given = match kind {
                Raw::Text => Value::from(&*String::from_utf8_lossy(self.raw_terms.term(raw as usize))),
                Raw::Addresses => Value::from(&*ip::to_text(self.raw_terms.term(raw as usize))),
                Raw::Numbers(NumberCodec::I64) if self.output != Output::Double => Value::from(sortable::to_i64(raw)),
                Raw::Numbers(codec) => Value::from(codec.to_f64(raw)),
            };
            let result = match &mut self.script {
                Some(script) => script.run(batch, entry, Some(("_value", given)))?,
                None => given,
            };
            if !result.is_null() {
                values.push(self.encode(&result, memory)?);
            }
        }
        values[start..].sort_unstable();
        Ok(())
    }

    pub fn intern(&self, term: &[u8], memory: &mut Memory) -> Result<u64> {
        Ok(self.terms.borrow_mut().id(term, memory, || true)?.unwrap_or_default().into())
    }

    fn encode(&self, value: &Value, memory: &mut Memory) -> Result<u64> {
        let double = || {
            value.to_double().map_err(|cause| {
                let text = value.to_text().unwrap_or_default();
                Error::new(
                    ErrorKind::AggregationExecution,
                    format!("Unsupported script value [{text}], expected a number, date, or boolean"),
                )
                .caused_by(cause)
            })
        };
        match (self.output, value) {
            (Output::Text, _) => self.intern(value.to_text()?.as_bytes(), memory),
            (Output::Addresses, _) => self.intern(&ip::parse(&value.to_text()?)?, memory),
            (Output::Long, Value::Long(whole)) => Ok(sortable::from_i64(*whole)),
            (Output::Long, _) => Ok(sortable::from_i64(double()? as i64)),
            (Output::Double, _) => Ok(sortable::from_f64(double()?)),
        }
    }
}
