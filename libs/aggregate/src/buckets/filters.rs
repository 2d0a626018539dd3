//! `filter`, `filters` and `adjacency_matrix`.

use shoal_dsl::aggs::{Aggregation, Kind};
use shoal_model::{Error, Result};
use shoal_reduce::aggs::{Key, Partial};
use shoal_search::{Docs, Matches, Plan};
use shoal_segment::{BlockMask, COLUMN_BLOCK, DocId, LiveSegment};

use super::Buckets;
use crate::batch::{Batch, has_doc};
use crate::collector::{Boxed, Builder, Collector, Place, Run};

const NONE: BlockMask = [0; _];
const ALL: BlockMask = [u64::MAX; _];

pub fn filters<'a>(builder: &mut Builder<'a, '_, '_>, aggregation: &'a Aggregation, place: Place) -> Result<Boxed<'a>> {
    let plans = &builder.prepared[aggregation.id].plans;
    let (layout, below) = match &aggregation.kind {
        Kind::Filters(filters) => (Layout::List { with_other: filters.other.is_some() }, place.below_many(true)),
        Kind::Adjacency(matrix) => {
            let (count, most) = (plans.len(), builder.context.index.settings.max_adjacency_matrix_filters);
            if count > most {
                return Err(Error::illegal_argument(format!(
                    "Number of filters is too large, must be less than or equal to: [{most}] but was [{count}]. This limit \
                     can be set by changing the [index.max_adjacency_matrix_filters] index level setting."
                )));
            }
            (Layout::Matrix { with_singles: !matrix.only_intersections }, place.below_many(true))
        }
        _ => (Layout::List { with_other: false }, place),
    };
    let buckets = Buckets::new(builder.siblings(&aggregation.children, below)?);
    Ok(Box::new(FiltersCollector { plans, layout, cursors: Vec::new(), masks: Vec::new(), buckets }))
}

#[derive(Clone, Copy)]
enum Layout {
    /// A bucket for each query, and perhaps a last one for the documents that match none.
    List { with_other: bool },
    /// A bucket for each two queries, whose key is `first * count + second`.
    Matrix { with_singles: bool },
}

struct FiltersCollector<'a> {
    plans: &'a [Plan<'a>],
    layout: Layout,
    cursors: Vec<Cursor<'a>>,
    /// The queries that have matches in the block in hand, by position.
    masks: Vec<(usize, BlockMask)>,
    buckets: Buckets<'a>,
}

/// Runs a query as far as it is asked, and keeps its last matches as bits.
pub(super) struct Cursor<'a> {
    matches: Matches<'a>,
    /// The block of the first mask. Above every block once the matches have run out.
    first_block: u32,
    masks: Vec<BlockMask>,
}

impl<'a> Cursor<'a> {
    pub fn new(plan: &'a Plan, segment: &'a LiveSegment) -> Result<Self> {
        Ok(Self { matches: plan.matches(segment)?, first_block: 0, masks: Vec::new() })
    }

    /// Blocks are never asked for in descending order.
    pub fn mask(&mut self, block: u32) -> Result<BlockMask> {
        while block >= self.first_block + self.masks.len() as u32 {
            self.masks.clear();
            match self.matches.next_batch()? {
                Some(Docs::Range(docs)) => self.first_block = mark(&mut self.masks, docs, block),
                Some(Docs::List(docs)) => self.first_block = mark(&mut self.masks, docs.iter().copied(), block),
                None => self.first_block = u32::MAX,
            }
        }
        Ok(block.checked_sub(self.first_block).map_or(NONE, |index| self.masks[index as usize]))
    }
}

/// Sets the bits of `docs` and returns their first block, unless they all come before the block that is `wanted`.
fn mark(masks: &mut Vec<BlockMask>, docs: impl DoubleEndedIterator<Item = DocId> + Clone, wanted: u32) -> u32 {
    let [first, last] = [docs.clone().next(), docs.clone().next_back()].map(|doc| doc.unwrap_or(0) / COLUMN_BLOCK);
    if last >= wanted {
        masks.resize((last - first + 1) as usize, NONE);
        let words = masks.as_flattened_mut();
        docs.for_each(|doc| words[(doc - first * COLUMN_BLOCK) as usize / 64] |= 1 << (doc % 64));
    }
    first
}

fn add_masked(buckets: &mut Buckets, batch: Batch, position: usize, mask: BlockMask, run: &mut Run) -> Result<()> {
    match mask {
        NONE => Ok(()),
        ALL => buckets.add_all(batch, position as u32, run),
        _ => buckets.add_where(batch, position as u32, run, |entry| has_doc(&mask, batch.doc(entry))),
    }
}

impl<'a> Collector<'a> for FiltersCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.cursors.clear();
        for plan in self.plans {
            self.cursors.push(Cursor::new(plan, segment)?);
        }
        self.buckets.enter(segment, run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        self.masks.clear();
        for (position, cursor) in self.cursors.iter_mut().enumerate() {
            self.masks.extend(Some((position, cursor.mask(batch.block())?)).filter(|(_, mask)| *mask != NONE));
        }
        let (count, mut add) = (self.plans.len(), |key, mask| add_masked(&mut self.buckets, batch, key, mask, run));
        match self.layout {
            Layout::List { with_other } => {
                let mut others = if with_other { ALL } else { NONE };
                for &(position, mask) in &self.masks {
                    others = std::array::from_fn(|word| others[word] & !mask[word]);
                    add(position, mask)?;
                }
                add(count, others)
            }
            Layout::Matrix { with_singles } => self.masks.iter().enumerate().try_for_each(|(place, (first, mask))| {
                let mut later = self.masks[place + usize::from(!with_singles)..].iter();
                later.try_for_each(|(second, other)| {
                    add(first * count + second, std::array::from_fn(|word| mask[word] & other[word]))
                })
            }),
        }
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        match self.layout {
            Layout::List { with_other } => self.buckets.listed(owner, self.plans.len() + usize::from(with_other), run),
            Layout::Matrix { .. } => self
                .buckets
                .set(self.buckets.pairs.of(owner), |key| Key::position(key as usize), run)
                .map(Partial::Buckets),
        }
    }
}
