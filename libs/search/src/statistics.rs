//! The statistics that scores depend on. They count deleted documents, as Lucene's do.

use shoal_dsl::query::{FieldStatistics, Statistics};
use shoal_mapping::{Field, FieldKind};
use shoal_model::Result;
use shoal_rows::{FieldId, sortable};
use shoal_segment::{Column, Snapshot, TermInfo};

use crate::ShardContext;

/// A term, looked up once for the whole search.
pub struct FoundTerm {
    /// By the segment's place in the snapshot.
    pub in_segments: Vec<Option<TermInfo>>,
}

impl FoundTerm {
    pub fn find(snapshot: &Snapshot, field: FieldId, term: &[u8]) -> Result<Self> {
        Self::find_except(snapshot, field, term, &[])
    }

    /// Takes the term to be absent from the segments that are `ruled_out`.
    pub fn find_except(snapshot: &Snapshot, field: FieldId, term: &[u8], ruled_out: &[bool]) -> Result<Self> {
        let lookups = snapshot.segments.iter().enumerate().map(|(place, live)| match ruled_out.get(place) {
            Some(true) => Ok(None),
            _ => Ok(live.segment.terms(field)?.and_then(|all| all.get(term))),
        });
        Ok(Self { in_segments: lookups.collect::<Result<_>>()? })
    }

    pub fn is_absent(&self) -> bool {
        self.in_segments.iter().all(Option::is_none)
    }

    pub fn doc_freq(&self) -> u64 {
        self.in_segments.iter().flatten().map(|info| u64::from(info.doc_freq)).sum()
    }
}

/// The one source of the statistics of a plan: those supplied for all shards, or else the shard's own.
pub struct Counts<'a> {
    snapshot: &'a Snapshot,
    supplied: Option<&'a Statistics>,
    /// If set, takes down whatever is asked for.
    pub recorded: Option<Statistics>,
}

impl<'a> Counts<'a> {
    pub fn new(context: &ShardContext<'a>) -> Self {
        Self { snapshot: context.snapshot, supplied: context.statistics, recorded: None }
    }

    pub fn recording(context: &ShardContext<'a>) -> Self {
        let recorded = Statistics { max_doc: max_doc(context.snapshot), ..Statistics::default() };
        Self { snapshot: context.snapshot, supplied: None, recorded: Some(recorded) }
    }

    pub fn max_doc(&self) -> u64 {
        self.supplied.map_or_else(|| max_doc(self.snapshot), |all| all.max_doc)
    }

    pub fn field(&mut self, field: &Field) -> Result<FieldStatistics> {
        if let Some((statistics, _)) = self.supplied.and_then(|all| all.fields.get(&field.name)) {
            return Ok(*statistics);
        }
        let mut sums = FieldStatistics::default();
        for live in &self.snapshot.segments {
            let (doc_count, total_tokens) = match (&field.kind, live.segment.terms(field.id)?) {
                (FieldKind::Boolean, _) => live.segment.column(field.id)?.map_or((0, 0), flag_counts),
                (_, terms) => terms.map_or((0, 0), |terms| (terms.doc_count(), terms.total_tokens())),
            };
            sums.doc_count += u64::from(doc_count);
            sums.total_tokens += total_tokens;
        }
        if let Some(recorded) = &mut self.recorded {
            recorded.fields.entry(field.name.clone()).or_default().0 = sums;
        }
        Ok(sums)
    }

    /// Takes the number of the shard's own documents that have the term.
    pub fn doc_freq(&mut self, field: &Field, term: &[u8], own: u64) -> Result<u64> {
        if self.recorded.is_some() {
            self.field(field)?;
        }
        let key = || String::from_utf8_lossy(term);
        if let Some((_, terms)) = self.recorded.as_mut().and_then(|all| all.fields.get_mut(&field.name)) {
            terms.insert(key().into_owned(), own);
        }
        let supplied = self.supplied.and_then(|all| all.fields.get(&field.name)?.1.get(key().as_ref()));
        Ok(supplied.map_or(own, |&doc_freq| doc_freq.max(own)))
    }

    pub fn term(&mut self, field: &Field, term: &[u8]) -> Result<(FoundTerm, u64)> {
        let found = FoundTerm::find(self.snapshot, field.id, term)?;
        let doc_freq = self.doc_freq(field, term, found.doc_freq())?;
        Ok((found, doc_freq))
    }

    /// OpenSearch indexes a boolean as a term, and scores it as it would a word.
    pub fn flag(&mut self, field: &Field, value: bool) -> Result<u64> {
        let mut own = 0;
        for live in &self.snapshot.segments {
            own += live.segment.column(field.id)?.map_or(0, |column| having(column, value));
        }
        self.doc_freq(field, if value { b"T" } else { b"F" }, own)
    }
}

pub fn max_doc(snapshot: &Snapshot) -> u64 {
    snapshot.segments.iter().map(|live| u64::from(live.segment.num_docs())).sum()
}

fn having(column: Column<'_>, value: bool) -> u64 {
    let value = sortable::from_i64(value.into());
    let masks = (0..column.num_blocks()).flat_map(|block| column.block(block).matching(value, value, None));
    masks.map(|word| u64::from(word.count_ones())).sum()
}

fn flag_counts(column: Column<'_>) -> (u32, u64) {
    let is_single = column.is_single_valued();
    (column.doc_count(), if is_single { column.value_count() } else { having(column, true) + having(column, false) })
}
