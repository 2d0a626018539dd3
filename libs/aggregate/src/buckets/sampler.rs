//! `sampler` and `diversified_sampler`.

use hashbrown::HashMap;
use shoal_dsl::aggs::{Aggregation, Sampler, Selections, ValueType};
use shoal_model::{Error, Result};
use shoal_reduce::aggs::Partial;
use shoal_segment::{DocId, LiveSegment};

use super::Buckets;
use crate::batch::{Batch, by_place};
use crate::collector::{Boxed, Builder, Collector, Place, Run};
use crate::groupers::BoxedGrouper;
use crate::keys::SKIP;
use crate::values::ScoreReader;

pub fn sampler<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    sampler: &'a Sampler,
    place: Place,
) -> Result<Boxed<'a>> {
    let mut grouper = None;
    if let Some((source, _)) = &sampler.diversity {
        let values = builder.values(aggregation, source, ValueType::String)?;
        grouper = Some(builder.by_value(aggregation, values, &Selections::default())?);
        // The keys never leave the shard, so indices need not agree on their type.
        builder.shapes[aggregation.id].keys = None;
    }
    let (reader, buckets) =
        (builder.scores(aggregation, true), Buckets::new(builder.siblings(&aggregation.children, place)?));
    let (segments, samples, scores, ids, places) = Default::default();
    Ok(Box::new(SamplerCollector { sampler, reader, grouper, segments, samples, scores, ids, places, buckets }))
}

struct SamplerCollector<'a> {
    sampler: &'a Sampler,
    reader: ScoreReader<'a>,
    grouper: Option<BoxedGrouper<'a>>,
    segments: Vec<&'a LiveSegment>,
    /// By owner.
    samples: Vec<Sample>,
    scores: Vec<f32>,
    ids: Vec<u32>,
    places: Vec<u32>,
    buckets: Buckets<'a>,
}

#[derive(Clone, Copy)]
struct Candidate {
    score: f32,
    segment: u32,
    doc: DocId,
    /// That of its value. Documents without one share [`SKIP`].
    id: u32,
}

#[derive(Clone, Default)]
struct Sample {
    candidates: Vec<Candidate>,
    /// The score of the last, once there are enough.
    floor: Option<f32>,
}

impl Sample {
    /// Keeps the best. One that loses to some documents cannot win when more are seen.
    fn prune(&mut self, sampler: &Sampler) {
        self.candidates
            .sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then((a.segment, a.doc).cmp(&(b.segment, b.doc))));
        if let Some((_, most)) = sampler.diversity {
            let mut taken = HashMap::new();
            self.candidates
                .retain(|candidate| *taken.entry(candidate.id).and_modify(|taken| *taken += 1).or_insert(1) <= most);
        }
        self.candidates.truncate(sampler.shard_size);
        self.floor = self.candidates.get(sampler.shard_size - 1).map(|last| last.score);
    }
}

impl<'a> Collector<'a> for SamplerCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.segments.push(segment);
        self.grouper.iter_mut().try_for_each(|grouper| grouper.enter(segment, run))?;
        self.reader.enter(segment)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        run.memory.extend_to(&mut self.samples, batch.owners.limit(), &Sample::default())?;
        self.reader.read(batch, &mut self.scores)?;
        self.ids.clear();
        self.ids.resize(batch.len(), SKIP);
        if let Some(grouper) = &mut self.grouper {
            grouper.group(by_place(batch, &mut self.places), run, &mut |placed, ids, _| {
                let is_first =
                    |entry| std::mem::replace(&mut self.ids[placed.owner(entry) as usize], ids.get(entry)) == SKIP;
                (0..placed.len())
                    .all(is_first)
                    .then_some(())
                    .ok_or_else(|| Error::illegal_argument("Sample diversifying key must be a single valued-field"))
            })?;
        }
        let segment = self.segments.len() as u32 - 1;
        for (entry, (&score, &id)) in self.scores.iter().zip(&self.ids).enumerate() {
            let sample = &mut self.samples[batch.owner(entry) as usize];
            // The documents of one owner ascend, so a tie goes to those in hand.
            if sample.floor.is_none_or(|floor| score > floor) {
                run.memory.push(&mut sample.candidates, Candidate { score, segment, doc: batch.doc(entry), id })?;
                if sample.candidates.len() > 2 * self.sampler.shard_size {
                    sample.prune(self.sampler);
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        let mut by_segment = vec![Vec::new(); self.segments.len()];
        for (owner, mut sample) in (0..).zip(std::mem::take(&mut self.samples)) {
            sample.prune(self.sampler);
            for Candidate { segment, doc, .. } in sample.candidates {
                run.memory.push(&mut by_segment[segment as usize], (doc, owner))?;
            }
        }
        for (segment, mut docs) in self.segments.iter().zip(by_segment).filter(|(_, docs)| !docs.is_empty()) {
            docs.sort_unstable();
            self.buckets.enter(segment, run)?;
            Batch::split_owned(&docs, |batch| self.buckets.add_all(batch, 0, run))?;
        }
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.buckets.listed(owner, 1, run)
    }
}
