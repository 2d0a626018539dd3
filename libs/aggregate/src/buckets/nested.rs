//! `nested` and `reverse_nested`.
//!
//! A document's nested children lie just before it, so each step from one level to another is a search in a set.

use shoal_dsl::aggs::{Aggregation, Scope};
use shoal_model::Result;
use shoal_reduce::aggs::Partial;
use shoal_rows::FieldId;
use shoal_segment::{COLUMN_BLOCK, DocId, DocSet, LiveSegment};

use super::Buckets;
use crate::batch::{BATCH, Batch};
use crate::collector::{Boxed, Builder, Collector, Place, Run};

pub fn nested<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    scope: &Scope,
    place: Place,
) -> Result<Boxed<'a>> {
    let id = |path: &str| builder.context.mapping.nested(path).map(|nested| nested.id);
    let given = builder.prepared[aggregation.id].given.nested.map(|nested| nested.id);
    let step = match scope {
        Scope::Nested(path) => id(path).map(|children| Step { upper: given, lower: Some(children) }),
        Scope::ReverseNested(Some(path)) => id(path).map(|upper| Step { upper: Some(upper), lower: None }),
        _ => Some(Step { upper: None, lower: None }),
    };
    let buckets = Buckets::new(builder.siblings(&aggregation.children, place)?);
    Ok(Box::new(NestedCollector {
        step,
        upper: None,
        lower: None,
        charged: 0,
        block: 0,
        pending: Vec::new(),
        tidy: 0,
        buckets,
    }))
}

#[derive(Clone, Copy)]
struct Step {
    /// None for the roots.
    upper: Option<FieldId>,
    /// Set if the step goes down.
    lower: Option<FieldId>,
}

struct NestedCollector<'a> {
    /// None if the path is not mapped as nested.
    step: Option<Step>,
    /// The documents of the two levels in the current segment.
    upper: Option<DocSet>,
    lower: Option<DocSet>,
    charged: usize,
    /// That of the last batch.
    block: u32,
    /// Documents with their owners. They wait until no later batch can add an earlier one, or the same again.
    pending: Vec<(DocId, u32)>,
    /// How many were pending when repeats were last removed.
    tidy: usize,
    buckets: Buckets<'a>,
}

impl NestedCollector<'_> {
    fn send_before(&mut self, end: DocId, run: &mut Run) -> Result<()> {
        self.pending.sort_unstable();
        self.pending.dedup();
        let ready = self.pending.partition_point(|&(doc, _)| doc < end);
        Batch::split_owned(&self.pending[..ready], |batch| self.buckets.add_all(batch, 0, run))?;
        self.pending.drain(..ready);
        self.tidy = self.pending.len();
        Ok(())
    }
}

impl<'a> Collector<'a> for NestedCollector<'a> {
    fn enter(&mut self, live: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.send_before(DocId::MAX, run)?;
        let Some(Step { upper, lower }) = self.step else { return Ok(()) };
        let bytes = live.segment.num_docs() as usize / 4;
        run.memory.charge(bytes.saturating_sub(self.charged))?;
        (self.charged, self.block) = (self.charged.max(bytes), 0);
        self.upper = match upper {
            Some(level) => Some(live.segment.docs_with(level)?),
            None => live.segment.roots()?.cloned(),
        };
        self.lower = lower.map(|level| live.segment.docs_with(level)).transpose()?;
        self.buckets.enter(live, run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        if std::mem::replace(&mut self.block, batch.block()) != batch.block() {
            self.send_before(batch.block() * COLUMN_BLOCK, run)?;
        } else if self.pending.len() > 2 * self.tidy + 16 * BATCH {
            self.send_before(0, run)?;
        }
        let Some(upper) = &self.upper else { return Ok(()) };
        for entry in 0..batch.len() {
            let (doc, owner) = (batch.doc(entry), batch.owner(entry));
            match &self.lower {
                Some(lower) => {
                    let descendants = upper.last_before(doc).map_or(0, |before| before + 1)..doc;
                    descendants
                        .filter(|&child| lower.contains(child))
                        .try_for_each(|child| run.memory.push(&mut self.pending, (child, owner)))?;
                }
                None => upper
                    .next_from(doc)
                    .into_iter()
                    .try_for_each(|parent| run.memory.push(&mut self.pending, (parent, owner)))?,
            }
        }
        Ok(())
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.send_before(DocId::MAX, run)?;
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.buckets.listed(owner, 1, run)
    }
}
