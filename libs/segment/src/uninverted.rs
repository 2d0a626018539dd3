//! `fielddata`: the terms of each document in a text field, worked out from its postings when first wanted.

use std::sync::OnceLock;

use shoal_model::Result;
use shoal_resources::{Budget, Reservation};
use shoal_rows::{FieldId, FrequencyFilter};

use crate::column::ColumnWriter;
use crate::directory::ColumnEntry;
use crate::file::{File, FileWriter};
use crate::{Column, DocId, NO_MORE_DOCS, Segment, Terms};

/// A list that only grows, so that its columns can be lent for as long as the segment lives.
pub(crate) type UninvertedList = OnceLock<Box<Uninverted>>;

pub(crate) struct Uninverted {
    key: (FieldId, FrequencyFilter),
    file: File,
    column: ColumnEntry,
    memory: Reservation,
    next: UninvertedList,
}

impl Segment {
    /// A column of ordinals into the terms of a text field. It is charged to `budget` until the segment is dropped.
    pub fn uninverted(&self, field: FieldId, filter: FrequencyFilter, budget: &Budget) -> Result<Option<Column<'_>>> {
        let Some(terms) = self.terms(field)? else { return Ok(None) };
        let (mut list, mut built) = (&self.keeper().uninverted, None);
        loop {
            match list.get() {
                Some(found) if found.key == (field, filter) => {
                    return Column::open(&found.file, &found.column, self.num_docs()).map(Some);
                }
                Some(other) => list = &other.next,
                None => {
                    let ours = built.map_or_else(|| self.uninvert(terms, (field, filter), budget), Ok)?;
                    built = list.set(ours).err();
                }
            }
        }
    }

    /// The memory of each column that has been worked out so far.
    pub fn uninverted_bytes(&self) -> impl Iterator<Item = (FieldId, u64)> {
        let all = std::iter::successors(self.uninverted.get(), |built| built.next.get());
        all.map(|built| (built.key.0, built.memory.bytes() as u64))
    }

    fn uninvert(&self, terms: Terms<'_>, key: (FieldId, FrequencyFilter), budget: &Budget) -> Result<Box<Uninverted>> {
        let frequencies = key.1.doc_frequencies(terms.doc_count());
        let kept = || {
            let mut cursor = terms.cursor();
            std::iter::from_fn(move || cursor.advance()).filter(|info| frequencies.contains(&info.doc_freq))
        };
        let count: usize = kept().map(|info| info.doc_freq as usize).sum();
        // Eight bytes for each pair while sorting, and at most four for it, and for each document, in the column.
        let mut memory = budget.try_reserve(count * 12 + self.num_docs() as usize * 4, "fielddata")?;
        let mut pairs: Vec<(DocId, u32)> = Vec::with_capacity(count);
        for info in kept() {
            let mut postings = terms.postings(&info)?;
            while postings.doc() != NO_MORE_DOCS {
                pairs.push((postings.doc(), info.ord));
                postings.advance();
            }
        }
        pairs.sort_unstable();

        let mut bytes = Vec::new();
        let mut file = FileWriter::new(&mut bytes);
        let mut writer = ColumnWriter::new(&mut file, self.num_docs());
        pairs.into_iter().try_for_each(|(doc, ord)| writer.push(doc, ord.into()))?;
        let column = writer.finish()?;
        file.finish(&[])?;
        memory.shrink(memory.bytes().saturating_sub(bytes.len()));
        let file = File::open(bytes.into_boxed_slice().into())?;
        Ok(Box::new(Uninverted { key, file, column, memory, next: OnceLock::new() }))
    }
}
