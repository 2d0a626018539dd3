//! Turning rows into a segment.

mod inverter;
mod term_table;

use std::io::Write;

use inverter::Inverter;
use shoal_model::{PrimaryTerm, Result, SeqNo};
use shoal_rows::{Entry, FieldId, KeywordOptions, Row};

use crate::column::ColumnWriter;
use crate::directory::{Directory, FieldEntry};
use crate::file::FileWriter;
use crate::store::StoreWriter;
use crate::{DocId, varint};

/// What the engine knows about a document, beside its content.
#[derive(Clone, Copy, Debug)]
pub struct Identity<'a> {
    pub id: &'a str,
    pub routing: Option<&'a str>,
    pub seq_no: SeqNo,
    pub term: PrimaryTerm,
    pub version: u64,
    /// What [`FieldId::ORIGIN_SEQ_NO`] and [`FieldId::MOVED_FROM`] hold.
    pub origin: Option<(SeqNo, PrimaryTerm)>,
    pub moved_from: Option<&'a str>,
}

impl<'a> Identity<'a> {
    /// Of a document that belongs to no shard.
    pub fn first(id: &'a str, seq_no: u64) -> Self {
        let (seq_no, term) = (SeqNo(seq_no), PrimaryTerm(1));
        Self { id, routing: None, seq_no, term, version: 1, origin: None, moved_from: None }
    }
}

#[derive(Default)]
pub struct SegmentBuilder {
    num_docs: u32,
    /// By field number. A field is in one of the two, as the mapping gives it one type for good.
    numbers: Vec<Numbers>,
    inverters: Vec<Option<Box<Inverter>>>,
    store: StoreWriter,
    stored_fields: Vec<u8>,
}

#[derive(Default)]
struct Numbers {
    docs: Vec<DocId>,
    values: Vec<u64>,
}

impl SegmentBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next document, after the nested children that its row holds. Returns its own number.
    pub fn add(&mut self, identity: Option<&Identity<'_>>, row: Row<'_>, source: &[u8]) -> Result<DocId> {
        for (field, entry) in row {
            match entry {
                Entry::Number(value) => self.add_number(field, value),
                Entry::Keyword(options, term) => self.add_keyword(field, options, term),
                Entry::Text(options, tokens) => {
                    slot(&mut self.inverters, field)
                        .get_or_insert_with(|| Inverter::text(options))
                        .add_text(self.num_docs, tokens);
                }
                Entry::Stored(json) => {
                    varint::write(&mut self.stored_fields, field.0.into());
                    varint::write_sized(&mut self.stored_fields, json);
                }
                Entry::EndOfChild => _ = self.end_document(&[])?,
            }
        }
        if let Some(identity) = identity {
            self.add_keyword(FieldId::ID, KeywordOptions::ALL, identity.id.as_bytes());
            if let Some(routing) = identity.routing {
                self.add_keyword(FieldId::ROUTING, KeywordOptions::ALL, routing.as_bytes());
            }
            self.add_number(FieldId::SEQ_NO, identity.seq_no.0);
            self.add_number(FieldId::PRIMARY_TERM, identity.term.0);
            self.add_number(FieldId::VERSION, identity.version);
            if let Some((seq_no, term)) = identity.origin {
                self.add_number(FieldId::ORIGIN_SEQ_NO, seq_no.0);
                self.add_number(FieldId::ORIGIN_TERM, term.0);
            }
            if let Some(routing) = identity.moved_from {
                self.add_keyword(FieldId::MOVED_FROM, KeywordOptions::ALL, routing.as_bytes());
            }
        }
        self.end_document(source)
    }

    #[inline]
    fn end_document(&mut self, source: &[u8]) -> Result<DocId> {
        self.store.push(source, &self.stored_fields)?;
        self.stored_fields.clear();
        self.num_docs += 1;
        Ok(self.num_docs - 1)
    }

    #[inline]
    fn add_number(&mut self, field: FieldId, value: u64) {
        let numbers = slot(&mut self.numbers, field);
        numbers.docs.push(self.num_docs);
        numbers.values.push(value);
    }

    #[inline]
    fn add_keyword(&mut self, field: FieldId, options: KeywordOptions, term: &[u8]) {
        let inverter = slot(&mut self.inverters, field).get_or_insert_with(|| Inverter::keyword(options));
        inverter.add_keyword(self.num_docs, term);
    }

    pub fn finish(self, out: &mut dyn Write) -> Result<()> {
        let mut file = FileWriter::new(out);
        let store = self.store.finish(&mut file)?;
        let mut fields = Vec::new();
        for (field, numbers) in (0..).zip(self.numbers).filter(|(_, numbers)| !numbers.docs.is_empty()) {
            let mut column = ColumnWriter::new(&mut file, self.num_docs);
            numbers.docs.into_iter().zip(numbers.values).try_for_each(|(doc, value)| column.push(doc, value))?;
            fields.push(FieldEntry { field, column: column.finish()?, terms: None, norms: None });
        }
        for (field, inverter) in (0..).zip(self.inverters) {
            fields.extend(inverter.map(|inverter| inverter.write(field, self.num_docs, &mut file)).transpose()?);
        }
        fields.sort_unstable_by_key(|entry| entry.field);
        assert!(fields.is_sorted_by(|a, b| a.field < b.field), "a field has both numbers and terms");
        Directory { num_docs: self.num_docs, fields, store }.finish_file(file)
    }
}

#[inline]
fn slot<T: Default>(slots: &mut Vec<T>, field: FieldId) -> &mut T {
    let index = field.0 as usize;
    if index >= slots.len() {
        slots.resize_with(index + 1, T::default);
    }
    &mut slots[index]
}
