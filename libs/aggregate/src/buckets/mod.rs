//! Aggregations that sort documents into buckets.

mod composite;
mod filters;
mod histogram;
mod join;
mod missing;
mod nested;
mod ordinals;
mod ranges;
mod sampler;
mod significant;
mod terms;
mod top;

use std::collections::BTreeMap;

use shoal_model::Result;
use shoal_reduce::aggs::{Bucket, BucketSet, Key, Partial, too_many_buckets};
use shoal_rows::FieldId;
use shoal_segment::{Column, DocId, LiveSegment};

pub use composite::composite;
pub use filters::filters;
pub use histogram::{auto_date_histogram, date_histogram, histogram, variable_width};
pub use join::{global, join};
pub use missing::missing;
pub use nested::nested;
pub use ranges::{ip_ranges, ranges};
pub use sampler::sampler;
pub use significant::significant;
pub use terms::{grid, multi_terms, rare_terms, terms};

use crate::batch::{Batch, Owners, Picked};
use crate::collector::{NOBODY, Run, Siblings};
use crate::groupers::{Grouper, Ids};
use crate::pairs::Pairs;
use crate::recording::Event;

/// The `_doc_count` of the documents of a segment.
#[derive(Clone, Copy, Default)]
struct DocCounts<'a>(Option<Column<'a>>);

impl<'a> DocCounts<'a> {
    fn open(live: &'a LiveSegment) -> Result<Self> {
        live.segment.column(FieldId::DOC_COUNT).map(Self)
    }

    #[inline]
    fn of(self, doc: DocId) -> u64 {
        self.0.and_then(|column| column.first(doc)).unwrap_or(1)
    }
}

/// A run of one key is counted at once, and its children then add up whole slices.
fn has_long_runs(keys: &[u32]) -> bool {
    const LONG: usize = 48;
    let changes: u32 = keys.iter().zip(keys.iter().skip(1)).map(|(a, b)| u32::from(a != b)).sum();
    changes as usize * LONG < keys.len()
}

/// The buckets of one aggregation under all of its owners. A bucket's number is what owns documents in `children`.
#[derive(Default)]
struct Buckets<'a> {
    pairs: Pairs,
    counts: Vec<u64>,
    doc_counts: DocCounts<'a>,
    children: Siblings<'a>,
    /// Set where each bucket is sure to be in the answer, so that passing the limit can end the search at once.
    limit: Option<usize>,
    /// Set once the counts are final, and only some buckets go on to the children.
    survivors: Option<Survivors>,
    /// The bucket of each entry of the batch in hand.
    numbers: Vec<u32>,
    places: Vec<u32>,
    picked: Picked,
}

#[derive(Default)]
struct Survivors {
    /// By bucket: what the children know it as, or [`NOBODY`].
    owners: Vec<u32>,
    count: u32,
    places: Vec<u32>,
    picked: Picked,
}

impl<'a> Buckets<'a> {
    fn new(children: Siblings<'a>) -> Self {
        Self { children, ..Self::default() }
    }

    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.doc_counts = DocCounts::open(segment)?;
        self.children.enter(segment, run)
    }

    /// Gives the new buckets their counts. One batch can make millions of them, so the limit is checked here.
    fn admit(&mut self, run: &mut Run) -> Result<()> {
        let count = self.pairs.len();
        if let Some(limit) = self.limit.filter(|&limit| count > limit) {
            return Err(too_many_buckets(count, limit));
        }
        run.memory.extend_to(&mut self.counts, count, &0)
    }

    /// Counts documents that the children are not to see. Returns the bucket.
    fn count(&mut self, owner: u32, key: u32, count: u64, run: &mut Run) -> Result<u32> {
        let bucket = self.pairs.number(owner, key, &mut run.memory)?;
        self.admit(run)?;
        self.counts[bucket as usize] += count;
        Ok(bucket)
    }

    fn count_of(&self, number: u32) -> u64 {
        self.counts.get(number as usize).copied().unwrap_or(0)
    }

    /// Whether a number of documents says all that there is to count.
    fn counts_plainly(&self) -> bool {
        self.doc_counts.0.is_none() && self.survivors.is_none()
    }

    /// Puts the whole batch under one key.
    fn add_all(&mut self, batch: Batch, key: u32, run: &mut Run) -> Result<()> {
        match batch.owners {
            Owners::One(owner) if self.counts_plainly() => {
                let bucket = self.count(owner, key, batch.len() as u64, run)?;
                self.children.collect(Batch { owners: Owners::One(bucket), ..batch }, run)
            }
            owners => self.add_pairs(batch, (0..batch.len()).map(|entry| (owners.get(entry), key)), run),
        }
    }

    /// Puts the entries that `wanted` accepts under one key.
    fn add_where(&mut self, batch: Batch, key: u32, run: &mut Run, wanted: impl FnMut(usize) -> bool) -> Result<()> {
        batch.places_where(&mut self.places, wanted);
        match (self.places.len(), batch.owners) {
            (0, _) => Ok(()),
            (all, _) if all == batch.len() => self.add_all(batch, key, run),
            (count, Owners::One(owner)) if self.children.is_empty() && self.counts_plainly() => {
                self.count(owner, key, count as u64, run).map(drop)
            }
            _ => {
                let mut picked = std::mem::take(&mut self.picked);
                self.add_all(batch.pick(&self.places, &mut picked), key, run)?;
                self.picked = picked;
                Ok(())
            }
        }
    }

    fn add(&mut self, batch: Batch, ids: Ids, run: &mut Run) -> Result<()> {
        match (ids, batch.owners) {
            (Ids::All(key), _) => self.add_all(batch, key, run),
            (Ids::Each(keys), Owners::One(_)) if self.counts_plainly() && has_long_runs(keys) => {
                let mut start = 0;
                keys.chunk_by(|a, b| a == b).try_for_each(|alike| {
                    start += alike.len();
                    self.add_all(Batch { docs: batch.docs_of(start - alike.len()..start), ..batch }, alike[0], run)
                })
            }
            (Ids::Each(keys), Owners::One(owner)) => self.add_pairs(batch, keys.iter().map(|&key| (owner, key)), run),
            (Ids::Each(keys), Owners::Each { owners, .. }) => {
                self.add_pairs(batch, owners.iter().copied().zip(keys.iter().copied()), run)
            }
        }
    }

    /// Puts each document under the keys that `grouper` finds for it.
    fn play(&mut self, grouper: &mut (impl Grouper<'a> + ?Sized), event: Event<'a, '_>, run: &mut Run) -> Result<()> {
        if let Event::Enter(segment) = event {
            self.enter(segment, run)?;
        }
        grouper.play(event, run, &mut |batch, ids, run| self.add(batch, ids, run))
    }

    /// `pairs` has the owner and the key of each entry.
    #[inline]
    fn add_pairs(&mut self, batch: Batch, pairs: impl Iterator<Item = (u32, u32)>, run: &mut Run) -> Result<()> {
        self.numbers.resize(batch.len(), 0);
        self.pairs.number_all(pairs, &mut self.numbers, &mut run.memory)?;
        self.add_numbered(batch, run)
    }

    fn add_numbered(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        if let Some(Survivors { owners, count, places, picked }) = &mut self.survivors {
            self.numbers
                .iter_mut()
                .for_each(|number| *number = owners.get(*number as usize).copied().unwrap_or(NOBODY));
            batch.places_where(places, |entry| self.numbers[entry] != NOBODY);
            let renamed = Batch { owners: Owners::Each { owners: &self.numbers, limit: *count }, ..batch };
            return if places.is_empty() { Ok(()) } else { self.children.collect(renamed.pick(places, picked), run) };
        }
        self.admit(run)?;
        let counts = &mut self.counts[..];
        if self.doc_counts.0.is_none() {
            self.numbers.iter().for_each(|&bucket| counts[bucket as usize] += 1);
        } else {
            for (entry, &bucket) in self.numbers.iter().enumerate() {
                counts[bucket as usize] += self.doc_counts.of(batch.doc(entry));
            }
        }
        let owners = Owners::Each { owners: &self.numbers, limit: self.counts.len() as u32 };
        self.children.collect(Batch { owners, ..batch }, run)
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.pairs.group(&mut run.memory)?;
        self.children.finish(run)
    }

    /// The result of one bucket. [`NOBODY`] gives that of a bucket with no documents.
    fn bucket(&self, number: u32, run: &mut Run) -> Result<Bucket> {
        run.memory.charge(2 * size_of::<(Key, Bucket)>())?;
        let renamed = |survivors: &Survivors| survivors.owners.get(number as usize).copied().unwrap_or(NOBODY);
        let children = self.children.partial(self.survivors.as_ref().map_or(number, renamed), run)?;
        Ok(Bucket { count: self.count_of(number), children, ..Bucket::default() })
    }

    /// The result of some buckets, each given by the id of its key and its number.
    fn set(
        &self,
        buckets: impl Iterator<Item = (u32, u32)>,
        key: impl Fn(u32) -> Key,
        run: &mut Run,
    ) -> Result<BucketSet> {
        let mut set = BucketSet::complete(BTreeMap::new());
        for (id, number) in buckets {
            let key = key(id);
            // The first node of the tree has room for eleven, however few it holds.
            run.memory
                .charge(key.heap_bytes() + usize::from(set.buckets.is_empty()) * 11 * size_of::<(Key, Bucket)>())?;
            set.add(key, self.bucket(number, run)?);
        }
        Ok(set)
    }

    /// The result of an aggregation whose request lists its buckets, and whose keys are their positions.
    fn listed(&self, owner: u32, positions: usize, run: &mut Run) -> Result<Partial> {
        let mut numbers = vec![NOBODY; positions];
        self.pairs.of(owner).for_each(|(position, number)| numbers[position as usize] = number);
        // Even without documents, a sub-aggregation may have buckets to show.
        let needed = (0..).zip(numbers).filter(|bucket| bucket.1 != NOBODY || !self.children.is_empty());
        self.set(needed, |position| Key::position(position as usize), run).map(Partial::Buckets)
    }
}
