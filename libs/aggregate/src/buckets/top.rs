//! Aggregations of which a shard returns only some buckets.

use shoal_model::Result;
use shoal_reduce::aggs::{BucketSet, Partial};
use shoal_segment::LiveSegment;

use super::{Buckets, Survivors};
use crate::batch::Batch;
use crate::collector::{Collector, NOBODY, Run, Siblings};
use crate::groupers::Grouper;
use crate::recording::{Event, Recording};

/// The id of a bucket's key, and its number.
pub(super) type Numbered = (u32, u32);

/// The buckets of one owner.
pub(super) struct Candidates<'c, 'a, G: ?Sized> {
    pub owner: u32,
    pub grouper: &'c G,
    pub buckets: &'c Buckets<'a>,
}

impl<G: ?Sized> Candidates<'_, '_, G> {
    /// Each with its count.
    pub fn all(&self) -> impl Iterator<Item = (Numbered, u64)> {
        self.buckets.pairs.of(self.owner).map(|bucket| (bucket, self.buckets.count_of(bucket.1)))
    }
}

/// Decides which buckets a shard returns.
pub(super) trait Choice<'a> {
    /// Sees each document, whatever keys it has.
    fn see(&mut self, _batch: Batch, _run: &mut Run) -> Result<()> {
        Ok(())
    }

    /// The counts are final.
    fn prepare<G: Grouper<'a> + ?Sized>(&mut self, _grouper: &mut G, _run: &mut Run) -> Result<()> {
        Ok(())
    }

    fn choose<G: Grouper<'a> + ?Sized>(&self, candidates: &Candidates<G>, run: &mut Run) -> Result<Vec<Numbered>>;

    /// Adds what merging needs to know besides.
    fn annotate<G: Grouper<'a> + ?Sized>(
        &self,
        candidates: &Candidates<G>,
        chosen: &[Numbered],
        set: &mut BucketSet,
        run: &mut Run,
    ) -> Result<()>;
}

pub(super) struct Top<'a, G: ?Sized, C> {
    pub grouper: Box<G>,
    pub buckets: Buckets<'a>,
    pub choice: C,
    /// Children that see only the documents of the chosen buckets, in a second pass.
    deferred: Option<(Siblings<'a>, Recording<'a>)>,
}

impl<'a, G: Grouper<'a> + ?Sized, C: Choice<'a>> Top<'a, G, C> {
    pub fn new(grouper: Box<G>, choice: C, children: Siblings<'a>, defers: bool) -> Self {
        if defers && !children.is_empty() {
            return Self {
                grouper,
                buckets: Buckets::default(),
                choice,
                deferred: Some((children, Recording::default())),
            };
        }
        Self { grouper, buckets: Buckets::new(children), choice, deferred: None }
    }

    pub fn record(&mut self, event: Event<'a, '_>, run: &mut Run) -> Result<()> {
        self.deferred.iter_mut().try_for_each(|(_, recording)| recording.add(event, run))
    }

    fn candidates(&self, owner: u32) -> Candidates<'_, 'a, G> {
        Candidates { owner, grouper: &self.grouper, buckets: &self.buckets }
    }

    fn second_pass(&mut self, children: Siblings<'a>, recording: &Recording<'a>, run: &mut Run) -> Result<()> {
        let (mut survivors, mut ids) = (Survivors::default(), Vec::new());
        run.memory.extend_to(&mut survivors.owners, self.buckets.pairs.len(), &NOBODY)?;
        for owner in self.buckets.pairs.owners() {
            run.cancel.check()?;
            for (id, number) in
                self.choice.choose(&self.candidates(owner), run)?.into_iter().filter(|bucket| bucket.1 != NOBODY)
            {
                survivors.owners[number as usize] = survivors.count;
                survivors.count += 1;
                run.memory.push(&mut ids, id)?;
            }
        }
        ids.sort_unstable();
        ids.dedup();
        self.grouper.narrow(&ids);
        (self.buckets.children, self.buckets.survivors) = (children, Some(survivors));
        recording.replay(run, |event, run| self.buckets.play(&mut *self.grouper, event, run))?;
        self.buckets.children.finish(run)
    }
}

impl<'a, G: Grouper<'a> + ?Sized, C: Choice<'a>> Collector<'a> for Top<'a, G, C> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.record(Event::Enter(segment), run)?;
        self.buckets.play(&mut *self.grouper, Event::Enter(segment), run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        self.choice.see(batch, run)?;
        self.record(Event::Batch(batch), run)?;
        self.buckets.play(&mut *self.grouper, Event::Batch(batch), run)
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.choice.prepare(&mut *self.grouper, run)?;
        self.buckets.finish(run)?;
        self.deferred.take().map_or(Ok(()), |(children, recording)| self.second_pass(children, &recording, run))
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        let candidates = self.candidates(owner);
        let chosen = self.choice.choose(&candidates, run)?;
        let mut set = self.buckets.set(chosen.iter().copied(), |id| self.grouper.key(id), run)?;
        self.choice.annotate(&candidates, &chosen, &mut set, run)?;
        Ok(Partial::Buckets(set))
    }
}
