//! `composite`. However many keys there are, it holds no more than a page of them.
//!
//! A first pass finds and counts the page. A second, if there are sub-aggregations, gives them its documents.

mod source;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use shoal_dsl::aggs::{Aggregation, Composite};
use shoal_model::Result;
use shoal_reduce::aggs::{Key, Partial, compare_composite, too_many_buckets};
use shoal_segment::LiveSegment;

use self::source::{Cell, CellSource};
use super::{Buckets, DocCounts};
use crate::batch::{BATCH, Batch, Picked};
use crate::collector::{Boxed, Builder, Collector, NOBODY, Place, Run};
use crate::groupers::Ids;
use crate::memory::table_entry;
use crate::recording::{Event, Recording};

pub fn composite<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    composite: &'a Composite,
    place: Place,
) -> Result<Boxed<'a>> {
    if composite.size > builder.input.max_buckets {
        return Err(too_many_buckets(composite.size, builder.input.max_buckets));
    }
    let (mut sources, mut after) = (Vec::new(), Vec::new());
    for (position, source) in composite.sources.iter().enumerate() {
        let (source, key) =
            CellSource::new(builder, aggregation, source, composite.after.as_ref().map(|after| &after[position]))?;
        sources.push(source);
        after.extend(key);
        builder.end_part(aggregation)?;
    }
    let buckets = Buckets::new(builder.siblings(&aggregation.children, place.below_many(false))?);
    let rows = Rows { sources, after, ..Rows::default() };
    Ok(Box::new(CompositeCollector { composite, rows, recording: Recording::default(), page: Vec::new(), buckets }))
}

struct CompositeCollector<'a> {
    composite: &'a Composite,
    rows: Rows<'a>,
    recording: Recording<'a>,
    /// In order, each with its count.
    page: Vec<(Key, u64)>,
    buckets: Buckets<'a>,
}

/// Finds the keys of documents, as rows of cells that compare within one segment.
#[derive(Default)]
struct Rows<'a> {
    sources: Vec<CellSource<'a>>,
    /// Empty for the first page.
    after: Vec<Key>,
    limits: Limits,
    places: Vec<u32>,
    picked: Picked,
}

/// Only the rows above `after` and up to `last` are wanted. Either is empty if there is no limit.
#[derive(Default)]
struct Limits {
    after: Vec<Cell>,
    last: Vec<Cell>,
}

/// Takes an entry and one of its rows, and may lower the last row that is wanted.
type Visit<'v> = &'v mut dyn FnMut(usize, &[Cell], &mut Vec<Cell>, &mut Run) -> Result<()>;

impl<'a> Rows<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, last: Option<&Key>, run: &mut Run) -> Result<()> {
        self.sources.iter_mut().try_for_each(|source| source.enter(segment, run))?;
        self.limits = Limits { after: self.cells(&self.after), last: self.cells(last.map_or(&[], Key::parts)) };
        Ok(())
    }

    fn cells(&self, keys: &[Key]) -> Vec<Cell> {
        self.sources.iter().zip(keys).map(|(source, key)| source.cell_of_key(key)).collect()
    }

    /// Visits the wanted rows of a batch. An entry is a place in that batch.
    fn read(&mut self, batch: Batch, run: &mut Run, visit: Visit) -> Result<()> {
        let Some((first, rest)) = self.sources.split_first_mut() else { return Ok(()) };
        let wanted = self.limits.after.first().copied().unwrap_or(Cell::MIN)
            ..=self.limits.last.first().copied().unwrap_or(Cell::MAX);
        if first.bounds(batch, run)?.is_some_and(|(low, high)| high < *wanted.start() || low > *wanted.end()) {
            return Ok(());
        }
        first.read(batch, run)?;
        batch.places_where(&mut self.places, |entry| first.of(entry).iter().any(|cell| wanted.contains(cell)));
        if self.places.is_empty() {
            return Ok(());
        }
        let picked = batch.pick(&self.places, &mut self.picked);
        rest.iter_mut().try_for_each(|source| source.read(picked, run))?;
        let (mut row, mut lists) = (Vec::new(), Vec::new());
        for (kept, &entry) in self.places.iter().enumerate() {
            lists.clear();
            lists.push(first.of(entry as usize));
            lists.extend(rest.iter().map(|source| source.of(kept)));
            if lists.iter().all(|cells| !cells.is_empty()) {
                self.limits.combine(&lists, &mut row, entry as usize, run, visit)?;
            }
        }
        Ok(())
    }
}

impl Limits {
    /// Completes `row` in every wanted way, in order. Each of `lists` ascends.
    fn combine(
        &mut self,
        lists: &[&[Cell]],
        row: &mut Vec<Cell>,
        entry: usize,
        run: &mut Run,
        visit: Visit,
    ) -> Result<()> {
        let Some((cells, rest)) = lists.split_first() else {
            return if *row > self.after { visit(entry, row, &mut self.last, run) } else { Ok(()) };
        };
        for &cell in *cells {
            row.push(cell);
            let is_past = self.last.get(..row.len()).is_some_and(|last| **row > *last);
            if !is_past && self.after.get(..row.len()).is_none_or(|after| **row >= *after) {
                self.combine(rest, row, entry, run, visit)?;
            }
            row.pop();
            if is_past {
                break;
            }
        }
        Ok(())
    }
}

type Counted = BTreeMap<Box<[Cell]>, u64>;

impl<'a> CompositeCollector<'a> {
    fn find_page(&mut self, recording: &Recording<'a>, run: &mut Run) -> Result<()> {
        let (size, mut counted, mut doc_counts, mut most) =
            (self.composite.size, Counted::new(), DocCounts::default(), 0);
        recording.replay(run, |event, run| match event {
            Event::Enter(segment) => {
                self.merge(std::mem::take(&mut counted), run)?;
                doc_counts = DocCounts::open(segment)?;
                self.rows.enter(segment, self.page.get(size - 1).map(|(key, _)| key), run)
            }
            Event::Batch(batch) => self.rows.read(batch, run, &mut |entry, row, last, run| {
                let count = doc_counts.of(batch.doc(entry));
                if let Some(total) = counted.get_mut(row) {
                    *total += count;
                    return Ok(());
                }
                counted.insert(row.into(), count);
                if counted.len() > size {
                    counted.pop_last();
                } else if counted.len() > most {
                    most += 1;
                    run.memory.charge(size_of_val(row) + table_entry::<(Box<[Cell]>, u64)>())?;
                }
                if let Some((row, _)) = counted.last_key_value().filter(|_| counted.len() == size) {
                    row[..].clone_into(last);
                }
                Ok(())
            }),
        })?;
        self.merge(counted, run)
    }

    /// Adds the first keys of the current segment to the page.
    fn merge(&mut self, counted: Counted, run: &mut Run) -> Result<()> {
        for (row, count) in counted {
            let key =
                Key::Tuple(self.rows.sources.iter_mut().zip(row).map(|(source, cell)| source.key(cell)).collect());
            run.memory.charge(key.heap_bytes())?;
            run.memory.push(&mut self.page, (key, count))?;
        }
        self.page.sort_by(|a, b| compare_composite(&self.composite.sources, a.0.parts(), b.0.parts()));
        self.page.dedup_by(|later, first| (later.0 == first.0).then(|| first.1 += later.1).is_some());
        self.page.truncate(self.composite.size);
        Ok(())
    }

    fn feed_children(&mut self, recording: &Recording<'a>, run: &mut Run) -> Result<()> {
        let (mut positions, mut places, mut ids, mut picked) =
            (HashMap::new(), Vec::new(), Vec::new(), Picked::default());
        run.memory.charge(
            self.page.len() * (self.rows.sources.len() * size_of::<Cell>() + table_entry::<(Vec<Cell>, u32)>()),
        )?;
        recording.replay(run, |event, run| match event {
            Event::Enter(segment) => {
                self.rows.enter(segment, self.page.last().map(|(key, _)| key), run)?;
                positions = self.page.iter().map(|(key, _)| self.rows.cells(key.parts())).zip(0..).collect();
                self.buckets.enter(segment, run)
            }
            Event::Batch(batch) => {
                let mut send = |places: &mut Vec<u32>, ids: &mut Vec<u32>, run: &mut Run| {
                    if !places.is_empty() {
                        self.buckets.add(batch.pick(places, &mut picked), Ids::Each(ids), run)?;
                    }
                    places.clear();
                    ids.clear();
                    Ok(())
                };
                self.rows.read(batch, run, &mut |entry, row, _, run| {
                    ids.extend(positions.get(row));
                    places.resize(ids.len(), entry as u32);
                    if ids.len() == BATCH { send(&mut places, &mut ids, run) } else { Ok(()) }
                })?;
                send(&mut places, &mut ids, run)
            }
        })
    }
}

impl<'a> Collector<'a> for CompositeCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.recording.add(Event::Enter(segment), run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        self.recording.add(Event::Batch(batch), run)
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        let recording = std::mem::take(&mut self.recording);
        self.rows.sources.iter_mut().try_for_each(|source| source.rank_computed_terms(&recording, run))?;
        self.find_page(&recording, run)?;
        if self.buckets.children.is_empty() {
            (0..)
                .zip(&self.page)
                .try_for_each(|(position, (_, count))| self.buckets.count(0, position, *count, run).map(drop))?;
        } else if !self.page.is_empty() {
            self.feed_children(&recording, run)?;
        }
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        debug_assert!(owner == 0 || owner == NOBODY, "only single buckets may be above a composite");
        self.buckets
            .set(self.buckets.pairs.of(owner), |position| self.page[position as usize].0.clone(), run)
            .map(Partial::Buckets)
    }
}
