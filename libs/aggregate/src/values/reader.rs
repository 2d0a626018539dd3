//! Reads one field's values for batches of documents.

use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;

use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_resources::Budget;
use shoal_rows::{FieldId, FrequencyFilter, sortable};
use shoal_segment::{Block, COLUMN_BLOCK, Column, DocId, LiveSegment, Shape, Snapshot, Terms};

use super::Dictionary;
use super::computed::Computed;
use super::dictionary::ordinals_under;
use crate::batch::{BATCH, Batch, Docs, Owners, Picked, has_doc};
use crate::collector::Run;

/// What a value takes in the buffers of a reader and of the collector that it feeds.
const BYTES_PER_VALUE: usize = 96;
/// A block with no more values than this is decoded whole.
const MOST_AT_ONCE: u32 = 8 * BATCH as u32;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// The value of documents that have none.
pub enum Missing {
    /// It gets the ordinal after a segment's last.
    Term(Box<[u8]>),
    /// As the reader gives it.
    Number(u64),
}

/// Where values come from, and what is done to them.
#[derive(Default)]
pub struct Origin<'a> {
    pub field: Option<FieldId>,
    pub has_terms: bool,
    /// For a text field, whose column is made on first use.
    pub fielddata: Option<(FrequencyFilter, &'a Budget)>,
    /// For a key of a `flat_object`, what its terms start with.
    pub prefix: Rc<[u8]>,
    /// Whether nanoseconds become milliseconds.
    pub is_in_nanos: bool,
    /// Turns values into doubles, where the column cannot hold `missing`.
    pub widened_from: Option<NumberCodec>,
    pub missing: Option<Missing>,
    pub computed: Option<Box<Computed<'a>>>,
}

impl Origin<'_> {
    fn converts(&self) -> bool {
        self.is_in_nanos || self.widened_from.is_some()
    }

    /// Keeps the order of values.
    #[inline]
    fn convert(&self, mut value: u64) -> u64 {
        if self.is_in_nanos {
            value = sortable::from_i64(sortable::to_i64(value).div_euclid(NANOS_PER_MILLI));
        }
        self.widened_from.map_or(value, |codec| sortable::from_f64(codec.to_f64(value)))
    }
}

/// One value for each entry of `batch`.
pub struct Entries<'a> {
    pub batch: Batch<'a>,
    pub values: &'a [u64],
    /// Whether a document with one owner may have several entries. They are neighbours, and their values ascend.
    pub repeats: bool,
}

impl Entries<'_> {
    /// Whether the entry before this one is of the same document and owner.
    #[inline]
    pub fn follows_its_like(&self, entry: usize) -> bool {
        let same_owner = || match self.batch.owners {
            Owners::One(_) => true,
            Owners::Each { owners, .. } => owners[entry] == owners[entry - 1],
        };
        self.repeats && entry > 0 && self.batch.doc(entry) == self.batch.doc(entry - 1) && same_owner()
    }

    /// Sorts what was derived from the values of each document. `derived` has one for each entry.
    pub fn sort_within_documents<T>(&self, derived: &mut [T], compare: fn(&T, &T) -> Ordering) {
        let mut start = 0;
        for end in (1..=derived.len()).take_while(|_| self.repeats) {
            if end == derived.len() || !self.follows_its_like(end) {
                derived[start..end].sort_unstable_by(compare);
                start = end;
            }
        }
    }
}

pub struct Reader<'a> {
    pub(super) origin: Origin<'a>,
    /// `missing`, as a value of the current segment.
    filler: Option<u64>,
    column: Option<Column<'a>>,
    /// With a prefix, the ordinals of the current segment that have it.
    window: Option<Range<u64>>,
    values: Vec<u64>,
    places: Vec<u32>,
    indices: Vec<u32>,
    picked: Picked,
    /// How many values the buffers have been paid for.
    charged: usize,
}

impl<'a> Reader<'a> {
    pub fn new(origin: Origin<'a>) -> Self {
        let (values, places, indices, picked) = Default::default();
        Self { origin, filler: None, column: None, window: None, values, places, indices, picked, charged: 2 * BATCH }
    }

    pub fn has_missing(&self) -> bool {
        self.origin.missing.is_some()
    }

    /// Whether values are ordinals that ascend with their terms, apart from that of `missing`.
    pub fn has_stored_terms(&self) -> bool {
        self.origin.has_terms && self.origin.computed.is_none()
    }

    /// Whether a document has a value exactly where its block says so.
    pub fn follows_column(&self) -> bool {
        self.origin.computed.is_none() && self.origin.prefix.is_empty()
    }

    /// Whether values are given just as the column holds them.
    pub fn is_plain(&self) -> bool {
        self.follows_column() && !self.has_missing() && !self.origin.converts()
    }

    /// A guess at how many distinct values the shard has. Zero for a script, of which nothing is known.
    pub fn variety(&self, snapshot: &'a Snapshot) -> Result<u64> {
        let Some(field) = self.origin.field.filter(|_| self.origin.computed.is_none()) else { return Ok(0) };
        snapshot.segments.iter().try_fold(0, |most, live| {
            let span = live.segment.column_bounds(field).map_or(0, |(min, max)| max.saturating_sub(min));
            let here = if self.origin.has_terms {
                self.dictionary(live)?.len() as u64
            } else {
                span.min(live.segment.num_docs().into())
            };
            Ok(here.max(most))
        })
    }

    pub fn enter(&mut self, live: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.column = match (self.origin.field, self.origin.fielddata) {
            (Some(field), Some((filter, budget))) => live.segment.uninverted(field, filter, budget)?,
            (Some(field), None) => live.segment.column(field)?,
            (None, _) => None,
        };
        let terms = self.terms(live)?;
        let ordinals = terms.map_or(0..0, |terms| ordinals_under(&terms, &self.origin.prefix));
        self.window = (!self.origin.prefix.is_empty()).then(|| ordinals.start.into()..ordinals.end.into());
        self.filler = match (&self.origin.missing, &self.origin.computed) {
            (None, _) => None,
            (Some(Missing::Term(term)), Some(computed)) => Some(computed.intern(term, &mut run.memory)?),
            (Some(Missing::Term(_)), None) => Some(ordinals.len() as u64),
            (Some(Missing::Number(value)), _) => Some(*value),
        };
        let Some(computed) = &mut self.origin.computed else { return Ok(()) };
        computed.raw_terms = Dictionary::stored(terms, self.origin.prefix.clone(), None);
        computed.script.iter_mut().try_for_each(|script| script.enter(live))
    }

    fn terms(&self, live: &'a LiveSegment) -> Result<Option<Terms<'a>>> {
        Ok(self
            .origin
            .field
            .filter(|_| self.origin.has_terms)
            .map(|field| live.segment.terms(field))
            .transpose()?
            .flatten())
    }

    /// What the ordinals of a segment stand for.
    pub fn dictionary(&self, live: &'a LiveSegment) -> Result<Dictionary<'a>> {
        let missing = if let Some(Missing::Term(term)) = &self.origin.missing { Some(&**term) } else { None };
        Ok(match &self.origin.computed {
            Some(computed) => Dictionary::computed(computed.terms.clone()),
            None => Dictionary::stored(self.terms(live)?, self.origin.prefix.clone(), missing),
        })
    }

    pub fn block(&self, batch: Batch) -> Option<Block<'a>> {
        self.column.map(|column| column.block(batch.block())).filter(|block| block.shape != Shape::Empty)
    }

    /// If each document of the batch has exactly one value, two values that they all lie between.
    pub fn bounds(&self, batch: Batch) -> Option<(u64, u64)> {
        match self.block(batch) {
            _ if !self.follows_column() => None,
            None => self.filler.map(|filler| (filler, filler)),
            Some(block) => {
                (block.shape == Shape::Full).then(|| (self.origin.convert(block.min), self.origin.convert(block.max)))
            }
        }
    }

    /// Hands over the values without their documents, which spares finding those.
    pub fn values(
        &mut self,
        batch: Batch,
        run: &mut Run,
        mut sink: impl FnMut(&[u64], &mut Run) -> Result<()>,
    ) -> Result<()> {
        let (Docs::Span { start, end }, true, Some(block)) = (batch.docs, self.is_plain(), self.block(batch)) else {
            return self.entries(batch, run, |entries, run| sink(entries.values, run));
        };
        let indices = block.indices_of_range(start..end);
        for first in indices.clone().step_by(BATCH) {
            self.values.clear();
            block.decode(first..indices.end.min(first.saturating_add(BATCH as u32)), &mut self.values);
            sink(&self.values, run)?;
        }
        Ok(())
    }

    /// Hands over the values with their owners.
    pub fn owned_values(
        &mut self,
        batch: Batch,
        run: &mut Run,
        mut sink: impl FnMut(Owners, &[u64], &mut Run) -> Result<()>,
    ) -> Result<()> {
        match batch.owners {
            Owners::One(_) => self.values(batch, run, |values, run| sink(batch.owners, values, run)),
            Owners::Each { .. } => {
                self.entries(batch, run, |entries, run| sink(entries.batch.owners, entries.values, run))
            }
        }
    }

    /// Hands over the values with their documents and owners, in as many parts as keeps each small.
    pub fn entries(
        &mut self,
        batch: Batch,
        run: &mut Run,
        mut sink: impl FnMut(Entries, &mut Run) -> Result<()>,
    ) -> Result<()> {
        self.values.clear();
        match (self.block(batch), self.filler) {
            (block, _) if !self.follows_column() => return self.one_by_one(block, batch, run, sink),
            (None, None) => return Ok(()),
            (None, Some(filler)) => self.values.resize(batch.len(), filler),
            (Some(block), _) if block.shape == Shape::Full => {
                match batch.docs {
                    Docs::Span { start, end } => block.decode(block.indices_of_range(start..end), &mut self.values),
                    Docs::List(docs) => block.pick(docs.iter().map(|doc| doc % COLUMN_BLOCK), &mut self.values),
                }
                self.convert_all();
            }
            (Some(block), None) if block.shape == Shape::Optional => {
                self.read_optional(&block, batch);
                self.convert_all();
                return self.send(batch, false, run, &mut sink);
            }
            (Some(block), None)
                if let Docs::Span { start, end } = batch.docs
                    && block.value_count <= MOST_AT_ONCE =>
            {
                let indices = block.indices_of_range(start..end);
                self.pay_for(indices.len(), run)?;
                block.decode(indices.clone(), &mut self.values);
                self.convert_all();
                self.places.clear();
                for doc in start..end {
                    self.places.resize((block.indices(doc).end - indices.start) as usize, doc - start);
                }
                return self.send(batch, true, run, &mut sink);
            }
            // With one owner no document comes twice, so the block's values are a bound.
            (Some(block), None)
                if let (Docs::List(docs), Owners::One(_)) = (batch.docs, batch.owners)
                    && block.value_count <= MOST_AT_ONCE =>
            {
                self.pay_for(block.value_count as usize, run)?;
                self.read_listed(&block, docs);
                self.convert_all();
                return self.send(batch, true, run, &mut sink);
            }
            (block, _) => return self.one_by_one(block, batch, run, sink),
        }
        sink(Entries { batch, values: &self.values, repeats: false }, run)
    }

    #[inline]
    fn pay_for(&mut self, values: usize, run: &mut Run) -> Result<()> {
        if values > self.charged {
            run.memory.charge((values - self.charged) * BYTES_PER_VALUE)?;
            self.charged = values;
        }
        Ok(())
    }

    fn convert_all(&mut self) {
        if self.origin.converts() {
            self.values.iter_mut().for_each(|value| *value = self.origin.convert(*value));
        }
    }

    fn read_optional(&mut self, block: &Block, batch: Batch) {
        let present = block.present();
        match batch.docs {
            Docs::Span { start, end } => {
                batch.places_where(&mut self.places, |entry| has_doc(&present, start + entry as u32));
                block.decode(block.indices_of_range(start..end), &mut self.values);
            }
            Docs::List(docs) => self.read_listed(block, docs),
        }
    }

    fn read_listed(&mut self, block: &Block, docs: &[DocId]) {
        block.locate(docs, &mut self.places, &mut self.indices);
        block.pick(self.indices.iter().copied(), &mut self.values);
    }

    fn one_by_one(
        &mut self,
        block: Option<Block>,
        batch: Batch,
        run: &mut Run,
        mut sink: impl FnMut(Entries, &mut Run) -> Result<()>,
    ) -> Result<()> {
        let mut repeats = false;
        self.places.clear();
        if let Some(script) = self.origin.computed.as_mut().and_then(|computed| computed.script.as_mut()) {
            script.start(batch)?;
        }
        for entry in 0..batch.len() {
            let start = self.values.len();
            let stored = block.iter().flat_map(|block| block.indices(batch.doc(entry)).map(|index| block.value(index)));
            match &self.window {
                Some(window) => {
                    self.values.extend(stored.filter(|value| window.contains(value)).map(|value| value - window.start))
                }
                None => self.values.extend(stored.map(|value| self.origin.convert(value))),
            }
            if let Some(computed) = &mut self.origin.computed {
                let raw = self.values.split_off(start);
                computed.read(batch, entry, raw.into_iter(), &mut self.values, &mut run.memory)?;
            }
            if self.values.len() == start {
                self.values.extend(self.filler);
            }
            self.pay_for(self.values.len(), run)?;
            repeats |= self.values.len() > start + 1;
            self.places.resize(self.values.len(), entry as u32);
            if self.values.len() >= BATCH {
                self.send(batch, repeats, run, &mut sink)?;
            }
        }
        self.send(batch, repeats, run, &mut sink)
    }

    /// Empties `values` and `places` into the sink.
    fn send(
        &mut self,
        batch: Batch,
        repeats: bool,
        run: &mut Run,
        sink: &mut impl FnMut(Entries, &mut Run) -> Result<()>,
    ) -> Result<()> {
        if !self.values.is_empty() {
            run.cancel.check()?;
            sink(Entries { batch: batch.pick(&self.places, &mut self.picked), values: &self.values, repeats }, run)?;
        }
        self.values.clear();
        self.places.clear();
        Ok(())
    }
}
