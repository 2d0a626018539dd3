//! What a segment's bytes are for, told from its directory alone.

use shoal_rows::FieldId;

use crate::Segment;
use crate::directory::{FieldEntry, NormsEntry, StoreRun};

impl Segment {
    /// Every segment has this format, since there has been no other.
    pub const FORMAT: u32 = crate::file::VERSION;

    pub fn dictionary_bytes(&self, field: FieldId) -> u64 {
        self.entry(field).map_or(0, dictionary_bytes)
    }

    /// The rest of the file is postings, checksums and the directory.
    pub fn part_bytes(&self) -> [(&'static str, u64); 4] {
        let of_fields = |bytes: fn(&FieldEntry) -> u64| self.directory.fields.iter().map(bytes).sum();
        let norms = |entry: &FieldEntry| match &entry.norms {
            None => 0,
            Some(NormsEntry::Dense(span)) => span.len,
            Some(NormsEntry::Sparse(column)) => column.span.len,
        };
        let sources = |run: &StoreRun| u64::from(run.dictionary_len) + u64::from(run.blocks_len);
        [
            ("columns", of_fields(|entry| entry.column.span.len)),
            ("dictionaries", of_fields(dictionary_bytes)),
            ("norms", of_fields(norms)),
            ("sources", self.directory.store.iter().map(sources).sum()),
        ]
    }
}

fn dictionary_bytes(entry: &FieldEntry) -> u64 {
    entry.terms.as_ref().map_or(0, |terms| terms.dictionary.len)
}
