//! The score of the query for the documents that an aggregation is given.

use shoal_model::Result;
use shoal_search::{Plan, Scores};
use shoal_segment::{COLUMN_BLOCK, DocId, DocSet, LiveSegment};

use crate::batch::Batch;

/// A nested document has the score of its root.
pub struct ScoreReader<'a> {
    /// None if every document scores 1.
    plan: Option<&'a Plan<'a>>,
    segment: Option<Open<'a>>,
    /// The roots of the documents of one block, and their scores. Batches within a block come in any order.
    block: Option<u32>,
    roots: Vec<DocId>,
    scores: Vec<f32>,
    /// By place in the block.
    by_doc: Vec<f32>,
}

struct Open<'a> {
    scores: Scores<'a>,
    roots: Option<&'a DocSet>,
    num_docs: u32,
}

impl<'a> ScoreReader<'a> {
    pub fn new(plan: Option<&'a Plan<'a>>) -> Self {
        Self { plan, segment: None, block: None, roots: Vec::new(), scores: Vec::new(), by_doc: Vec::new() }
    }

    pub fn enter(&mut self, live: &'a LiveSegment) -> Result<()> {
        if let Some(plan) = self.plan {
            self.segment = Some(Open {
                scores: plan.scores(live)?,
                roots: live.segment.roots()?,
                num_docs: live.segment.num_docs(),
            });
        }
        self.block = None;
        self.roots.clear();
        Ok(())
    }

    /// Replaces `scores` with one for each entry.
    pub fn read(&mut self, batch: Batch, scores: &mut Vec<f32>) -> Result<()> {
        scores.clear();
        let Some(open) = &mut self.segment else {
            scores.resize(batch.len(), 1.0);
            return Ok(());
        };
        let start = batch.block() * COLUMN_BLOCK;
        if self.block.replace(batch.block()) != Some(batch.block()) {
            // The last root of the block before may be the first of this one, and the query cannot go back to it.
            let carried =
                self.roots.last().copied().zip(self.scores.last().copied()).filter(|&(root, _)| root >= start);
            let docs = start..open.num_docs.min(start.saturating_add(COLUMN_BLOCK));
            let root_of = |doc| open.roots.and_then(|roots| roots.next_from(doc)).unwrap_or(doc);
            self.roots.clear();
            self.roots.extend(docs.clone().map(root_of));
            self.roots.dedup();
            self.scores.clear();
            self.scores.extend(carried.map(|(_, score)| score));
            open.scores.of(&self.roots[self.scores.len()..], &mut self.scores)?;
            self.by_doc.clear();
            for (&root, &score) in self.roots.iter().zip(&self.scores) {
                self.by_doc.resize((root.min(docs.end - 1) - start + 1) as usize, score);
            }
        }
        scores.extend((0..batch.len()).map(|entry| self.by_doc[(batch.doc(entry) - start) as usize]));
        Ok(())
    }
}
