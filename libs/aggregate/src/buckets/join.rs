//! `global`, `children` and `parent`, which find their documents with a query of their own once the search's is done.

use shoal_dsl::aggs::Aggregation;
use shoal_model::Result;
use shoal_reduce::aggs::Partial;
use shoal_search::Plan;
use shoal_segment::{LiveSegment, Snapshot};

use super::Buckets;
use super::filters::Cursor;
use crate::batch::{BATCH, Batch, Picked, has_doc};
use crate::collector::{Boxed, Builder, Collector, Place, Run};
use crate::groupers::{Grouper, Keyed};
use crate::keys::{Selector, TermKeys};
use crate::pairs::Pairs;
use crate::recording::{Event, play_matches};
use crate::values::{Origin, Reader};

pub fn global<'a>(builder: &mut Builder<'a, '_, '_>, aggregation: &'a Aggregation, place: Place) -> Result<Boxed<'a>> {
    let buckets = Buckets::new(builder.siblings(&aggregation.children, place)?);
    Ok(Box::new(Global {
        plan: &builder.prepared[aggregation.id].plans[0],
        snapshot: builder.context.snapshot,
        buckets,
    }))
}

struct Global<'a> {
    plan: &'a Plan<'a>,
    snapshot: &'a Snapshot,
    buckets: Buckets<'a>,
}

impl<'a> Collector<'a> for Global<'a> {
    fn enter(&mut self, _: &'a LiveSegment, _: &mut Run) -> Result<()> {
        Ok(())
    }

    fn collect(&mut self, _: Batch, _: &mut Run) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        play_matches(self.plan, self.snapshot, run.deadline, run, |event, run| match event {
            Event::Enter(segment) => self.buckets.enter(segment, run),
            Event::Batch(batch) => self.buckets.add_all(batch, 0, run),
        })?;
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.buckets.listed(owner, 1, run)
    }
}

pub fn join<'a>(builder: &mut Builder<'a, '_, '_>, aggregation: &'a Aggregation, place: Place) -> Result<Boxed<'a>> {
    let prepared = &builder.prepared[aggregation.id];
    let reader = Reader::new(Origin { field: prepared.link, has_terms: true, ..Origin::default() });
    let (ids, snapshot) = (Keyed::new(reader, TermKeys::new(Selector::default())), builder.context.snapshot);
    let buckets = Buckets::new(builder.siblings(&aggregation.children, place)?);
    let (links, places, picked) = Default::default();
    Ok(Box::new(Join { plans: &prepared.plans, snapshot, leaving: None, ids, links, places, picked, buckets }))
}

struct Join<'a> {
    /// Those of the relation that it leaves and of that which it reaches. Empty if the index has no such relation.
    plans: &'a [Plan<'a>],
    snapshot: &'a Snapshot,
    leaving: Option<Cursor<'a>>,
    /// Numbers the parents' ids, which their children have too.
    ids: Keyed<'a, TermKeys<'a>>,
    /// Each parent's id, with each owner that has a document with it.
    links: Pairs,
    places: Vec<u32>,
    picked: Picked,
    buckets: Buckets<'a>,
}

impl<'a> Join<'a> {
    fn reach(&mut self, plan: &Plan, run: &mut Run) -> Result<()> {
        self.links.group(&mut run.memory)?;
        self.ids.narrow(&self.links.owners().collect::<Vec<_>>());
        let mut reached = Vec::new();
        play_matches(plan, self.snapshot, run.deadline, run, |event, run| {
            if let Event::Enter(segment) = event {
                self.buckets.enter(segment, run)?;
            }
            self.ids.play(event, run, &mut |batch, ids, run| {
                for entry in 0..batch.len() {
                    for (owner, _) in self.links.of(ids.get(entry)) {
                        run.memory.push(&mut reached, (batch.doc(entry), owner))?;
                    }
                    if reached.len() >= BATCH || entry + 1 == batch.len() {
                        Batch::split_owned(&reached, |batch| self.buckets.add_all(batch, 0, run))?;
                        reached.clear();
                    }
                }
                Ok(())
            })
        })
    }
}

impl<'a> Collector<'a> for Join<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.leaving = self.plans.first().map(|plan| Cursor::new(plan, segment)).transpose()?;
        self.ids.enter(segment, run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        let Some(leaving) = &mut self.leaving else { return Ok(()) };
        let mask = leaving.mask(batch.block())?;
        batch.places_where(&mut self.places, |entry| has_doc(&mask, batch.doc(entry)));
        if self.places.is_empty() {
            return Ok(());
        }
        self.ids.group(batch.pick(&self.places, &mut self.picked), run, &mut |batch, ids, run| {
            (0..batch.len())
                .try_for_each(|entry| self.links.number(ids.get(entry), batch.owner(entry), &mut run.memory).map(drop))
        })
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        if let Some(plan) = self.plans.get(1).filter(|_| self.links.len() > 0) {
            self.reach(plan, run)?;
        }
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.buckets.listed(owner, 1, run)
    }
}
