//! A query made ready for one shard at one moment.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use shoal_dsl::query::{Query, Statistics};
use shoal_dsl::{SortBy, SortOrder, SortSpec};
use shoal_mapping::Mapping;
use shoal_model::{Error, ErrorKind, IndexMeta, Result};
use shoal_resources::{Budget, Cancel, Reservation};
use shoal_rows::FieldId;
use shoal_script::Scripts;
use shoal_segment::{DocId, LiveSegment, Snapshot};

use crate::compile::{Compiler, Percolated, Percolation};
use crate::count::Counter;
use crate::explain::probe;
use crate::expr::Expr;
use crate::inner::Link;
use crate::node::Node;
use crate::scorer::{BoxedScorer, Opener, Probe, Scratch};
use crate::sort::reserve_hits;
use crate::statistics::Counts;
use crate::top::{Watch, seq_no};
use crate::weigh::Weigher;
use crate::window::{Batch, MISS, Window, floor_below};
use crate::{FilterCache, Outline, TopRequest, top_hits};

#[derive(Clone, Copy)]
pub struct ShardContext<'a> {
    pub index: &'a IndexMeta,
    pub mapping: &'a Mapping,
    pub snapshot: &'a Snapshot,
    pub now_millis: i64,
    pub cancel: &'a Cancel,
    /// The shard's number in its index.
    pub shard: u32,
    pub budget: Option<&'a Budget>,
    pub cache: Option<&'a FilterCache>,
    /// Of all the shards of the search, in place of this one's.
    pub statistics: Option<&'a Statistics>,
    /// Without it, only inline scripts run.
    pub scripts: Option<&'a Scripts>,
    pub allows_expensive_queries: bool,
}

impl<'a> ShardContext<'a> {
    pub fn new(
        index: &'a IndexMeta,
        mapping: &'a Mapping,
        snapshot: &'a Snapshot,
        now_millis: i64,
        cancel: &'a Cancel,
    ) -> Self {
        Self {
            index,
            mapping,
            snapshot,
            now_millis,
            cancel,
            shard: 0,
            budget: None,
            cache: None,
            statistics: None,
            scripts: None,
            allows_expensive_queries: true,
        }
    }

    /// An empty reservation, to be grown.
    pub(crate) fn reserve(&self, what: &str) -> Result<Option<Reservation>> {
        self.budget.map(|budget| budget.try_reserve(0, what)).transpose()
    }
}

/// Good for the snapshot that it was compiled with, and no other.
pub struct Plan<'a> {
    pub(crate) context: ShardContext<'a>,
    pub(crate) expr: Expr<'a>,
    pub(crate) root: Node<'a>,
    pub(crate) query_norm: f32,
    /// The nested path whose objects it matches, or else the roots.
    pub(crate) level: Option<FieldId>,
    /// The only documents that may match, and `None` for the roots.
    pub(crate) scope: Option<Node<'a>>,
    pub(crate) link: Option<Link>,
    pub(crate) named: Vec<(String, Node<'a>)>,
    pub(crate) percolations: Vec<Arc<Percolation<'a>>>,
    pub(crate) ruled_out: Vec<bool>,
}

impl<'a> Plan<'a> {
    pub fn compile(query: &Query, context: &ShardContext<'a>) -> Result<Self> {
        let mut compiler = Compiler::new(context, None);
        Self::of(compiler.whole(query)?, compiler)
    }

    /// Matches the objects of a nested path, where [`Self::compile`] matches roots.
    pub fn compile_nested(query: &Query, path: &str, context: &ShardContext<'a>) -> Result<Self> {
        let level = Compiler::new(context, None).nested_path(path, false)?.map(|path| path.id);
        let mut compiler = Compiler::new(context, level);
        Self::of(compiler.whole(query)?, compiler)
    }

    pub(crate) fn of(expr: Expr<'a>, compiler: Compiler<'a>) -> Result<Self> {
        let Compiler { context, level, named, percolations, .. } = compiler;
        let mut weigher = Weigher::new(&context);
        let named = named.into_iter().map(|(name, expr)| Ok((name, weigher.weigh(&expr)?))).collect::<Result<_>>()?;
        weigher.ruled_out = crate::reach::ruled_out(&expr, context.snapshot);
        let (root, scope) = (weigher.weigh(&expr)?, level.map(Node::level));
        let Weigher { query_norm, ruled_out, .. } = weigher;
        Ok(Self { context, expr, root, query_norm, level, scope, link: None, named, percolations, ruled_out })
    }

    /// What this shard adds to the statistics that the plan's scores depend on.
    pub fn statistics(&self, context: &ShardContext<'a>) -> Result<Statistics> {
        let mut weigher = Weigher::new(context);
        weigher.counts = Counts::recording(context);
        weigher.node(&self.expr, 1.0)?;
        Ok(weigher.counts.recorded.unwrap_or_default())
    }

    pub fn describe(&self) -> String {
        self.expr.to_string()
    }

    pub fn outline(&self) -> Outline {
        self.expr.outline()
    }

    /// False only if nothing matches, going by the bounds of columns and the terms that segments have.
    pub fn can_match(&self, context: &ShardContext<'_>) -> Result<bool> {
        let mut opened = context.snapshot.segments.iter().map(|live| self.opener(live)?.unscored());
        Ok(opened.find_map(Result::transpose).transpose()?.is_some())
    }

    /// The named queries that a document matches, with its score in each. `segment` is a place in the snapshot.
    pub fn matched_names(&self, context: &ShardContext<'_>, segment: usize, doc: DocId) -> Result<Vec<(String, f32)>> {
        let matched = |(name, node): &(String, Node<'_>)| {
            probe(node, context, (segment, doc))
                .map(|score| (score > MISS).then(|| (name.clone(), score as f32)))
                .transpose()
        };
        self.named.iter().filter_map(matched).collect()
    }

    /// For each `percolate` query, the name of a hit's field, and the documents that the hit's stored query matches.
    pub fn percolator_slots(
        &self,
        context: &ShardContext<'_>,
        segment: usize,
        doc: DocId,
    ) -> Result<Vec<(String, Vec<u32>)>> {
        let mut fields = Vec::new();
        for percolation in &self.percolations {
            let suffix = if self.percolations.len() > 1 { format!("_{}", percolation.name) } else { String::new() };
            let slots = percolation.slots(&context.snapshot.segments[segment].segment, doc)?;
            fields.extend((!slots.is_empty()).then(|| (format!("_percolator_document_slot{suffix}"), slots)));
        }
        Ok(fields)
    }

    /// What a hit's stored query made of each `percolate` query.
    pub fn percolated(&self, segment: usize, doc: DocId) -> Result<Vec<Percolated<'_>>> {
        let (segment, is_alone) = (&self.context.snapshot.segments[segment].segment, self.percolations.len() == 1);
        self.percolations.iter().filter_map(|one| one.percolated(segment, doc, is_alone).transpose()).collect()
    }

    /// From now on, only one of `max` parts of the documents matches.
    pub fn keep_slice(&mut self, field: &str, id: u32, max: u32, context: &ShardContext<'a>) -> Result<()> {
        let slice = Weigher::new(context).node(&Compiler::new(context, None).slice(field, id, max)?, 0.0)?;
        self.root = Node::all(vec![std::mem::take(&mut self.root), slice]);
        Ok(())
    }

    /// From now on, only documents that score at least `min_score` match: for hits, counts and aggregations alike.
    pub fn keep_from_score(&mut self, min_score: f32) {
        self.root = Node::Above(Box::new(std::mem::take(&mut self.root)), floor_below(min_score));
    }

    /// Nested objects stay in the order written.
    pub(crate) fn follows_index_sort(&self) -> bool {
        self.level.is_none() && !self.context.mapping.index_sort().is_empty()
    }

    /// From now on, only the first `count` matches match. Returns whether there were more.
    pub fn terminate_after(&mut self, count: u64, context: &ShardContext<'_>) -> Result<bool> {
        let Some(first_dropped) = self.nth_seq_no(count, context)? else { return Ok(false) };
        let kept = if self.follows_index_sort() {
            let (size, sort) = (count as usize, &[SortSpec { by: SortBy::Doc, order: SortOrder::Asc }]);
            let _held = reserve_hits(size, context)?;
            let first = top_hits(self, context, &TopRequest { size, sort, ..TopRequest::default() })?;
            first.hits.iter().map(|hit| (hit.seq_no, hit.seq_no)).collect()
        } else {
            Vec::from_iter(first_dropped.checked_sub(1).map(|last| (0, last)))
        };
        self.root = Node::all(vec![std::mem::take(&mut self.root), Node::values(FieldId::SEQ_NO, kept)]);
        Ok(true)
    }

    fn nth_seq_no(&self, mut ahead: u64, context: &ShardContext<'_>) -> Result<Option<u64>> {
        for live in &context.snapshot.segments {
            let mut matches = self.matches(live)?;
            while let Some(docs) = matches.next_batch()? {
                let found = match &docs {
                    Docs::Range(range) => range.clone().nth(ahead as usize),
                    Docs::List(list) => list.get(ahead as usize).copied(),
                };
                if let Some(doc) = found {
                    return seq_no(&live.segment, doc).map(Some);
                }
                ahead -= docs.len() as u64;
            }
        }
        Ok(None)
    }

    /// The live documents of a segment that match, unscored.
    pub fn matches<'s>(&'s self, live: &'s LiveSegment) -> Result<Matches<'s>> {
        let scorer = self.opener(live)?.unscored()?;
        let (batch, scratch) = Default::default();
        let watch = Watch::new(self.context.cancel, None);
        Ok(Matches { scorer, from: 0, max_doc: live.segment.num_docs(), watch, batch, scratch })
    }

    /// The number of matches, which is exact unless it is above `up_to`.
    pub fn count(&self, context: &ShardContext<'_>, up_to: u64) -> Result<u64> {
        let mut counter = Counter::new(Some(up_to));
        counter.count_all(self, context, &mut Watch::new(context.cancel, None))?;
        Ok(counter.total)
    }

    pub fn scores<'s>(&'s self, live: &'s LiveSegment) -> Result<Scores<'s>> {
        Ok(Scores {
            scorer: self.opener(live)?.scored()?,
            max_doc: live.segment.num_docs(),
            scratch: Scratch::default(),
        })
    }

    pub(crate) fn opener(&self, live: &LiveSegment) -> Result<Opener<'_>> {
        let place = self.context.snapshot.segments.iter().position(|own| Arc::ptr_eq(&own.segment, &live.segment));
        let place = place.ok_or_else(|| Error::new(ErrorKind::IllegalState, "the plan is for other segments"))?;
        if self.ruled_out.get(place) == Some(&true) {
            return Ok(Opener::new(const { &Node::Nothing }, None, place, &self.context));
        }
        Ok(Opener::new(&self.root, self.scope.as_ref(), place, &self.context))
    }
}

/// Scores chosen documents of one segment.
pub struct Scores<'a> {
    scorer: Option<BoxedScorer<'a>>,
    max_doc: DocId,
    scratch: Scratch,
}

impl Scores<'_> {
    /// Appends a score for each of the ascending `docs`, which is not a number where it does not match.
    pub fn of(&mut self, docs: &[DocId], out: &mut Vec<f32>) -> Result<()> {
        for docs in docs.chunk_by(|a, b| a < b && a / Window::MAX == b / Window::MAX) {
            let end = (docs[docs.len() - 1] + 1).next_multiple_of(Window::MIN).min(self.max_doc);
            let (probe, mut scores) = (
                Probe { window: Window::around(docs[0], Window::MAX, end), docs, floor: MISS },
                vec![MISS; docs.len()],
            );
            if let Some(scorer) = &mut self.scorer {
                scorer.probe(probe, &mut scores, &mut self.scratch)?;
            }
            out.extend(scores.into_iter().map(|score| if score > MISS { score as f32 } else { f32::NAN }));
        }
        Ok(())
    }
}

/// Ascending documents: at least one, and at most 4,096.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Docs<'a> {
    Range(Range<DocId>),
    List(&'a [DocId]),
}

impl Docs<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::List(list) => list.len(),
        }
    }
}

pub struct Matches<'a> {
    scorer: Option<BoxedScorer<'a>>,
    from: DocId,
    max_doc: DocId,
    watch: Watch<'a>,
    batch: Batch,
    scratch: Scratch,
}

impl Matches<'_> {
    /// Makes them end early if that time comes.
    pub fn until(mut self, deadline: Option<Instant>) -> Self {
        self.watch.deadline = deadline;
        self
    }

    pub fn timed_out(&self) -> bool {
        self.watch.timed_out
    }

    /// The next matches. Two batches never share a block of a column. Fails once the search is cancelled.
    pub fn next_batch(&mut self) -> Result<Option<Docs<'_>>> {
        let Some(scorer) = &mut self.scorer else { return Ok(None) };
        while let Some(window) = scorer.next_window(self.from, Window::MAX, self.max_doc)?
            && self.watch.may_go_on()?
        {
            self.from = window.end;
            if scorer.covers(window)? {
                return Ok(Some(Docs::Range(window.docs())));
            }
            self.batch.clear();
            scorer.find(window, MISS, &mut self.batch, &mut self.scratch)?;
            if let (Some(&first), Some(&last)) = (self.batch.docs.first(), self.batch.docs.last()) {
                let has_gaps = (last - first) as usize >= self.batch.docs.len();
                return Ok(Some(if has_gaps { Docs::List(&self.batch.docs) } else { Docs::Range(first..last + 1) }));
            }
        }
        Ok(None)
    }
}
