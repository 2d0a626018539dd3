//! Paging through a ranking: a lazy merge of the shards, each of which is searched again only when it runs dry.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use shoal_dsl::SortSpec;
use shoal_model::Result;
use shoal_reduce::RankedHit;
use shoal_resources::Cancel;

use super::job::Job;
use super::member::Member;
use super::session::hit_bytes;

/// The most hits that a scroll ranks ahead of its page, over all its shards on a node.
const READ_AHEAD: usize = 32_768;

/// Where a scroll is in one shard.
#[derive(Default)]
pub(super) struct Cursor {
    waiting: VecDeque<RankedHit>,
    /// The last hit ranked, unless it is known to be the last of all.
    resume_after: Option<RankedHit>,
    batch: usize,
    batch_bytes: usize,
}

impl Cursor {
    /// `hits` are what the shard gave when it was asked for `batch`.
    pub fn new(hits: Vec<RankedHit>, batch: usize) -> Self {
        let resume_after = hits.last().filter(|_| hits.len() == batch).cloned();
        Self { batch_bytes: hits.iter().map(hit_bytes).sum(), waiting: hits.into(), resume_after, batch }
    }

    pub fn waiting_bytes(&self) -> usize {
        if self.waiting.is_empty() { 0 } else { self.batch_bytes }
    }
}

/// Tops `ranked` up to a page. If this fails, no hit is lost.
pub(super) fn fill(job: &Job, members: &mut [Member], ranked: &mut Vec<RankedHit>, cancel: &Cancel) -> Result<()> {
    let (sort, size) = (&job.source.sort[..], job.source.size);
    // Each search of a shard has a cost of its own, which is a whole pass unless the order is `_doc`. Asking for ever
    // more spreads that over many pages.
    let largest_batch = size.max(READ_AHEAD / members.len().max(1));
    let is_lost = |hit: &RankedHit| {
        members.binary_search_by_key(&hit.slot, |member| member.slot).is_ok_and(|at| members[at].pinned.is_err())
    };
    ranked.retain(|hit| !is_lost(hit));

    let mut heads: BinaryHeap<Head<'_>> = BinaryHeap::with_capacity(members.len());
    let mut to_refill: Vec<usize> = (0..members.len()).collect();
    let mut merge = || {
        while ranked.len() < size {
            for member in to_refill.drain(..) {
                let Some(hit) = next_hit(job, &mut members[member], largest_batch, cancel)? else { continue };
                let comparable = heads.peek().map_or(Ok(()), |head| head.hit.check_comparable(&hit, sort));
                heads.push(Head { hit, member, sort });
                comparable?;
            }
            let Some(head) = heads.pop() else { break };
            ranked.push(head.hit);
            to_refill.push(head.member);
        }
        Ok(())
    };
    let outcome = merge();
    heads.into_iter().for_each(|head| members[head.member].cursor.waiting.push_front(head.hit));
    outcome
}

fn next_hit(job: &Job, member: &mut Member, largest_batch: usize, cancel: &Cancel) -> Result<Option<RankedHit>> {
    if member.pinned.is_err() {
        return Ok(None);
    }
    if let Some(after) = member.cursor.resume_after.as_ref().filter(|_| member.cursor.waiting.is_empty()) {
        let batch = (member.cursor.batch * 4).min(largest_batch);
        match job.on(member, cancel, |on| on.rank_after(after, batch)) {
            Ok(hits) => member.cursor = Cursor::new(hits, batch),
            Err(error) => member.drop_out(error)?,
        }
    }
    Ok(member.cursor.waiting.pop_front())
}

/// The next hit of one shard. The greatest is the one that ranks first.
struct Head<'a> {
    hit: RankedHit,
    member: usize,
    sort: &'a [SortSpec],
}

impl Ord for Head<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.hit.compare(&self.hit, self.sort)
    }
}

impl PartialOrd for Head<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}
